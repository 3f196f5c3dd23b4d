import { constants, createReadStream, existsSync } from 'node:fs';
import { open, rename, rm, stat, type FileHandle } from 'node:fs/promises';
import { dirname } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { FaultlineError } from '../../../core/errors.ts';
import { advance, type Task } from '../../../core/task.ts';
import { makeFolder } from '../../files/make-folder.ts';
import { createHasher } from '../../integrity/hashers.ts';
import type { HubClient, RemoteFile } from './client.ts';

/** Connections in a row that may end without bringing a new byte. */
export const MAX_IDLE_ATTEMPTS = 3;
export const IDLE_PAUSE_MS = 1000;

/** huggingface_hub cannot see our lock, so its own unfinished file is left to it. */
export function partialOf(blob: string): string {
  return `${blob}.faultline.incomplete`;
}

/** Carries on from any earlier attempt. The file gets its name only once its hash is right. */
export async function fetchBlob(client: HubClient, file: RemoteFile, path: string, task: Task): Promise<void> {
  if (await holdsFile(path, file, task)) return;
  const partial = partialOf(path);
  makeFolder(dirname(path));
  // What an earlier attempt left may be damaged, so a wrong hash earns one fresh start.
  for (let isFresh = !existsSync(partial); ; isFresh = true) {
    await complete(client, file, partial, task);
    if (await holdsFile(partial, file, task)) return rename(partial, path);
    await rm(partial, { force: true });
    if (isFresh) {
      throw new FaultlineError(
        'download-failed',
        `${file.name} arrived with the wrong hash, and was discarded. Try again.`,
      );
    }
  }
}

async function complete(client: HubClient, file: RemoteFile, partial: string, task: Task): Promise<void> {
  await using handle = await open(partial, constants.O_WRONLY | constants.O_CREAT);
  let held = (await handle.stat()).size;
  for (let idleAttempts = 0; held < file.size;) {
    let reason = 'the server sent too little';
    try {
      await receive(await client.download(file, held), handle, held, file, task);
    } catch (error) {
      task.signal?.throwIfAborted();
      if (!isLostConnection(error as Error)) throw error;
      reason = error instanceof FaultlineError ? 'the server cannot be reached' : (error as Error).message;
    }
    const { size } = await handle.stat();
    idleAttempts = size > held ? 0 : idleAttempts + 1;
    held = size;
    if (idleAttempts === MAX_IDLE_ATTEMPTS) {
      const message = `The download of ${file.name} stopped: ${reason}. Run the command again to resume it.`;
      throw new FaultlineError('download-failed', message);
    }
    if (idleAttempts > 0) await sleep(idleAttempts * IDLE_PAUSE_MS, undefined, { signal: task.signal });
  }
  await handle.sync();
}

/** A refusal is not, and nor is a failure of the disk, which names its system call. */
export function isLostConnection(error: Error): boolean {
  return error instanceof FaultlineError ? error.details.isUnreachable === true : !('syscall' in error);
}

async function receive(response: Response, to: FileHandle, held: number, file: RemoteFile, task: Task): Promise<void> {
  const { name, size } = file;
  let position = response.status === 206 ? held : 0;
  for await (const chunk of response.body ?? []) {
    for (let written = 0; written < chunk.length;) {
      written += (await to.write(chunk, written, chunk.length - written, position + written)).bytesWritten;
    }
    position += chunk.length;
    advance(task, { label: `Downloading ${name}`, done: position, total: size, unit: 'bytes', file: name });
    if (position > size) break;
  }
}

/** Whether the path has the size and the hash that the Hub gives for the file. */
export async function holdsFile(path: string, file: RemoteFile, task: Task): Promise<boolean> {
  const { name, algorithm, size } = file;
  if ((await stat(path).catch(() => null))?.size !== size) return false;
  const hasher = createHasher(algorithm, size);
  let done = 0;
  for await (const chunk of createReadStream(path, { highWaterMark: 1 << 20 }) as AsyncIterable<Buffer>) {
    hasher.update(chunk);
    done += chunk.length;
    advance(task, { label: `Verifying ${name}`, done, total: size, unit: 'bytes', file: name });
  }
  return hasher.digest() === file.hash;
}
