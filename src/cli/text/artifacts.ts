import type { CleanResult, ConvertResult } from '../../core/convert/conversion.ts';
import type { Recorded } from '../../core/history/run.ts';
import type { CheckResult } from '../../core/integrity/check-result.ts';
import {
  conversionConditions,
  describeContents,
  describeHashes,
  describeWorstError,
  findingsBeyond,
} from '../../core/integrity/summaries.ts';
import { downloadCommand } from '../../core/model/hub-download.ts';
import { count, formatBytes } from '../../core/wording.ts';
import { findingLines } from './findings.ts';
import { paragraphs } from './layout.ts';

export function checkText(result: Recorded<CheckResult>): string {
  const { tensors, against } = result;
  const conditions = conversionConditions(result.conversion).map(
    ({ label, answer }) => `${label.toLowerCase()}: ${answer}`,
  );
  const download = result.verdict === 'damaged' ? downloadCommand(result.path) : null;
  return paragraphs(
    [`${result.verdict.toUpperCase()}  ${result.name} (${describeContents(result)})`, result.summary],
    findingLines(findingsBeyond(result.summary, result.findings)),
    [
      `Hashes      ${describeHashes(result)}`,
      `Conversion  ${conditions.join('; ')}`,
      ...(against ? [`Source      ${against.name}; ${describeWorstError(tensors)}`] : []),
      ...result.skipped.map((what) => `Skipped     ${what}`),
    ],
    result.warnings.map((warning) => `Warning: ${warning}`),
    download ? [`To fetch it again: ${download}`] : [],
  );
}

export function convertText({ out, format, type, files, tensors, findings, reportInfo }: ConvertResult): string {
  const bytes = files.reduce((sum, { size }) => sum + size, 0);
  const types = [...Map.groupBy(tensors, ({ dtype }) => dtype)].map(([dtype, ofType]) => `${ofType.length} ${dtype}`);
  return paragraphs(
    [`COMPLETE  ${out} (${format} ${type}, ${count(files.length, 'file')}, ${formatBytes(bytes)})`],
    findingLines(findings),
    [`Tensors    ${types.join(', ')}`, `Read back  ${describeWorstError(tensors)}`, `Report     ${reportInfo.path}`],
  );
}

export function cleanText({ out, removed }: CleanResult): string {
  return `Removed ${count(removed.length, 'file')} of the interrupted conversion to ${out}.`;
}
