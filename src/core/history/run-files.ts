// Which files a stored verdict is about, and what to say of it when they have changed.
import { DIAGNOSIS_RUN } from '../diagnosis/result.ts';
import { valueAt } from '../formats/json.ts';
import type { RunSummary } from './run.ts';

export interface FileState {
  /** `unknown`: the run was imported, or is from a version that kept no record. Null: it has no verdict on files. */
  files: 'unchanged' | 'changed' | 'unknown' | null;
  /** A clause, as "model.gguf has changed". Null unless `files` is `changed`. */
  change: string | null;
}

type Part = 'request' | 'result';

const HARNESS_FIELDS = { request: [], result: ['model.path'] };

/** By kind of run. A result names what had to be found, downloaded or written first. */
const FILE_FIELDS = new Map<string, Record<Part, string[]>>([
  ['check', { request: ['path', 'moreShards', 'against', 'adapter', 'report'], result: ['path', 'against.path'] }],
  [DIAGNOSIS_RUN, { request: ['candidate', 'reference', 'adapter', 'model', 'control', 'report'], result: [] }],
  ['convert', { request: ['source'], result: ['source', 'out'] }],
  ['debug', HARNESS_FIELDS],
  ['verify', HARNESS_FIELDS],
  ['bench', HARNESS_FIELDS],
]);

export function judgesFiles({ kind, verdict }: RunSummary): boolean {
  return verdict !== null && FILE_FIELDS.has(kind);
}

/** Each as it was given: a path, an ID in the library, `hf:OWNER/NAME` or `demo`. */
export function filesNamedIn(kind: string, part: Part, contents: unknown): string[] {
  const fields = FILE_FIELDS.get(kind)?.[part] ?? [];
  return fields.flatMap((field) => valueAt(contents, field.split('.'))).filter((value) => typeof value === 'string');
}

/** Null where nothing speaks against the verdict. */
export function describeFileState({ files, change }: FileState): string | null {
  if (files === 'changed') return `Since this verdict, ${change}. Run it again for one that holds now.`;
  return files === 'unknown' ? 'Whether its files have changed since is not known.' : null;
}
