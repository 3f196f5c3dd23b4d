import { FaultlineError } from '../errors.ts';
import { decodeValues } from './dtypes.ts';

/** An unquantized array from a trace or a dump, row-major. Nothing is read until asked for. */
export interface PlainArray {
  name: string;
  /** As safetensors spells it. */
  dtype: string;
  shape: number[];
  /** Little-endian. */
  readBytes(): Promise<Uint8Array>;
}

const WIDE_TYPES = new Map<string, { bytes: number; get: (view: DataView, offset: number) => number }>([
  ['F64', { bytes: 8, get: (view, offset) => view.getFloat64(offset, true) }],
  ['I64', { bytes: 8, get: (view, offset) => Number(view.getBigInt64(offset, true)) }],
  ['U64', { bytes: 8, get: (view, offset) => Number(view.getBigUint64(offset, true)) }],
  ['I32', { bytes: 4, get: (view, offset) => view.getInt32(offset, true) }],
  ['U32', { bytes: 4, get: (view, offset) => view.getUint32(offset, true) }],
  ['I16', { bytes: 2, get: (view, offset) => view.getInt16(offset, true) }],
  ['U16', { bytes: 2, get: (view, offset) => view.getUint16(offset, true) }],
]);

const FLOAT_BYTES = new Map([
  ['F32', 4],
  ['F16', 2],
  ['BF16', 2],
]);

export function isFloatArray({ dtype }: PlainArray): boolean {
  return dtype === 'F64' || FLOAT_BYTES.has(dtype);
}

export function isIntegerArray({ dtype }: PlainArray): boolean {
  return dtype !== 'F64' && WIDE_TYPES.has(dtype);
}

export async function readFloats(array: PlainArray): Promise<Float32Array> {
  if (array.dtype === 'F64') return Float32Array.from(await readNumbers(array));
  const valueBytes = FLOAT_BYTES.get(array.dtype);
  if (!valueBytes) throw wrongType(array, 'F32, F16, BF16 or F64');
  const bytes = await array.readBytes();
  return decodeValues(array.dtype, bytes, bytes.length / valueBytes);
}

/** Integers and F64 values, without rounding. */
export async function readNumbers(array: PlainArray): Promise<Float64Array> {
  const type = WIDE_TYPES.get(array.dtype);
  if (!type) throw wrongType(array, 'I32 or I64');
  const bytes = await array.readBytes();
  const view = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
  return new Float64Array(bytes.length / type.bytes).map((_, index) => type.get(view, index * type.bytes));
}

function wrongType({ name, dtype }: PlainArray, expected: string): FaultlineError {
  return new FaultlineError('unsupported-type', `${name} is stored as ${dtype}. Save it as ${expected}.`, { dtype });
}
