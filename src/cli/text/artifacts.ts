import type { CleanResult, ConvertResult } from '../../core/convert/conversion.ts';
import type { Recorded } from '../../core/history/run.ts';
import type { CheckResult } from '../../core/integrity/check-result.ts';
import {
  bearsOnVerdict,
  conversionConditions,
  describeContents,
  describeHashes,
  describeWorstError,
  findingsBeyond,
  limitsOfIntact,
} from '../../core/integrity/summaries.ts';
import { checkSummary } from '../../core/integrity/verdict.ts';
import { downloadCommand } from '../../core/model/hub-download.ts';
import { count, formatBytes } from '../../core/wording.ts';
import { findingLines } from './findings.ts';
import { paragraphs } from './layout.ts';
import { hanging, labelled, pointLines, savedLines } from './wrap.ts';

const SHOWN_OF_A_KIND = 2;

export function checkText(result: Recorded<CheckResult>, { verbose = false } = {}): string {
  const { verdict, tensors, against, hashes, warnings = [] } = result;
  const summary = checkSummary(result);
  const findings = findingsBeyond(summary, result.findings);
  const conditions = conversionConditions(result.conversion).map(
    ({ label, answer }) => `${label.toLowerCase()}: ${answer}`,
  );
  const download = verdict === 'damaged' ? downloadCommand(result.path) : null;
  return paragraphs(
    hanging(`${verdict.toUpperCase()}  `, summary),
    verbose ? findingLines(findings, Infinity) : findingLines(findings.filter(bearsOnVerdict), SHOWN_OF_A_KIND),
    [
      ...labelled('Fetch it again', ...(download ? [download] : [])),
      ...pointLines({
        'Not checked': verbose ? result.skipped : limitsOfIntact(result),
        Warning: warnings,
        Checked: [`${result.name} (${describeContents(result)})`],
        Hashes: [(verbose || hashes.length > 0) && describeHashes(result)],
        Source: [against && `${against.name}; ${describeWorstError(tensors, result.totals)}`],
        Conversion: [verbose && conditions.join('; ')],
      }),
      ...savedLines(result.runId, verbose),
    ],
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
