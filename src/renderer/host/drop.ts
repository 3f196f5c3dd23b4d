import { upload } from '../../core/api/remote-folder.ts';
import { advance, type Task } from '../../core/task.ts';
import { api, bridge } from './api.ts';

const taken = new WeakSet<DataTransfer>();

/** Whether a field or a drop zone has already asked for this drop. */
export function isTaken(transfer: DataTransfer): boolean {
  return taken.has(transfer);
}

/**
 * The paths of dropped files and folders. A browser hides them, so there the files are copied to the host first.
 * Call it during the drop event: the browser empties `transfer` afterwards.
 */
export async function droppedPaths(transfer: DataTransfer, task: Task): Promise<string[]> {
  taken.add(transfer);
  const files = [...transfer.files];
  const onDisk = files.map((file) => bridge?.pathOf(file) ?? '');
  if (onDisk.every(Boolean)) return onDisk;

  const entries = [...transfer.items].filter(({ kind }) => kind === 'file').map((item) => item.webkitGetAsEntry());
  const { url, path } = await api.files.beginUpload();
  for (const [index, dropped] of files.entries()) {
    const entry = entries[index];
    for await (const [name, file] of entry ? filesUnder(entry) : [[dropped.name, dropped] as const]) {
      advance(task, { label: `Copying ${name}` });
      await upload(url, name, file, task.signal);
    }
  }
  return files.map((file) => `${path}/${file.name}`);
}

async function* filesUnder(entry: FileSystemEntry): AsyncGenerator<[name: string, file: File]> {
  if (entry.isFile) {
    yield [entry.fullPath, await new Promise<File>((...settle) => (entry as FileSystemFileEntry).file(...settle))];
    return;
  }
  const reader = (entry as FileSystemDirectoryEntry).createReader();
  const nextBatch = (): Promise<FileSystemEntry[]> => new Promise((...settle) => reader.readEntries(...settle));
  for (let batch = await nextBatch(); batch.length > 0; batch = await nextBatch()) {
    // A cloned model keeps a second copy of its weights there.
    for (const child of batch) if (child.name !== '.git') yield* filesUnder(child);
  }
}
