import { FaultlineError } from '../errors.ts';
import { DIAGNOSIS_RUN } from '../diagnosis/result.ts';
import type { RunSummary } from '../history/run.ts';

/** What a check or a diagnosis can be written as. A file's ending chooses. */
export const EXPORT_FORMATS = [
  { id: 'markdown', ending: '.md', title: 'Markdown', use: 'to paste into an issue' },
  { id: 'html', ending: '.html', title: 'HTML', use: 'one page that loads nothing' },
  { id: 'pdf', ending: '.pdf', title: 'PDF', use: 'the same page, printed' },
  { id: 'json', ending: '.json', title: 'JSON', use: 'the whole result, for a script' },
  { id: 'junit', ending: '.xml', title: 'JUnit XML', use: 'for CI' },
] as const;

export type ExportFormat = (typeof EXPORT_FORMATS)[number]['id'];

export function findExportFormat(path: string): ExportFormat | undefined {
  return EXPORT_FORMATS.find(({ ending }) => path.toLowerCase().endsWith(ending))?.id;
}

export function requireExportFormat(path: string): ExportFormat {
  const format = findExportFormat(path);
  if (format) return format;
  const endings = EXPORT_FORMATS.map(({ ending, title }) => `${ending} (${title})`).join(', ');
  throw new FaultlineError('usage', `The name of ${path} gives no format. End it in one of ${endings}.`, { path });
}

export function isExportable({ kind, status }: RunSummary): boolean {
  return (kind === 'check' || kind === DIAGNOSIS_RUN) && (status === 'finished' || status === 'failed');
}
