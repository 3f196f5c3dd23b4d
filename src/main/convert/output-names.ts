// The files that a conversion keeps beside its output. An RDRR folder holds them; a GGUF's names begin with its own.
import { join } from 'node:path';
import { TOKENIZER_FILES } from '../../core/convert/rdrr/plan.ts';
import { isRdrrShardName, MANIFEST_FILE } from '../../core/formats/rdrr/manifest.ts';

export const PARTIAL_SUFFIX = '.partial';
export const JOURNAL_FILE = 'conversion-journal.json';
const REPORT_FILE = 'conversion-report.json';
const DRAFT_FOLDER = 'conversion-draft';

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

export function draftName({ file }: Output): string {
  return file ? `${file}.${DRAFT_FOLDER}` : DRAFT_FOLDER;
}

/** Where the output is written and verified, under the names that it will have. */
export function draftOf(output: Output): Output {
  return { ...output, folder: join(output.folder, draftName(output)) };
}

/** The file that makes the output a model. */
export function keystoneName({ file }: Output): string {
  return file ?? MANIFEST_FILE;
}

export function outputPath({ folder, file }: Output): string {
  return file ? join(folder, file) : folder;
}

/** Whether a converter would write such a file. A journal or a manifest is only text, and can claim no other. */
export function isModelFile({ file }: Output, name: string): boolean {
  if (file) return name === file;
  return isRdrrShardName(name) || [MANIFEST_FILE, 'tensors.json', ...TOKENIZER_FILES].includes(name);
}
