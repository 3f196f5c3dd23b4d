// A check's results in a few words, for the command line and the window alike.
import type { Finding } from '../formats/finding.ts';
import { count, formatBytes, percent } from '../wording.ts';
import type { CheckResult, ConversionStatus } from './check-result.ts';

const CONDITIONS: Record<keyof ConversionStatus, string> = {
  exited: 'Converter finished',
  manifest: 'Manifest written',
  shards: 'Shards whole',
  report: 'Report valid',
  complete: 'Complete',
};

type Answer = 'yes' | 'no' | 'unknown';

function spellAnswer(holds: boolean | null): Answer {
  if (holds === null) return 'unknown';
  return holds ? 'yes' : 'no';
}

export function conversionConditions(status: ConversionStatus): { label: string; answer: Answer }[] {
  return (Object.keys(CONDITIONS) as (keyof ConversionStatus)[]).map((key) => ({
    label: CONDITIONS[key],
    answer: spellAnswer(status[key]),
  }));
}

export function describeContents({ format, shards, tensors, totals }: CheckResult): string {
  const bytes = shards.reduce((sum, { size }) => sum + size, 0);
  const name = format === 'safetensors' ? format : format.toUpperCase();
  return `${name}, ${count(shards.length, 'file')}, ${count(totals?.tensors ?? tensors.length, 'tensor')}, ${formatBytes(bytes)}`;
}

/** One mistake in a converter shows in every layer, so findings of a kind are shown together. */
export function groupFindings(findings: readonly Finding[]): Finding[][] {
  return [...Map.groupBy(findings, ({ severity, code, pattern }) => `${severity} ${code} ${pattern}`).values()];
}

/** Most models were never converted by a tool that writes a report, so the lack of one says nothing of them. */
export function isMissingReport({ code, file }: Finding): boolean {
  return code === 'unverified-conversion' && file === undefined;
}

export function bearsOnVerdict(finding: Finding): boolean {
  return finding.severity !== 'info' && !isMissingReport(finding);
}

/** Where damage could hide. The summary itself speaks of the files that have no hash. */
export function limitsOfIntact({ verdict, skipped }: CheckResult): string[] {
  return verdict === 'intact' ? skipped.filter((what) => !what.startsWith('Hashes of ')) : [];
}

/** Without those that the summary has quoted. */
export function findingsBeyond(summary: string, findings: readonly Finding[]): Finding[] {
  return findings.filter(({ message }) => !summary.includes(message));
}

export function describeHashes({ hashes, merkleRoots }: Pick<CheckResult, 'hashes' | 'merkleRoots'>): string {
  const parts = [...Map.groupBy(hashes, ({ origin }) => origin)].map(
    ([origin, ofOrigin]) =>
      `${ofOrigin.filter(({ matches }) => matches).length} of ${ofOrigin.length} matching ${origin}`,
  );
  if (merkleRoots > 0) parts.push(`${count(merkleRoots, 'Merkle root')} checked`);
  return parts.join('; ') || 'none compared';
}

export function describeWorstError(
  tensors: readonly { name: string; dtype: string; storage?: string; error?: number; allowance?: number }[],
  totals?: CheckResult['totals'],
): string {
  const compared = tensors.filter(({ error }) => error !== undefined);
  const total = `${count(totals?.compared ?? compared.length, 'tensor')} compared`;
  if (compared.length === 0) return total;
  const [worst] = compared.toSorted((a, b) => Number(b.error) - Number(a.error));
  const { name, dtype, storage = dtype, error = 0, allowance = 0 } = worst;
  if (error === 0) return `${total}, all identical`;
  return `${total}; the largest error is ${percent(error)} in ${name}, where ${storage} explains ${percent(allowance)}`;
}
