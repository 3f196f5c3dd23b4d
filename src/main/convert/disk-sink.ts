import { createHash } from 'node:crypto';
import { open, type FileHandle } from 'node:fs/promises';
import { join } from 'node:path';
import type { FileSink, OutputSink } from '../../core/convert/output-sink.ts';

/** Creates files in one folder. It never opens one that exists, so it cannot write through a link or over a user's file. */
export class DiskSink implements OutputSink {
  readonly #folder: string;
  readonly #onBytes: (bytes: number) => void;
  readonly #open = new Set<FileHandle>();

  /** `onBytes` may throw, to cancel. */
  constructor(folder: string, onBytes: (bytes: number) => void) {
    this.#folder = folder;
    this.#onBytes = onBytes;
  }

  async create(name: string): Promise<FileSink> {
    const handle = await open(join(this.#folder, name), 'wx');
    this.#open.add(handle);
    const hash = createHash('sha256');
    let size = 0;
    return {
      write: async (bytes) => {
        await handle.writeFile(bytes);
        hash.update(bytes);
        size += bytes.length;
        this.#onBytes(bytes.length);
      },
      close: async () => {
        await handle.sync();
        await handle.close();
        this.#open.delete(handle);
        return { name, size, sha256: hash.digest('hex') };
      },
    };
  }

  /** Closes what a failure left open. */
  async release(): Promise<void> {
    await Promise.allSettled([...this.#open].map((handle) => handle.close()));
  }
}
