import type { Dropped } from '../drop/dropped.ts';
import type { Given } from '../drop/given.ts';
import type { SharedLocation } from '../formats/remote-folder.ts';
import type { Runtime } from '../runtime/runtimes.ts';
import type { Task } from '../task.ts';

export interface FolderListing {
  /** Absolute. */
  path: string;
  /** Null at the root. */
  parent: string | null;
  /** Folders first, then by name. `size` is in bytes, and null for a folder. */
  entries: { name: string; path: string; size: number | null }[];
  /** How many entries were left out of a very large folder. */
  omitted: number;
}

export interface PathDialog {
  title: string;
  /** `any`: a file or a folder. `save`: a path that need not exist yet. */
  kind: 'file' | 'folder' | 'any' | 'save';
  /** Where to start; for `save`, it may be only a suggested name. */
  defaultPath?: string;
}

interface Upload {
  url: string;
  path: string;
}

export interface FilesApi {
  /** Lists the folder at `path`, or the nearest one above it that exists. */
  list(path: string): Promise<FolderListing>;
  /** Lets the page and its workers read a model's files by range: see `remoteLocation`. */
  shareModel(reference: string, task: Task): Promise<SharedLocation>;
  /** A new folder for files that have no path, as those dropped on a browser. PUT each at `url` plus its name. */
  beginUpload(): Promise<Upload>;
  /** The folder that holds the files from now on, which is an earlier one if that has the same. `names` were sent. */
  finishUpload(upload: Upload, names: string[]): Promise<string>;
  abandonUpload(upload: Upload): Promise<void>;
  /** The models, traces and other things that these files and folders make. */
  sortDrop(paths: string[], task: Task): Promise<Dropped[]>;
  /** What pasted text, or the paths of a drop, give a diagnosis to start from. */
  readGiven(given: string | string[], task: Task): Promise<Given>;
  /** The runtime that a model was saved for. Null where that cannot be told. */
  runtimeFor(model: string): Promise<Runtime | null>;
  /** Only under Electron; views call `pickPath`, which works under both hosts. Null where the user cancels. */
  showNativeDialog(dialog: PathDialog): Promise<string | null>;
}
