// Finds the entries of a zip archive in place. PyTorch does not compress them, and a checkpoint is too large to unpack.
import { sliceSource, type ByteSource } from '../byte-source.ts';
import { requireWithinLimit } from '../limits.ts';

const END = { signature: 0x06054b50, bytes: 22 };
const ENTRY_BYTES = 46;
const LOCAL_BYTES = 30;

/** By name, a way to open each. Throws a plain Error, or a RangeError, where it is no such archive under 4 GB. */
export async function storedEntries(source: ByteSource): Promise<Map<string, () => Promise<ByteSource>>> {
  async function viewOf(offset: number, length: number): Promise<DataView> {
    const bytes = await source.read(offset, length);
    return new DataView(bytes.buffer, bytes.byteOffset, length);
  }
  const end = await viewOf(source.size - END.bytes, END.bytes);
  if (end.getUint32(0, true) !== END.signature) throw new Error('its end is missing');
  const size = end.getUint32(12, true);
  requireWithinLimit('headerBytes', size, `The list of entries of ${source.name}, in bytes`);
  const list = await viewOf(end.getUint32(16, true), size);

  const entries = new Map<string, () => Promise<ByteSource>>();
  for (let at = 0; at < size;) {
    const [method, nameBytes, extraBytes, commentBytes] = [10, 28, 30, 32].map((field) =>
      list.getUint16(at + field, true),
    );
    const [length, offset] = [24, 42].map((field) => list.getUint32(at + field, true));
    if (method !== 0) throw new Error('it was compressed after PyTorch wrote it');
    const name = new TextDecoder().decode(
      new Uint8Array(list.buffer, list.byteOffset + at + ENTRY_BYTES, nameBytes).slice(),
    );
    entries.set(name, async () => {
      const local = await viewOf(offset, LOCAL_BYTES);
      return sliceSource(source, offset + LOCAL_BYTES + local.getUint16(26, true) + local.getUint16(28, true), length);
    });
    at += ENTRY_BYTES + nameBytes + extraBytes + commentBytes;
  }
  return entries;
}
