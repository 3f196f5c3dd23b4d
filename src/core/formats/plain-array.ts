import { FaultlineError } from '../errors.ts';
import { dataViewOf, type ByteSource } from './byte-source.ts';
import { SCALAR_READERS } from './decode/scalars.ts';
import { decodeValues, FLOAT_TYPES, rowBytes } from './dtypes.ts';

/** An unquantized array from a trace or a dump, row-major. Nothing is read until asked for. */
export interface PlainArray {
  name: string;
  /** As safetensors spells it. */
  dtype: string;
  shape: number[];
  /** Little-endian. */
  readBytes(): Promise<Uint8Array>;
  /** The same bytes, where they lie together in their file, so that a part of them can be read. */
  inPlace?: () => Promise<ByteSource>;
}

/** The parts of an array whose bytes are those of a source. */
export function bytesAt(open: () => Promise<ByteSource>): Pick<PlainArray, 'readBytes' | 'inPlace'> {
  return {
    inPlace: open,
    async readBytes() {
      const source = await open();
      return source.read(0, source.size);
    },
  };
}

/** Those that can hold token IDs. */
const INTEGER_TYPES = ['I64', 'U64', 'I32', 'U32', 'I16', 'U16'];

export function isFloatArray({ dtype }: PlainArray): boolean {
  return FLOAT_TYPES.includes(dtype);
}

export function isIntegerArray({ dtype }: PlainArray): boolean {
  return INTEGER_TYPES.includes(dtype);
}

export async function readFloats(array: PlainArray): Promise<Float32Array> {
  if (!isFloatArray(array)) throw wrongType(array, 'F32, F16, BF16 or F64');
  const bytes = await array.readBytes();
  return decodeValues(array.dtype, bytes, bytes.length / rowBytes(array.dtype, 1));
}

/** Integers and F64 values, without rounding. */
export async function readNumbers(array: PlainArray): Promise<Float64Array> {
  if (!isIntegerArray(array) && array.dtype !== 'F64') throw wrongType(array, 'I32 or I64');
  const read = SCALAR_READERS[array.dtype];
  const valueBytes = rowBytes(array.dtype, 1);
  const bytes = await array.readBytes();
  const view = dataViewOf(bytes);
  return new Float64Array(bytes.length / valueBytes).map((_, index) => read(view, index * valueBytes));
}

function wrongType({ name, dtype }: PlainArray, expected: string): FaultlineError {
  return new FaultlineError('unsupported-type', `${name} is stored as ${dtype}. Save it as ${expected}.`, { dtype });
}
