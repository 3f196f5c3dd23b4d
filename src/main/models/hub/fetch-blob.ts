import { constants, createReadStream } from 'node:fs';
import { open, rename, rm, stat } from 'node:fs/promises';
import { dirname } from 'node:path';
import { FaultlineError } from '../../../core/errors.ts';
import { advance, type Task } from '../../../core/task.ts';
import { makeFolder } from '../../files/make-folder.ts';
import { createHasher } from '../../integrity/hashers.ts';
import type { HubClient, RemoteFile } from './client.ts';

/** Attempts in a row that may fail without bringing a new byte. */
const MAX_IDLE_ATTEMPTS = 3;

async function sizeOf(path: string): Promise<number | null> {
  return (await stat(path).catch(() => null))?.size ?? null;
}

/** Carries on from any earlier attempt. The file gets its name only once its hash is right. */
export async function fetchBlob(client: HubClient, file: RemoteFile, path: string, task: Task): Promise<void> {
  if ((await sizeOf(path)) === file.size) return;
  const partial = `${path}.incomplete`;
  makeFolder(dirname(path));
  // What an earlier attempt left may be damaged, so a wrong hash earns one fresh start.
  for (let isFresh = (await sizeOf(partial)) === null; ; isFresh = true) {
    await complete(client, file, partial, task);
    if ((await hashOf(partial, file, task)) === file.hash) return rename(partial, path);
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
  const handle = await open(partial, constants.O_WRONLY | constants.O_CREAT);
  let held = (await handle.stat()).size;
  let reason = 'the server sent too little';
  try {
    let idleAttempts = 0;
    while (held < file.size) {
      if (idleAttempts++ === MAX_IDLE_ATTEMPTS) {
        throw new FaultlineError(
          'download-failed',
          `The download of ${file.name} stopped: ${reason}. Run the command again to resume it.`,
        );
      }
      try {
        const response = await client.download(file, held);
        let position = response.status === 206 ? held : 0;
        for await (const chunk of response.body ?? []) {
          await handle.write(chunk, 0, chunk.length, position);
          position += chunk.length;
          if (position > held) idleAttempts = 0;
          held = Math.max(held, position);
          advance(task, {
            label: `Downloading ${file.name}`,
            done: position,
            total: file.size,
            unit: 'bytes',
            file: file.name,
          });
          if (position > file.size) break;
        }
      } catch (error) {
        task.signal?.throwIfAborted();
        if (error instanceof FaultlineError && error.code === 'hub-refused') throw error;
        reason = error instanceof Error ? error.message : String(error);
      }
    }
  } finally {
    await handle.close();
  }
}

async function hashOf(path: string, { name, algorithm, size }: RemoteFile, task: Task): Promise<string> {
  const hasher = createHasher(algorithm, size);
  let done = 0;
  for await (const chunk of createReadStream(path, { highWaterMark: 1 << 20 }) as AsyncIterable<Buffer>) {
    hasher.update(chunk);
    done += chunk.length;
    advance(task, { label: `Verifying ${name}`, done, total: size, unit: 'bytes', file: name });
  }
  return hasher.digest();
}
