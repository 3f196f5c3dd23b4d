import type { Task } from '../task.ts';
import type { SharedLocation } from './remote-folder.ts';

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

export interface FilesApi {
  /** Lists the folder at `path`, or the nearest one above it that exists. */
  list(path: string): Promise<FolderListing>;
  /** Lets the page and its workers read a model's files by range: see `remoteLocation`. */
  shareModel(reference: string, task: Task): Promise<SharedLocation>;
  /** A new folder for files that have no path, as those dropped on a browser. PUT each at `url` plus its name. */
  beginUpload(): Promise<{ url: string; path: string }>;
  /** Only under Electron; views call `pickPath`, which works under both hosts. Null where the user cancels. */
  showNativeDialog(dialog: PathDialog): Promise<string | null>;
}
