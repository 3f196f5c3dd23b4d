import { join } from 'node:path';
import { failedContracts, reportDisagreement, reportedFiles, reportFlaw } from '../../core/convert/report.ts';
import { FaultlineError } from '../../core/errors.ts';
import type { Artifact } from '../../core/formats/artifact.ts';
import type { ByteSource } from '../../core/formats/byte-source.ts';
import { errorFinding, missingShard } from '../../core/formats/damage.ts';
import { requireInsideFolder } from '../../core/formats/file-names.ts';
import type { Finding } from '../../core/formats/finding.ts';
import { readJsonObject } from '../../core/formats/read-json.ts';
import { allHold, type ConversionStatus } from '../../core/integrity/check-result.ts';
import type { ExpectedHash } from '../../core/integrity/hashes.ts';
import type { Journal } from '../convert/journal.ts';
import { journalName, outputPath, reportName, type Output } from '../convert/output-names.ts';
import { fileSource } from '../files/disk.ts';

/** What a conversion report says of an artifact. */
interface ReportEvidence {
  /** Null where no report is at hand. */
  isValid: boolean | null;
  findings: Finding[];
  hashes: ExpectedHash[];
}

/** Reads the report at `path`, or else the one that Faultline leaves beside its output. */
export async function examineReport(artifact: Artifact, output: Output, path?: string): Promise<ReportEvidence> {
  const source = await (path === undefined ? reportBeside(artifact, output) : fileSource(path));
  if (!source) return { isValid: null, findings: [], hashes: [] };

  const report = await readValidReport(source);
  if (typeof report === 'string') return refusal(source, `is not a valid conversion report: ${report}`);
  const disagreement = reportDisagreement(report, artifact);
  if (disagreement) return refusal(source, `is the report of another conversion: ${disagreement}`);

  const findings = failedContracts(report).map((contract): Finding => {
    const message = `${source.name} says that its ${contract} failed. Fix the converter's config, and convert again.`;
    return { code: 'unverified-conversion', severity: 'warning', message, file: source.name };
  });
  const hashes: ExpectedHash[] = [];
  for (const { name, sha256 } of reportedFiles(report)) {
    // A GGUF is one file, which may have been renamed since.
    const file = artifact.format === 'gguf' ? artifact.shards[0].name : requireInsideFolder(name);
    const isShard = artifact.shards.some((shard) => shard.name === file);
    if (artifact.isLooseShard && !isShard) continue;
    hashes.push({ file, digest: sha256, algorithms: ['sha256'], origin: source.name });
    const isReported = artifact.findings.some((finding) => finding.file === file);
    if (!isReported && !(await artifact.folder.open(file))) findings.push(missingShard(file, source.name));
  }
  return { isValid: true, findings, hashes };
}

async function reportBeside({ format }: Artifact, output: Output): Promise<ByteSource | null> {
  // A safetensors model is no output of ours, whatever lies in its folder.
  if (format === 'safetensors') return null;
  return fileSource(join(output.folder, reportName(output))).catch(() => null);
}

function refusal({ name }: ByteSource, problem: string): ReportEvidence {
  const message = `${name} ${problem}. Name the right report, or convert again.`;
  return { isValid: false, findings: [errorFinding('interrupted-conversion', name, message)], hashes: [] };
}

/** The report, or why it is not valid. */
async function readValidReport(source: ByteSource): Promise<Record<string, unknown> | string> {
  try {
    const report = await readJsonObject(source);
    return reportFlaw(report) ?? report;
  } catch (error) {
    if (!(error instanceof FaultlineError) || error.code === 'unreadable') throw error;
    return error.code === 'truncated' ? 'it is cut short' : 'it is not a JSON object';
  }
}

export function interruption(output: Output, { isRunning }: Journal): Finding {
  const path = outputPath(output);
  const message = isRunning
    ? `The conversion to ${path} is still running. Wait for it to end, then check again.`
    : `The conversion to ${path} was interrupted. Convert again with --overwrite, or remove its files with convert --clean.`;
  return errorFinding('interrupted-conversion', journalName(output), message);
}

export const UNVERIFIED: Finding = {
  code: 'unverified-conversion',
  severity: 'warning',
  message:
    'No conversion report is at hand, so the conversion that made these files is unverified. ' +
    'If there is one, name it with --report.',
};

const FILE_DAMAGE = ['missing-shard', 'truncated', 'lfs-pointer', 'not-a-model-file', 'hash-mismatch', 'zero-filled'];

export function conversionStatus(
  artifact: Artifact,
  findings: readonly Finding[],
  report: boolean | null,
  isInterrupted: boolean,
): ConversionStatus {
  const isWhole = !findings.some(({ code, severity }) => severity === 'error' && FILE_DAMAGE.includes(code));
  const manifest = hasManifest(artifact);
  const conditions = {
    // A converter writes its report last of all.
    exited: isInterrupted ? false : report || null,
    manifest,
    shards: isWhole && (!manifest || artifact.isLooseShard) ? null : isWhole,
    report,
  };
  return { ...conditions, complete: allHold(Object.values(conditions)) };
}

function hasManifest(artifact: Artifact): boolean | null {
  if (artifact.findings.some(({ code }) => code === 'missing-manifest')) return null;
  if (artifact.format === 'rdrr') return artifact.manifest !== null;
  if (artifact.format === 'gguf') return artifact.metadata.size > 0;
  if (artifact.isLooseShard && !artifact.indexFile) return null;
  const isLost = ({ code, severity, file }: Finding): boolean =>
    severity === 'error' && (code === 'interrupted-conversion' || file === artifact.indexFile);
  return !artifact.findings.some(isLost) && (artifact.indexFile !== null || artifact.tensors.size > 0);
}
