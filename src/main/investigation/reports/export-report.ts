import { resolve } from 'node:path';
import { type Run } from '../../../core/history/run.ts';
import { gatesOf, phaseOf } from '../../../core/investigation/gates.ts';
import type { Insight } from '../../../core/investigation/insight.ts';
import type { Investigation } from '../../../core/investigation/investigation.ts';
import { buildReport } from '../../../core/investigation/report/build-report.ts';
import type { ReportDocument, ReportFormat } from '../../../core/investigation/report/document.ts';
import { toHtml } from '../../../core/investigation/report/html.ts';
import { toMarkdown } from '../../../core/investigation/report/markdown.ts';
import { advance, type Task } from '../../../core/task.ts';
import { writeWholeFile } from '../../files/whole-file.ts';
import { openHistory, type History } from '../../history/history.ts';
import { runsOf, savedInsight } from '../overview.ts';
import { loadInvestigation } from '../store.ts';
import { bundleManifest, writeBundle } from './bundle.ts';
import { withTildes } from './home-paths.ts';

interface ExportTask extends Task {
  /** The desktop's own printer. Without it, a PDF needs Chromium. */
  printToPdf?: (html: string) => Promise<Uint8Array>;
}

/** Redacted again on the way out, since a variable may have become known as a secret after it was stored. */
function recordsOf(
  history: History,
  investigation: Investigation,
): { investigation: Investigation; runs: Run[]; insight?: Insight } {
  const insight = savedInsight(history, investigation);
  return history.redactor().value({ investigation, runs: runsOf(history, investigation), insight });
}

function reportOf(history: History, stored: Investigation): ReportDocument {
  const { investigation, runs, insight } = recordsOf(history, stored);
  // Paths are shortened last, so that a ~ in a command is not quoted, and still expands.
  return withTildes(buildReport(investigation, runs, insight));
}

function textOf(history: History, stored: Investigation, format: ReportFormat): string {
  if (format === 'bundle') return JSON.stringify(bundleManifest(history, stored), null, 2);
  const report = reportOf(history, stored);
  if (format !== 'json') return format === 'markdown' ? toMarkdown(report) : toHtml(report);
  const { investigation, runs, insight = null } = recordsOf(history, stored);
  const state = { ...investigation, phase: phaseOf(investigation), gates: gatesOf(investigation) };
  const records = withTildes({ investigation: state, runs, insight });
  return `${JSON.stringify({ format: 'faultline-report/1', report, ...records }, null, 2)}\n`;
}

/** Just what an export would hold. `text` is the file; for a PDF it is the page to print, and for a bundle its records. */
export async function previewReport(
  id: string,
  format: ReportFormat,
): Promise<{ document: ReportDocument; text: string }> {
  const history = openHistory();
  const investigation = loadInvestigation(history, id);
  return { document: reportOf(history, investigation), text: textOf(history, investigation, format) };
}

async function printWithChromium(html: string): Promise<Uint8Array> {
  const { context } = await (await import('../../hosts/chromium.ts')).launchChromium();
  try {
    const page = await context.newPage();
    await page.setContent(html);
    return await page.pdf({ preferCSSPageSize: true, printBackground: true });
  } finally {
    await context.close();
  }
}

export async function exportReport(
  id: string,
  format: ReportFormat,
  out: string,
  task: ExportTask,
): Promise<{ path: string; bytes: number }> {
  const history = openHistory();
  const investigation = loadInvestigation(history, id);
  advance(task, { label: 'Writing the report' });
  let contents: string | Uint8Array =
    format === 'bundle' ? await writeBundle(history, investigation, task) : textOf(history, investigation, format);
  if (format === 'pdf') contents = await (task.printToPdf ?? printWithChromium)(contents as string);
  task.signal?.throwIfAborted();
  const path = resolve(out);
  await writeWholeFile(path, contents);
  return { path, bytes: Buffer.byteLength(contents) };
}
