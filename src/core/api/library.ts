import type { CleanResult, ConvertRequest, ConvertResult } from '../convert/conversion.ts';
import type { Dropped } from '../drop/dropped.ts';
import type { Recorded } from '../history/run.ts';
import type { CheckRequest, CheckResult, CheckTask } from '../integrity/check-result.ts';
import type { EntryFiles, LibraryEntry, ListedEntry } from '../integrity/library-entry.ts';
import type { DownloadResult } from '../model/hub-download.ts';
import type { Task } from '../task.ts';

/** The copies of dropped files. Sizes are in bytes. */
export interface CopyUse {
  drops: number;
  bytes: number;
  /** Those that no model of the library, investigation or run in progress needs. */
  freeableDrops: number;
  freeable: number;
}

export interface LibraryApi {
  /** Newest first. */
  list(): Promise<ListedEntry[]>;
  /** Each OWNER/NAME in Hugging Face's cache. */
  downloaded(): Promise<string[]>;
  /** One entry for each model that these paths or addresses name, and one for each set of loose shards. */
  add(references: string[], task: Task): Promise<LibraryEntry[]>;
  /** A manifest or an index joins the loose shards that prove to be its own, whichever came first. */
  addDropped(things: Dropped[], task: Task): Promise<LibraryEntry[]>;
  /** Gives loose shards the manifest or index of another entry, on the user's word. */
  joinList(shardsId: string, listId: string): Promise<LibraryEntry>;
  /** Puts a newer drop in the place of an entry's copy. The ID stays. */
  replaceCopy(id: string, files: EntryFiles): Promise<LibraryEntry>;
  copyUse(): Promise<CopyUse>;
  /** Returns the bytes freed. */
  freeCopies(): Promise<number>;
  /** Deletes the copies at these paths, unless something needs them. */
  discardCopies(paths: string[]): Promise<void>;
  remove(id: string): Promise<void>;
  /** Fetches again whatever is missing or damaged in a model from Hugging Face. */
  download(reference: string, task: Task): Promise<DownloadResult>;
  /** These two are kept in history. */
  check(request: CheckRequest, task: CheckTask): Promise<Recorded<CheckResult>>;
  convert(request: ConvertRequest, task: Task): Promise<Recorded<ConvertResult>>;
  /** Removes the files of an interrupted conversion. */
  clean(path: string): Promise<CleanResult>;
}
