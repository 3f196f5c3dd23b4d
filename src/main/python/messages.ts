// A message to or from resources/reference/channel.py: a length, a JSON header with `sizes`, then that many arrays of F32.
import type { Readable, Writable } from 'node:stream';

export interface ChildMessage {
  header: Record<string, unknown>;
  arrays: Float32Array[];
}

export function writeMessage(stream: Writable, { header, arrays }: ChildMessage): void {
  const text = Buffer.from(JSON.stringify({ ...header, sizes: arrays.map(({ length }) => length) }));
  stream.write(Buffer.concat([new Uint8Array(Uint32Array.of(text.length).buffer), text]));
  for (const { buffer, byteOffset, byteLength } of arrays) stream.write(new Uint8Array(buffer, byteOffset, byteLength));
}

/** Each call gives the next message, or null once the stream has ended. */
export function messageReader(stream: Readable): () => Promise<ChildMessage | null> {
  const chunks: AsyncIterator<Buffer> = stream[Symbol.asyncIterator]();
  let unread: Buffer = Buffer.alloc(0);
  async function read(length: number): Promise<ArrayBuffer | null> {
    const bytes = new Uint8Array(length);
    for (let filled = 0; filled < length;) {
      if (unread.length === 0) {
        const next = await chunks.next();
        if (next.done) return null;
        unread = next.value;
      }
      const copied = unread.copy(bytes, filled);
      unread = unread.subarray(copied);
      filled += copied;
    }
    return bytes.buffer;
  }
  return async () => {
    const length = await read(4);
    const text = length && (await read(new Uint32Array(length)[0]));
    if (!text) return null;
    const { sizes, ...header } = JSON.parse(Buffer.from(text).toString()) as { sizes: number[] };
    const arrays: Float32Array[] = [];
    for (const size of sizes) {
      const values = await read(size * Float32Array.BYTES_PER_ELEMENT);
      if (!values) return null;
      arrays.push(new Float32Array(values));
    }
    return { header, arrays };
  };
}
