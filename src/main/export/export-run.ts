// Writes the report of a check or a diagnosis, with no investigation.
import { FaultlineError } from '../../core/errors.ts';
import { isExportable, requireExportFormat, type ExportFormat } from '../../core/export/formats.ts';
import { toJunit } from '../../core/export/junit.ts';
import { runReport, type ExportedRun } from '../../core/export/run-report.ts';
import { checkOf } from '../../core/history/run-contents.ts';
import { describeFileState, type FileState } from '../../core/history/run-files.ts';
import type { Run } from '../../core/history/run.ts';
import type { CheckRequest } from '../../core/integrity/check-result.ts';
import { checkedFiles } from '../../core/integrity/checked-files.ts';
import type { ReportTarget } from '../../core/document/document.ts';
import { toHtml } from '../../core/document/html.ts';
import { toMarkdown } from '../../core/document/markdown.ts';
import { printableJson } from '../../core/plain-text.ts';
import { advance } from '../../core/task.ts';
import { typedPath } from '../files/typed-path.ts';
import { requireWritable, requireWritableFolder, writeUserFile } from '../files/user-file.ts';
import { openHistory } from '../history/history.ts';
import { withFileStates } from '../history/run-stamps.ts';
import { measureFiles } from './measure-files.ts';
import { printPdf, requirePrinter, type ExportTask } from './print-pdf.ts';
import { publicRun } from './public-run.ts';

interface PlannedExport extends Required<ReportTarget> {
  format: ExportFormat;
}

/** Refuses what could not be written, so that no work is done in vain. */
export async function planExports(targets: ReportTarget[], task: ExportTask): Promise<PlannedExport[]> {
  const plans = new Map<string, PlannedExport>();
  for (const { path: typed, overwrite = false } of targets) {
    const path = typedPath(typed);
    const format = requireExportFormat(path);
    await requireWritable(path, { overwrite });
    await requireWritableFolder(path);
    if (format === 'pdf') await requirePrinter(task);
    plans.set(path, { path, overwrite, format });
  }
  return [...plans.values()];
}

/** Returns the paths written. */
export async function exportStoredRun(id: string, targets: ReportTarget[], task: ExportTask): Promise<string[]> {
  const history = openHistory();
  const run = history.requireRun(id);
  if (!isExportable(run)) {
    const message = `Only a check or a diagnosis that has ended can be exported, and ${run.id} is ${run.kind}, ${run.status}.`;
    throw new FaultlineError('not-exportable', `${message} An investigation's report can hold any run.`);
  }
  const plans = await planExports(targets, task);
  const [{ files, change }] = await withFileStates(history, [run]);
  return writeExports(run, { files, change }, plans, task);
}

export async function writeExports(
  run: Run,
  state: FileState,
  plans: PlannedExport[],
  task: ExportTask,
): Promise<string[]> {
  const check = checkOf(run);
  let files = check ? checkedFiles(check) : [];
  if (check && state.files === 'unchanged' && plans.some(({ format }) => format !== 'junit')) {
    files = await measureFiles(files, { ...(run.request as CheckRequest), path: check.path }, task);
  }
  const exported = await publicRun({ run, files, caution: describeFileState(state) });
  // Text first, so that a printer that fails costs only the PDF.
  const inOrder = plans.toSorted((a, b) => Number(a.format === 'pdf') - Number(b.format === 'pdf'));
  for (const { path, format, overwrite } of inOrder) {
    advance(task, { label: 'Writing the report' });
    const text = textOf(exported, format);
    await writeUserFile(path, format === 'pdf' ? await printPdf(text, task) : Buffer.from(text), { overwrite });
  }
  return plans.map(({ path }) => path);
}

/** For a PDF, the page to print. */
function textOf(exported: ExportedRun, format: ExportFormat): string {
  if (format === 'json') return `${printableJson({ format: 'faultline-run/1', ...exported }, 2)}\n`;
  const report = runReport(exported);
  if (format === 'junit') return toJunit(exported.run, report);
  return format === 'markdown' ? toMarkdown(report) : toHtml(report);
}
