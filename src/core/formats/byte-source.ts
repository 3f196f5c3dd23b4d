import { FaultlineError } from '../errors.ts';

/** Bytes that are read on demand: a file, an HTTP resource, a buffer or a part of any of them. */
export interface ByteSource {
  readonly name: string;
  readonly size: number;
  /** When it was last written, in milliseconds, where it is a file. */
  readonly modified?: number;
  /**
   * Exactly `length` bytes, which the caller must not modify; a range past the end is a `truncated` error. A source
   * that would need new memory for them may fill and return `into`, which is as long.
   */
  read(offset: number, length: number, into?: Uint8Array): Promise<Uint8Array>;
  /** The same without waiting, in memory of their own. Only a file has it, which stays open from the first call on. */
  readNow?: (offset: number, length: number) => Uint8Array<ArrayBuffer>;
}

/** The files of one folder, by name. */
export interface Folder {
  readonly name: string;
  list(): Promise<string[]>;
  /**
   * Null where there is no such file. A name that leaves the folder is an error. With `isListed`, the name comes from
   * an index or manifest, and a link that leaves the folder is an error too.
   */
  open(name: string, options?: { isListed: boolean }): Promise<ByteSource | null>;
}

export function requireRange(source: Pick<ByteSource, 'name' | 'size'>, offset: number, length: number): void {
  if (offset >= 0 && length >= 0 && offset + length <= source.size) return;
  throw new FaultlineError(
    'truncated',
    `${source.name} has ${source.size} bytes, but its contents need ${offset + length}. Download or copy it again.`,
    { file: source.name },
  );
}

export function memorySource(name: string, bytes: Uint8Array): ByteSource {
  const size = bytes.length;
  return {
    name,
    size,
    async read(offset, length) {
      requireRange({ name, size }, offset, length);
      return bytes.subarray(offset, offset + length);
    },
  };
}

export function sliceSource(source: ByteSource, start: number, size: number): ByteSource {
  return new Slice(source, start, size);
}

/** A class, since a file may have 100,000 of these, and closures would take five times the memory. */
class Slice implements ByteSource {
  readonly name: string;
  readonly size: number;
  readonly #whole: ByteSource;
  readonly #start: number;

  constructor(whole: ByteSource, start: number, size: number) {
    this.name = whole.name;
    this.size = size;
    this.#whole = whole;
    this.#start = start;
  }

  async read(offset: number, length: number, into?: Uint8Array): Promise<Uint8Array> {
    requireRange(this, offset, length);
    return this.#whole.read(this.#start + offset, length, into);
  }

  get readNow(): ByteSource['readNow'] {
    const { readNow } = this.#whole;
    if (!readNow) return undefined;
    return (offset, length) => {
      requireRange(this, offset, length);
      return readNow(this.#start + offset, length);
    };
  }
}

export function memoryFolder(name: string, files: ReadonlyMap<string, Uint8Array>): Folder {
  return {
    name,
    list: async () => [...files.keys()],
    async open(file) {
      const bytes = files.get(file);
      return bytes ? memorySource(file, bytes) : null;
    },
  };
}

/** The parts, one after another. */
export function joinSources(name: string, parts: readonly ByteSource[]): ByteSource {
  if (parts.length === 1) return parts[0];
  const size = parts.reduce((total, part) => total + part.size, 0);
  return {
    name,
    size,
    async read(offset, length, into) {
      requireRange({ name, size }, offset, length);
      const joined = into ?? new Uint8Array(length);
      let partStart = 0;
      for (const part of parts) {
        const from = Math.max(offset, partStart);
        const to = Math.min(offset + length, partStart + part.size);
        if (from < to) joined.set(await part.read(from - partStart, to - from), from - offset);
        partStart += part.size;
      }
      return joined;
    },
  };
}

/** Enough of the start to tell the format by. */
export function readStart(source: ByteSource, length = 1024): Promise<Uint8Array> {
  return source.read(0, Math.min(length, source.size));
}

export function dataViewOf(bytes: Uint8Array): DataView {
  return new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
}
