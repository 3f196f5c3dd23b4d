// Finds the entries of a zip archive in place. PyTorch and NumPy do not compress them, and they may be too large to hold.
import { dataViewOf, sliceSource, type ByteSource } from './byte-source.ts';
import { requireWithinLimit } from './limits.ts';

/** By name, a way to open each entry. */
export type ZipEntries = Map<string, () => Promise<ByteSource>>;

const END = { signature: 0x06054b50, bytes: 22 };
const ENTRY = { signature: 0x02014b50, bytes: 46 };
const LOCAL_BYTES = 30;
/** A size or offset that is `elsewhere` has 64 bits: in an entry's extra field, or in a second end that a locator finds. */
const ZIP64 = { elsewhere: 0xffffffff, extraId: 1, locatorBytes: 20, endBytes: 56 };

export function looksLikeZip(start: Uint8Array): boolean {
  return start[0] === 0x50 && start[1] === 0x4b && start[2] === 3 && start[3] === 4;
}

/** Throws a plain Error, or a RangeError, where it is no such archive. */
export async function storedEntries(source: ByteSource): Promise<ZipEntries> {
  const list = await readList(source);
  const entries: ZipEntries = new Map();
  for (let at = 0; at < list.byteLength;) {
    if (list.getUint32(at, true) !== ENTRY.signature) throw new Error('its list of entries is malformed');
    const shortAt = (field: number): number => list.getUint16(at + field, true);
    const [method, nameBytes, extraBytes, commentBytes] = [10, 28, 30, 32].map(shortAt);
    if (method !== 0) throw new Error('it was compressed after PyTorch wrote it');

    const nameAt = list.byteOffset + at + ENTRY.bytes;
    const name = new TextDecoder().decode(new Uint8Array(list.buffer, nameAt, nameBytes).slice());
    const stated = [24, 20, 42].map((field) => list.getUint32(at + field, true));
    const [length, , offset] = widened(stated, new DataView(list.buffer, nameAt + nameBytes, extraBytes));
    entries.set(name, async () => {
      const local = await readView(source, offset, LOCAL_BYTES);
      return sliceSource(source, offset + LOCAL_BYTES + local.getUint16(26, true) + local.getUint16(28, true), length);
    });
    at += ENTRY.bytes + nameBytes + extraBytes + commentBytes;
  }
  return entries;
}

async function readList(source: ByteSource): Promise<DataView> {
  const endAt = source.size - END.bytes;
  const end = await readView(source, endAt, END.bytes);
  if (end.getUint32(0, true) !== END.signature) throw new Error('its end is missing');
  let size = end.getUint32(12, true);
  let offset = end.getUint32(16, true);
  if (offset === ZIP64.elsewhere) {
    const locator = await readView(source, endAt - ZIP64.locatorBytes, ZIP64.locatorBytes);
    const wideEnd = await readView(source, longAt(locator, 8), ZIP64.endBytes);
    [size, offset] = [longAt(wideEnd, 40), longAt(wideEnd, 48)];
  }
  requireWithinLimit('headerBytes', size, `The list of entries of ${source.name}, in bytes`);
  return readView(source, offset, size);
}

/** `stated` are an entry's size, packed size and offset. Its `extra` fields hold, in that order, those that are elsewhere. */
function widened(stated: number[], extra: DataView): number[] {
  if (!stated.includes(ZIP64.elsewhere)) return stated;
  let at = 0;
  while (extra.getUint16(at, true) !== ZIP64.extraId) at += 4 + extra.getUint16(at + 2, true);
  let taken = 0;
  return stated.map((value) => (value === ZIP64.elsewhere ? longAt(extra, at + 4 + 8 * taken++) : value));
}

function longAt(view: DataView, at: number): number {
  return Number(view.getBigUint64(at, true));
}

async function readView(source: ByteSource, offset: number, length: number): Promise<DataView> {
  return dataViewOf(await source.read(offset, length));
}
