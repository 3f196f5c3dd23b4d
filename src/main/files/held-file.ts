// Files that are read without waiting, for values that are too many to hold.
import { randomUUID } from 'node:crypto';
import { closeSync, fstatSync, openSync, readSync, statfsSync, unlinkSync, writeSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { FaultlineError } from '../../core/errors.ts';
import { setScratchFiles, type ScratchFile } from '../../core/trace/shelf.ts';

const closing = new FinalizationRegistry<number>((descriptor) => closeSync(descriptor));

/** An open file, which is closed once nothing refers to it. */
export class HeldFile {
  readonly #path: string;
  readonly #descriptor: number;

  constructor(path: string, flags: 'r' | 'wx+') {
    this.#path = path;
    this.#descriptor = openSync(path, flags, 0o600);
    closing.register(this, this.#descriptor);
  }

  /** Throws unless the file still has this size and time of change. */
  requireUnchanged(size: number, modified: number): void {
    const stats = fstatSync(this.#descriptor);
    if (stats.size !== size || stats.mtimeMs !== modified) throw this.#changed();
  }

  read(offset: number, length: number): Uint8Array<ArrayBuffer> {
    const bytes = new Uint8Array(length);
    for (let filled = 0; filled < length;) {
      const count = readSync(this.#descriptor, bytes, filled, length - filled, offset + filled);
      if (count === 0) throw this.#changed();
      filled += count;
    }
    return bytes;
  }

  write(offset: number, bytes: Uint8Array): void {
    for (let written = 0; written < bytes.length;) {
      written += writeSync(this.#descriptor, bytes, written, bytes.length - written, offset + written);
    }
  }

  #changed(): FaultlineError {
    const message = `${this.#path} changed while it was being read. Wait until it is written, and run the command again.`;
    return new FaultlineError('file-changed', message, { path: this.#path });
  }
}

/** `statfs` gives this type for a Linux folder that lives in memory. */
const TMPFS = 0x01021994;

/** The temporary folder, unless that is itself in memory and the user has not chosen it. */
export function scratchRoot(): string {
  const isInMemory = process.platform === 'linux' && !process.env.TMPDIR && statfsSync(tmpdir()).type === TMPFS;
  return isInMemory ? '/var/tmp' : tmpdir();
}

const FOLDER_VARIABLE = process.platform === 'win32' ? 'TEMP' : 'TMPDIR';
export const SCRATCH_REMEDY = `Free some room there, set ${FOLDER_VARIABLE} to a folder on a larger disk, or use fewer tokens.`;

/** From now on, tensors that are past their budget go to a file. */
export function useScratchFiles(): void {
  setScratchFiles(createScratchFile);
}

/** It has no name, so nothing is left behind however the process ends. */
function createScratchFile(): ScratchFile {
  const file = explained(() => {
    const path = join(scratchRoot(), `faultline-tensors-${randomUUID()}`);
    const opened = new HeldFile(path, 'wx+');
    unlinkSync(path);
    return opened;
  });
  let size = 0;
  return {
    append(bytes) {
      const offset = size;
      explained(() => file.write(offset, bytes));
      size += bytes.length;
      return offset;
    },
    read: (offset, length) => file.read(offset, length),
  };
}

function explained<Result>(write: () => Result): Result {
  try {
    return write();
  } catch (error) {
    const { code, message } = error as NodeJS.ErrnoException;
    throw new FaultlineError(
      'disk-full',
      `Cannot write a scratch file in the temporary folder (${code ?? message}). ${SCRATCH_REMEDY}`,
    );
  }
}
