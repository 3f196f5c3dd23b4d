import { describe, expect, test } from 'vitest';
import { decodePlainly } from '../../src/core/formats/decode/plain.ts';
import { decodeValues, rowBytes } from '../../src/core/formats/dtypes.ts';
import { randomBytes, WEIGHT_TYPES } from '../support/packed.ts';

function firstDifference(left: Float32Array, right: Float32Array) {
  expect(left.length).toBe(right.length);
  return left.findIndex((value, index) => !Object.is(value, right[index]));
}

describe('the SIMD decoders', () => {
  test.each(WEIGHT_TYPES)('give exactly what the plain one does for any %s bytes', (dtype) => {
    for (const count of [0, 1, 15, 33, 256, 700, 150_001]) {
      const bytes = randomBytes(rowBytes(dtype, count) + 3, count).subarray(3);
      expect(firstDifference(decodeValues(dtype, bytes, count), decodePlainly(dtype, bytes, count))).toBe(-1);
    }
  });

  test('give every F16', () => {
    const bytes = new Uint8Array(new Uint16Array(65536).map((_, bits) => bits).buffer);
    expect(firstDifference(decodeValues('F16', bytes, 65536), decodePlainly('F16', bytes, 65536))).toBe(-1);
  });
});
