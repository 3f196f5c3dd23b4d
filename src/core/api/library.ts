import type { CleanResult, ConvertRequest, ConvertResult } from '../convert/conversion.ts';
import type { CheckRequest, CheckResult, CheckTask } from '../integrity/check-result.ts';
import type { LibraryEntry } from '../integrity/library-entry.ts';
import type { Task } from '../task.ts';

export interface LibraryApi {
  /** Newest first. */
  list(): Promise<LibraryEntry[]>;
  /** Each OWNER/NAME in Hugging Face's cache. */
  downloaded(): Promise<string[]>;
  /** Adds what was dropped or picked: one entry for each model, and one for the loose shards of a folder. */
  add(references: string[], task: Task): Promise<LibraryEntry[]>;
  remove(id: string): Promise<void>;
  /** These two are kept in history. */
  check(request: CheckRequest, task: CheckTask): Promise<CheckResult & { runId: string }>;
  convert(request: ConvertRequest, task: Task): Promise<ConvertResult & { runId: string }>;
  /** Removes the files of an interrupted conversion. */
  clean(path: string): Promise<CleanResult>;
}
