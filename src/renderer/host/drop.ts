// A browser hides the paths of dropped files, so there they are copied to the host. Under Electron they stay in place.
import { FaultlineError } from '../../core/errors.ts';
import { upload } from '../../core/formats/remote-folder.ts';
import { advance, type Task } from '../../core/task.ts';
import { api, bridge } from './api.ts';
import { joinPath } from './paths.ts';

/** One dropped file or folder. Its `entry` can be read again for as long as the page lives. */
interface Original {
  /** Within the copy. */
  name: string;
  file: File;
  entry: FileSystemEntry | null;
}

/** By name within the copy. */
type Files = Map<string, File>;

const taken = new WeakSet<DataTransfer>();
/** What this page has copied, by the folder of the copy. */
const copies = new Map<string, { originals: Original[]; sizesAndDates: string }>();

/** Whether a field or a drop zone has already asked for this drop. */
export function isTaken(transfer: DataTransfer): boolean {
  return taken.has(transfer);
}

/**
 * The paths of dropped files and folders. Call it during the drop event: the browser empties `transfer` afterwards.
 * `inPlace` is for a path that will be written to or worked in, where a copy would not do.
 */
export async function droppedPaths(transfer: DataTransfer, task: Task, { inPlace = false } = {}): Promise<string[]> {
  taken.add(transfer);
  const files = [...transfer.files];
  const onDisk = files.map((file) => bridge?.pathOf(file) ?? '');
  if (onDisk.every(Boolean)) return onDisk;
  if (inPlace) {
    throw new FaultlineError('usage', 'A browser does not tell where a dropped item is. Type its path, or browse.');
  }

  const entries = [...transfer.items].filter(({ kind }) => kind === 'file').map((item) => item.webkitGetAsEntry());
  const originals = files.map((file, index) => {
    // Search results can bring two files of one name.
    const isRepeat = files.findIndex(({ name }) => name === file.name) < index;
    return { name: isRepeat ? `item-${index + 1}/${file.name}` : file.name, file, entry: entries[index] };
  });
  const folder = await copy(originals, await readAll(originals), task);
  return originals.map(({ name }) => joinPath(folder, name));
}

/**
 * The same paths, but each that this page copied now leads to a copy of its original as that is today. With
 * `trustDates`, files of the same size and date are taken to be unchanged.
 */
export async function freshCopies(paths: string[], task: Task, { trustDates = true } = {}): Promise<string[]> {
  let fresh = paths;
  for (const [folder, { originals, sizesAndDates }] of [...copies]) {
    if (!paths.some((path) => isWithin(folder, path))) continue;
    const files = await readAll(originals);
    if (trustDates && describeFiles(files) === sizesAndDates) continue;
    const newFolder = await copy(originals, files, task);
    fresh = fresh.map((path, index) => (isWithin(folder, paths[index]) ? newFolder + path.slice(folder.length) : path));
  }
  return fresh;
}

/** Whether `freshCopies` can reach what this path is a copy of. A reload ends that. */
export function knowsOriginal(path: string): boolean {
  return [...copies.keys()].some((folder) => isWithin(folder, path));
}

function isWithin(folder: string, path: string): boolean {
  return joinPath(path, '').startsWith(joinPath(folder, ''));
}

async function copy(originals: Original[], files: Files, task: Task): Promise<string> {
  if (files.size === 0) throw new FaultlineError('no-model', 'What was dropped holds no files.');
  const target = await api.files.beginUpload();
  const total = [...files.values()].reduce((sum, { size }) => sum + size, 0);
  let done = 0;
  try {
    for (const [name, file] of files) {
      advance(task, { label: `Copying ${name}`, done, total, unit: 'bytes' });
      await upload(target.url, name, file, task.signal);
      done += file.size;
    }
    const folder = await api.files.finishUpload(target, [...files.keys()]);
    copies.set(folder, { originals, sizesAndDates: describeFiles(files) });
    return folder;
  } catch (error) {
    await api.files.abandonUpload(target);
    throw error;
  }
}

function describeFiles(files: Files): string {
  return JSON.stringify([...files].map(([name, { size, lastModified }]) => [name, size, lastModified]).sort());
}

async function readAll(originals: Original[]): Promise<Files> {
  const files: Files = new Map();
  for (const { name, file, entry } of originals) {
    try {
      if (entry) await readEntry(entry, name, files);
      else files.set(name, file);
    } catch {
      throw new FaultlineError('original-gone', `${name} cannot be read where it was dropped from. Drop it again.`);
    }
  }
  return files;
}

async function readEntry(entry: FileSystemEntry, name: string, files: Files): Promise<void> {
  if (entry.isFile) {
    files.set(name, await new Promise<File>((...settle) => (entry as FileSystemFileEntry).file(...settle)));
    return;
  }
  const reader = (entry as FileSystemDirectoryEntry).createReader();
  const nextBatch = (): Promise<FileSystemEntry[]> => new Promise((...settle) => reader.readEntries(...settle));
  for (let batch = await nextBatch(); batch.length > 0; batch = await nextBatch()) {
    // A cloned model keeps a second copy of its weights there.
    for (const child of batch) if (child.name !== '.git') await readEntry(child, `${name}/${child.name}`, files);
  }
}
