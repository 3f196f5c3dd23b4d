import { setTimeout as sleep } from 'node:timers/promises';
import { FaultlineError } from '../../../core/errors.ts';
import { requireRange, type ByteSource } from '../../../core/formats/byte-source.ts';
import type { Task } from '../../../core/task.ts';
import type { HubClient, RemoteFile } from './client.ts';
import { IDLE_PAUSE_MS, isLostConnection, MAX_IDLE_ATTEMPTS } from './fetch-blob.ts';

/** A file on the Hub, of which each read fetches just its bytes. `onBytes` hears how many have arrived. */
export function rangeSource(
  client: HubClient,
  file: RemoteFile,
  onBytes: (count: number) => void,
  task: Task,
): ByteSource {
  const { name, size } = file;
  /** By origin. A part of a file has no hash, so this is the only sign that two parts are of one file. */
  const tags = new Map<string, string>();

  function requireSameFile({ status, headers, url }: Response, first: number): void {
    if (status !== 206 && !(first === 0 && Number(headers.get('content-length') ?? size) === size)) {
      throw changed(name);
    }
    const [, start, total] = /^bytes (\d+)-\d+\/(\d+)$/.exec(headers.get('content-range') ?? '') ?? [];
    if (status === 206 && Number(start) !== first) throw noRanges(name);
    const [{ origin }, tag] = [new URL(url), headers.get('etag')];
    if ((status === 206 && Number(total) !== size) || (tag && (tags.get(origin) ?? tag) !== tag)) throw changed(name);
    if (tag) tags.set(origin, tag);
  }

  /** Yields the chunks of one answer, which may end early. */
  async function* request(first: number, length: number): AsyncGenerator<Uint8Array> {
    const response = await client.download(file, first, first + length - 1);
    try {
      if (response.status !== 206 && length < size) throw noRanges(name);
      requireSameFile(response, first);
    } catch (error) {
      await response.body?.cancel();
      throw error;
    }
    yield* response.body ?? [];
  }

  async function read(offset: number, length: number): Promise<Uint8Array> {
    requireRange(file, offset, length);
    const bytes = new Uint8Array(length);
    for (let [filled, idleAttempts] = [0, 0]; filled < length;) {
      const filledBefore = filled;
      try {
        for await (const chunk of request(offset + filled, length - filled)) {
          if (filled + chunk.length > length) throw noRanges(name);
          bytes.set(chunk, filled);
          filled += chunk.length;
          onBytes(chunk.length);
        }
      } catch (error) {
        task.signal?.throwIfAborted();
        if (!isLostConnection(error as Error)) throw error;
      }
      idleAttempts = filled > filledBefore ? 0 : idleAttempts + 1;
      if (idleAttempts === MAX_IDLE_ATTEMPTS) {
        throw new FaultlineError(
          'download-failed',
          `The server sends no more of ${name}. Check the network and try again.`,
        );
      }
      if (idleAttempts > 0) await sleep(idleAttempts * IDLE_PAUSE_MS, undefined, { signal: task.signal });
    }
    return bytes;
  }

  return { name, size, read };
}

function noRanges(name: string): FaultlineError {
  const remedy = 'Use another HF_ENDPOINT, or download the whole model with "faultline download".';
  return new FaultlineError(
    'download-failed',
    `The server does not send the parts of ${name} that are asked for. ${remedy}`,
  );
}

function changed(name: string): FaultlineError {
  const message = `${name} changed on the server while it was read, so its parts may not belong together. Run it again.`;
  return new FaultlineError('file-changed', message, { file: name });
}
