import { FaultlineError } from '../../errors.ts';
import { dataViewOf, readStart, requireRange, sliceSource, type ByteSource } from '../byte-source.ts';
import { bytesAt, type PlainArray } from '../plain-array.ts';
import { readShape, valueCount } from '../shape.ts';
import { decodeLatin1 } from '../text.ts';

const MAGIC = [0x93, ...new TextEncoder().encode('NUMPY')];
/** NumPy itself refuses a header of over 10,000 bytes. */
const MAX_HEADER_BYTES = 1 << 16;
const KINDS: Readonly<Record<string, string>> = { f: 'F', i: 'I', u: 'U' };
/** NumPy has no BF16, so it saves that of JAX and ml_dtypes as two bytes of no type. */
const OTHER_TYPES: Readonly<Record<string, string>> = { b1: 'BOOL', V2: 'BF16' };

export function looksLikeNpy(start: Uint8Array): boolean {
  return MAGIC.every((byte, index) => start[index] === byte);
}

/** An array that is not of plain numbers, such as a pickled object, has the type `OTHER` and is never read. */
export async function readNpy(source: ByteSource, name: string): Promise<PlainArray> {
  const start = await readStart(source, 12);
  if (!looksLikeNpy(start) || start.length < 12) throw malformed(source, 'it does not begin like one');
  const view = dataViewOf(start);
  const [headerOffset, headerBytes] = start[6] === 1 ? [10, view.getUint16(8, true)] : [12, view.getUint32(8, true)];
  if (headerBytes > MAX_HEADER_BYTES) throw malformed(source, `its header claims ${headerBytes} bytes`);
  const header = decodeLatin1(await source.read(headerOffset, headerBytes));

  const sizes = /['"]shape['"]\s*:\s*\(([\d\s,L]*)\)/.exec(header)?.[1];
  const shape = sizes === undefined ? null : readShape((sizes.match(/\d+/g) ?? []).map(Number));
  if (!shape) throw malformed(source, 'its header has no usable shape');
  const type = /['"]descr['"]\s*:\s*['"]([<>|=]?)([fiu][1248]|b1|V2)['"]/.exec(header);
  if (!type) return { name, dtype: 'OTHER', shape, readBytes: async () => new Uint8Array(0) };

  const [, byteOrder, code] = type;
  const valueBytes = Number(code[1]);
  const dataOffset = headerOffset + headerBytes;
  requireRange(source, dataOffset, valueCount(shape) * valueBytes);
  const isFortran = /['"]fortran_order['"]\s*:\s*True/.test(header);
  const dtype = OTHER_TYPES[code] ?? `${KINDS[code[0]]}${8 * valueBytes}`;
  const stored = bytesAt(async () => sliceSource(source, dataOffset, valueCount(shape) * valueBytes));
  if (!isFortran && byteOrder !== '>') return { name, dtype, shape, ...stored };
  const readBytes = async (): Promise<Uint8Array> =>
    rearrange(await stored.readBytes(), shape, valueBytes, isFortran, byteOrder === '>');
  return { name, dtype, shape, readBytes };
}

/** Into row-major order and little-endian values. */
function rearrange(
  bytes: Uint8Array,
  shape: number[],
  valueBytes: number,
  isFortran: boolean,
  isBigEndian: boolean,
): Uint8Array {
  const result = new Uint8Array(bytes.length);
  for (let index = 0; index < bytes.length / valueBytes; index++) {
    const from = (isFortran ? fortranIndex(index, shape) : index) * valueBytes;
    for (let byte = 0; byte < valueBytes; byte++) {
      result[index * valueBytes + byte] = bytes[from + (isBigEndian ? valueBytes - 1 - byte : byte)];
    }
  }
  return result;
}

/** Where the value at a row-major index lies when the first axis is the fastest. */
function fortranIndex(index: number, shape: number[]): number {
  let result = 0;
  let rest = index;
  for (let axis = shape.length - 1; axis >= 0; axis--) {
    result = result * shape[axis] + (rest % shape[axis]);
    rest = Math.floor(rest / shape[axis]);
  }
  return result;
}

function malformed({ name }: ByteSource, reason: string): FaultlineError {
  return new FaultlineError('invalid-trace', `${name} is not a valid .npy file: ${reason}. Save it again.`, {
    file: name,
  });
}
