import { f32ToBf16, f32ToF16 } from '../../src/core/compute/floats.ts';
import { seededRandom } from '../../src/core/compute/random.ts';
import { memorySource } from '../../src/core/formats/byte-source.ts';
import { decodePlainly } from '../../src/core/formats/decode/plain.ts';
import { rowBytes, storageType } from '../../src/core/formats/dtypes.ts';
import type { Weight } from '../../src/core/model/weight.ts';

/** Where each quantized type's block keeps its F16 scales. */
const SCALE_OFFSETS: Record<string, number[]> = {
  Q4_0: [0],
  Q4_1: [0, 2],
  Q5_0: [0],
  Q5_1: [0, 2],
  Q8_0: [0],
  Q2_K: [80, 82],
  Q3_K: [108],
  Q4_K: [0, 2],
  Q5_K: [0, 2],
  Q6_K: [208],
  IQ4_NL: [0],
  IQ4_XS: [0],
  MXFP4: [],
};

export const QUANTIZED_TYPES = Object.keys(SCALE_OFFSETS);
export const WEIGHT_TYPES = ['F32', 'F16', 'BF16', ...QUANTIZED_TYPES];

export function randomBytes(length: number, seed: number) {
  const random = seededRandom(seed);
  return new Uint8Array(length).map(() => random() * 256);
}

/** Uniform in [-1, 1). */
export function randomValues(count: number, seed: number) {
  const random = seededRandom(seed);
  return new Float32Array(count).map(() => 2 * random() - 1);
}

/** Random finite values of any weight type, in whole blocks. */
export function randomPacked(dtype: string, count: number, seed: number) {
  if (dtype === 'F32') return new Uint8Array(randomValues(count, seed).buffer);
  if (dtype === 'F64') return new Uint8Array(Float64Array.from(randomValues(count, seed)).buffer);
  if (dtype === 'F16') return new Uint8Array(Uint16Array.from(randomValues(count, seed), f32ToF16).buffer);
  if (dtype === 'BF16') return new Uint8Array(Uint16Array.from(randomValues(count, seed), f32ToBf16).buffer);
  const bytes = randomBytes(rowBytes(dtype, count), seed);
  const view = new DataView(bytes.buffer);
  const random = seededRandom(seed + 1);
  for (let block = 0; block < bytes.length; block += storageType(dtype)!.blockBytes) {
    // Its first byte is an exponent, stored plus 127.
    if (dtype === 'MXFP4') bytes[block] = 118 + (bytes[block] % 8);
    for (const offset of SCALE_OFFSETS[dtype]) view.setUint16(block + offset, f32ToF16((random() - 0.5) / 100), true);
  }
  return bytes;
}

export function randomWeight(dtype: string, rows: number, columns: number, seed = 1): Weight {
  const { blockValues } = storageType(dtype)!;
  const packed = randomPacked(dtype, rows * blockValues * Math.ceil(columns / blockValues), seed);
  const slice = (firstRow: number, rowCount: number) =>
    packed.subarray(firstRow * rowBytes(dtype, columns), (firstRow + rowCount) * rowBytes(dtype, columns));
  return {
    name: 'random.weight',
    rows,
    columns,
    stored: { name: 'random.weight', dtype, shape: [rows, columns], spans: [], bytes: memorySource('random', packed) },
    packedType: dtype,
    readPacked: async (firstRow, rowCount) => slice(firstRow, rowCount),
    async readRows(firstRow, rowCount) {
      const values = new Float32Array(rowCount * columns);
      for (let row = 0; row < rowCount; row++) {
        values.set(decodePlainly(dtype, slice(firstRow + row, 1), columns), row * columns);
      }
      return values;
    },
  };
}

/** The first index where two arrays differ in length or in a value, telling -0 from 0. -1 where there is none. */
export function firstDifference(left: Float32Array, right: Float32Array) {
  if (left.length !== right.length) return Math.min(left.length, right.length);
  return left.findIndex((value, index) => !Object.is(value, right[index]));
}
