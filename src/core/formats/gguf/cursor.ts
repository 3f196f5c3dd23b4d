import { dataViewOf, requireRange, type ByteSource } from '../byte-source.ts';
import { requireWithinLimit } from '../limits.ts';

const CHUNK_BYTES = 1 << 20;
/** A token may begin with U+FEFF, which must be kept. */
const UTF8 = new TextDecoder('utf-8', { ignoreBOM: true });

/** Reads a header of unknown length front to back. Call `load` for as many bytes as the next reads take. */
export class Cursor {
  readonly source: ByteSource;
  /** From the start of the file. */
  position = 0;
  #windowStart = 0;
  #bytes: Uint8Array = new Uint8Array(0);
  #view: DataView = new DataView(this.#bytes.buffer);

  constructor(source: ByteSource) {
    this.source = source;
  }

  has(length: number): boolean {
    return this.position + length <= this.#windowStart + this.#bytes.length;
  }

  async load(length: number): Promise<void> {
    if (this.has(length)) return;
    const { source, position } = this;
    requireRange(source, position, length);
    requireWithinLimit('headerBytes', position + length, `The header of ${source.name}, in bytes`);
    const bytes = await source.read(position, Math.min(Math.max(length, CHUNK_BYTES), source.size - position));
    this.#bytes = bytes.buffer instanceof ArrayBuffer ? bytes : bytes.slice();
    this.#view = dataViewOf(this.#bytes);
    this.#windowStart = position;
  }

  take<T>(length: number, get: (view: DataView, offset: number) => T): T {
    const value = get(this.#view, this.position - this.#windowStart);
    this.position += length;
    return value;
  }

  u32(): number {
    return this.take(4, (view, offset) => view.getUint32(offset, true));
  }

  u64(): number {
    return this.u32() + this.u32() * 2 ** 32;
  }

  /** Vocabularies hold hundreds of thousands of strings, so this waits only where the window ends. */
  async strings(count: number): Promise<string[]> {
    const strings: string[] = [];
    while (strings.length < count) {
      if (!this.has(8)) await this.load(8);
      const length = this.u64();
      if (!this.has(length)) await this.load(length);
      const start = this.position - this.#windowStart;
      strings.push(UTF8.decode(this.#bytes.subarray(start, start + length)));
      this.position += length;
    }
    return strings;
  }
}
