// Seeded inputs for the kernel checks.
import { f32ToBf16, f32ToF16 } from '../../compute/floats.ts';
import { seededRandom } from '../../compute/random.ts';
import { memorySource } from '../../formats/byte-source.ts';
import { rowBytes, storageType } from '../../formats/dtypes.ts';
import type { Weight } from '../../model/weight.ts';
import { storedWeight } from '../../model/weights/views.ts';
import type { HostRows } from './trials.ts';

/** Where each quantized type's block keeps its F16 factors. Every other byte may hold anything. */
const FACTOR_OFFSETS: Record<string, number[]> = {
  Q8_0: [0],
  Q4_0: [0],
  Q5_0: [0],
  Q4_K: [0, 2],
  Q5_K: [0, 2],
  Q6_K: [208],
  MXFP4: [],
};

/** Uniform in [-size, size). The seed follows from the count and `salt`. */
export function randomValues(count: number, size = 1, salt = 0): Float32Array {
  const random = seededRandom(count + 7919 * salt);
  const values = new Float32Array(count);
  for (let index = 0; index < count; index++) values[index] = size * (2 * random() - 1);
  return values;
}

export function randomRows(rows: number, width: number, size = 1, salt = 0): HostRows {
  return { values: randomValues(rows * width, size, salt), width };
}

/** The same rows, with the values at some indexes replaced. */
export function withReplaced(rows: HostRows, replacements: Record<number, number>): HostRows {
  const values = rows.values.slice();
  for (const [index, value] of Object.entries(replacements)) values[Number(index)] = value;
  return { values, width: rows.width };
}

export function floatWeight(dtype: string, { values, width }: HostRows): Weight {
  const stored = dtype === 'F32' ? values : new Uint16Array(values.length);
  const narrow = dtype === 'F16' ? f32ToF16 : f32ToBf16;
  for (let index = 0; stored !== values && index < values.length; index++) stored[index] = narrow(values[index]);
  return packedWeight(dtype, values.length / width, width, new Uint8Array(stored.buffer));
}

/** Quantized blocks are random bytes, so they use every code, and a row's padding is not zero. */
export function randomWeight(dtype: string, rows: number, columns: number, salt = 0): Weight {
  if (!(dtype in FACTOR_OFFSETS)) return floatWeight(dtype, randomRows(rows, columns, 1, 1 + salt));
  const random = seededRandom(rows * columns + 7919 * salt);
  const bytes = new Uint8Array(rows * rowBytes(dtype, columns)).map(() => random() * 256);
  const view = new DataView(bytes.buffer);
  for (let block = 0; block < bytes.length; block += storageType(dtype)?.blockBytes ?? bytes.length) {
    // Its first byte is an exponent, stored plus 127.
    if (dtype === 'MXFP4') bytes[block] = 118 + (bytes[block] % 8);
    for (const offset of FACTOR_OFFSETS[dtype]) {
      // From subnormal F16 values up, of either sign.
      view.setUint16(block + offset, f32ToF16((random() - 0.5) ** 3 / 50), true);
    }
  }
  return packedWeight(dtype, rows, columns, bytes);
}

function packedWeight(dtype: string, rows: number, columns: number, bytes: Uint8Array): Weight {
  const name = `a ${dtype} test matrix`;
  return storedWeight(name, { name, dtype, shape: [rows, columns], spans: [], bytes: memorySource(name, bytes) });
}
