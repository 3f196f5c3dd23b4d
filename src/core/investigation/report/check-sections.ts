import type { DiagnosisResult } from '../../diagnosis/result.ts';
import type { Finding } from '../../formats/finding.ts';
import type { CheckResult } from '../../integrity/check-result.ts';
import { checkedFiles, SHARD_STATE_WORDS, type CheckedFile } from '../../integrity/checked-files.ts';
import { conversionConditions, isMissingReport } from '../../integrity/summaries.ts';
import { oneLine } from '../../plain-text.ts';
import { facts, list, section, tableAround, type ReportBlock, type Section } from '../../document/document.ts';

/** An investigation's report must fit a bug tracker's field. */
const MOST_FINDINGS = 8;
const MOST_FILES = 12;

const FILE_COLUMNS = ['File', 'Bytes', 'State', 'Expected hash', 'Actual hash'];

export function findingBlocks(findings: readonly Finding[], most: number): ReportBlock[] {
  const told = findings.filter((finding) => !isMissingReport(finding));
  const items = told.slice(0, most).map(({ severity, code, message }) => oneLine(`${severity}, ${code}: ${message}`));
  return list(told.length > most ? [...items, `And ${told.length - most} more.`] : items);
}

function isWrong({ state }: CheckedFile): boolean {
  return state === 'damaged' || state === 'missing';
}

/** A row for each hash of each file, the wrong files first. */
export function fileBlocks(files: readonly CheckedFile[], most = Infinity): ReportBlock[] {
  const wrongFirst = files.toSorted((one, other) => Number(isWrong(other)) - Number(isWrong(one)));
  const rows = wrongFirst.flatMap(({ name, size, state, hashes }) => {
    const cells = [oneLine(name), size?.toLocaleString('en-US') ?? '', SHARD_STATE_WORDS[state]];
    const absent = state === 'missing' ? '' : 'not computed';
    if (hashes.length === 0) return [[...cells, 'none given', absent]];
    return hashes.map(({ algorithm, origin, expected = 'not kept', actual }) => [
      ...cells,
      origin ? `${algorithm} by ${oneLine(origin)}:\n${expected}` : 'none given',
      actual ? `${algorithm}:\n${actual}` : absent,
    ]);
  });
  return tableAround(FILE_COLUMNS, rows, files.some(isWrong) ? 0 : null, most);
}

export function conversionSection(check: CheckResult | null, diagnosis: DiagnosisResult | null): Section[] {
  const conditions = check ? conversionConditions(check.conversion).map(({ label, answer }) => [label, answer]) : [];
  const findings = diagnosis?.findings.length ? diagnosis.findings : (check?.findings ?? []);
  return section(
    'Conversion status',
    facts({ Files: check?.verdict, ...Object.fromEntries(conditions) }),
    findingBlocks(findings, MOST_FINDINGS),
    check ? fileBlocks(checkedFiles(check), MOST_FILES) : [],
  );
}
