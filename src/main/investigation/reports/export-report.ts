import { FaultlineError } from '../../../core/errors.ts';
import { gatesOf, isSolved, phaseOf } from '../../../core/investigation/gates.ts';
import { buildReport } from '../../../core/investigation/report/build-report.ts';
import {
  formatByEnding,
  REPORT_FORMATS,
  type ReportDocument,
  type ReportFormat,
  type ReportTarget,
} from '../../../core/document/document.ts';
import { toHtml } from '../../../core/document/html.ts';
import { toMarkdown } from '../../../core/document/markdown.ts';
import type { Records } from '../../../core/investigation/report/shared-records.ts';
import type { Run } from '../../../core/history/run.ts';
import { printableJson } from '../../../core/plain-text.ts';
import { advance, type Task } from '../../../core/task.ts';
import { printPdf, type ExportTask } from '../../export/print-pdf.ts';
import { count } from '../../../core/wording.ts';
import { completeTraces } from '../../diagnosis/recall-traces.ts';
import { typedPath } from '../../files/typed-path.ts';
import { requireWritable, writeUserFile } from '../../files/user-file.ts';
import { openHistory } from '../../history/history.ts';
import { runsOf } from '../overview.ts';
import { loadInvestigation } from '../store.ts';
import { bundleManifest, writeBundle } from './bundle.ts';
import { withoutUploadFolders, withTildes } from './home-paths.ts';
import { recordsToExport } from './records.ts';

function reportOf({ investigation, runs, insight }: Records): ReportDocument {
  // Paths are shortened last, so that a ~ in a command is not quoted, and still expands.
  return withTildes(withoutUploadFolders(buildReport(investigation, runs, insight)));
}

function textOf(records: Records, format: ReportFormat): string {
  if (format === 'bundle') return printableJson(bundleManifest(records), 2);
  const report = reportOf(records);
  if (format !== 'json') return format === 'markdown' ? toMarkdown(report) : toHtml(report);
  const { investigation } = records;
  const state = {
    ...investigation,
    phase: phaseOf(investigation),
    solved: isSolved(investigation),
    gates: gatesOf(investigation),
  };
  return `${printableJson({ format: 'faultline-report/1', report, ...withTildes({ ...records, investigation: state }) }, 2)}\n`;
}

/** Just what an export would hold. `text` is the file; for a PDF it is the page to print, and for a bundle its records. */
export async function previewReport(
  id: string,
  format: ReportFormat,
): Promise<{ document: ReportDocument; text: string }> {
  const history = openHistory();
  const records = recordsToExport(history, loadInvestigation(history, id));
  return { document: reportOf(records), text: textOf(records, format) };
}

function requireFittingName(path: string, format: ReportFormat): void {
  const named = formatByEnding(path) ?? format;
  if (named === format) return;
  throw new FaultlineError(
    'bad-input',
    `${path} is named as ${named}, but would hold ${format}. End its name in ${REPORT_FORMATS[format]}, or choose ${named}.`,
  );
}

/** Whoever imports a bundle cannot compute a tensor again. */
async function completeForBundle(runs: readonly Run[], task: Task): Promise<void> {
  const obstacles: string[] = [];
  for (const run of runs) obstacles.push((await completeTraces(run, task)) ?? '');
  const [first, ...more] = obstacles.filter(Boolean);
  const others = more.length > 0 ? `, as for ${count(more.length, 'other run')}` : '';
  if (first) task.onWarning?.(`${first} The bundle holds those that it kept${others}.`);
}

export async function exportReport(
  id: string,
  format: ReportFormat,
  { path: typed, overwrite = false }: ReportTarget,
  task: ExportTask,
): Promise<{ path: string; bytes: number }> {
  const path = typedPath(typed);
  requireFittingName(path, format);
  await requireWritable(path, { overwrite });
  const history = openHistory();
  const investigation = loadInvestigation(history, id);
  if (format === 'bundle') await completeForBundle(runsOf(history, investigation), task);
  const records = recordsToExport(history, investigation);
  advance(task, { label: 'Writing the report' });
  let bytes: Uint8Array;
  if (format === 'bundle') bytes = await writeBundle(history, records, task);
  else if (format === 'pdf') bytes = await printPdf(textOf(records, format), task);
  else bytes = Buffer.from(textOf(records, format));
  task.signal?.throwIfAborted();
  await writeUserFile(path, bytes, { overwrite });
  return { path, bytes: bytes.length };
}
