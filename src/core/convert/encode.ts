import { f16ToF32, f32ToF16 } from '../compute/floats.ts';
import { requireStorageType, rowBytes } from '../formats/dtypes.ts';
import { packValues } from '../formats/scan-values.ts';
import { encodeQ4K } from './encode-q4k.ts';

export type EncodedType = 'F32' | 'F16' | 'Q8_0' | 'Q4_K';

/** Encodes the block of `values` that begins at `first` into `output`, from byte `at`. */
type BlockEncoder = (values: Float32Array, first: number, output: DataView, at: number) => void;

/** In bytes: scale 2, values 32. */
function encodeQ8(values: Float32Array, first: number, output: DataView, at: number): void {
  let largest = 0;
  for (let index = 0; index < 32; index++) largest = Math.max(largest, Math.abs(values[first + index]));
  const scaleBits = f32ToF16(largest / 127);
  output.setUint16(at, scaleBits, true);
  const inverse = 1 / (f16ToF32(scaleBits) || Infinity);
  for (let index = 0; index < 32; index++) {
    const code = Math.floor(values[first + index] * inverse + 0.5);
    output.setInt8(at + 2 + index, Math.max(-127, Math.min(127, code)));
  }
}

const BLOCK_ENCODERS = { Q8_0: encodeQ8, Q4_K: encodeQ4K } satisfies Record<string, BlockEncoder>;

/** Encodes [rows, columns] values, rounding to nearest. Each row is padded with zeros to whole blocks. */
export function encodeRows(dtype: EncodedType, values: Float32Array, columns: number): Uint8Array {
  if (dtype === 'F32') return packValues(values).bytes;
  if (dtype === 'F16') return new Uint8Array(new Float16Array(values).buffer);
  const { blockValues, blockBytes } = requireStorageType(dtype);
  const encodeBlock = BLOCK_ENCODERS[dtype];
  const rows = values.length / columns;
  const bytes = new Uint8Array(rows * rowBytes(dtype, columns));
  const output = new DataView(bytes.buffer);
  const lastBlock = new Float32Array(blockValues);
  let at = 0;
  for (let row = 0; row < rows; row++) {
    const rowEnd = (row + 1) * columns;
    for (let first = row * columns; first < rowEnd; first += blockValues, at += blockBytes) {
      if (first + blockValues <= rowEnd) {
        encodeBlock(values, first, output, at);
      } else {
        lastBlock.set(values.subarray(first, rowEnd));
        encodeBlock(lastBlock, 0, output, at);
      }
    }
  }
  return bytes;
}
