// The files that a conversion keeps beside its output. An RDRR folder holds them; a GGUF's names begin with its own.
import { join } from 'node:path';

export const PARTIAL_SUFFIX = '.partial';
export const JOURNAL_FILE = 'conversion-journal.json';
export const REPORT_FILE = 'conversion-report.json';

/** A folder, and for a GGUF the file in it. */
export interface Output {
  folder: string;
  file?: string;
}

export function journalName({ file }: Output): string {
  return file ? `${file}.${JOURNAL_FILE}` : JOURNAL_FILE;
}

export function reportName({ file }: Output): string {
  return file ? `${file}.${REPORT_FILE}` : REPORT_FILE;
}

export function outputPath({ folder, file }: Output): string {
  return file ? join(folder, file) : folder;
}
