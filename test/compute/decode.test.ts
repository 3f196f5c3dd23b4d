import { describe, expect, test } from 'vitest';
import { decodePlainly } from '../../src/core/formats/decode/plain.ts';
import {
  canDecode,
  decodeValues,
  ggmlTypeName,
  isQuantized,
  rowBytes,
  storageNoise,
  storageType,
} from '../../src/core/formats/dtypes.ts';
import { fixture } from '../support/fixtures.ts';
import { firstDifference, QUANTIZED_TYPES, randomBytes, WEIGHT_TYPES } from '../support/packed.ts';
import { expectSampleToAgree } from '../support/quantized-samples.ts';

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

test.each(['F16', 'BF16', ...QUANTIZED_TYPES])("llama-quantize's %s decodes as the gguf package says", (dtype) =>
  expectSampleToAgree(fixture('quantized-samples.safetensors'), dtype, 0.1),
);

test.each([
  ['F64', Float64Array.of(0.5, -1e300), [0.5, -Infinity]],
  ['I64', BigInt64Array.of(-3n, 2n ** 40n), [-3, 2 ** 40]],
  ['U32', Uint32Array.of(2 ** 31), [2 ** 31]],
  ['I16', Int16Array.of(-2), [-2]],
  ['I8', Int8Array.of(-128), [-128]],
  ['BOOL', Uint8Array.of(1, 0), [1, 0]],
  ['F8_E4M3', Uint8Array.of(0x7e, 0x01, 0xb8, 0x7f), [448, 2 ** -9, -1, NaN]],
  ['F8_E5M2', Uint8Array.of(0x7b, 0x01, 0xfc), [57344, 2 ** -16, -Infinity]],
])('decodes %s', (dtype, stored, expected) => {
  expect([...decodeValues(dtype, new Uint8Array(stored.buffer), expected.length)]).toEqual(expected);
});

test.each('IQ1_S IQ1_M IQ2_XXS IQ2_XS IQ2_S IQ3_XXS IQ3_S TQ1_0 TQ2_0 Q1_0 Q2_0 NVFP4 Q8_K'.split(' '))(
  "ggml's %s decodes as its maker says",
  (dtype) => expectSampleToAgree(fixture('packed', 'ggml-samples.safetensors'), dtype, 0.1),
);

test('decodes every type that ggml has', () => {
  const names = Array.from({ length: 44 }, (_, id) => ggmlTypeName(id) ?? []).flat();
  expect(names).toHaveLength(36);
  expect(names.filter((dtype) => !canDecode(dtype))).toEqual([]);
});

test('sizes a type that it cannot decode, and refuses its values by name', () => {
  expect([rowBytes('F6_E2M3', 5), isQuantized('F6_E2M3'), canDecode('F6_E2M3')]).toEqual([6, false, false]);
  expect(() => decodeValues('F6_E2M3', new Uint8Array(3), 4)).toThrow(/F6_E2M3/);
  expect(() => storageNoise('F6_E2M3')).toThrow(/F6_E2M3/);
  expect(storageType('constructor')).toBeUndefined();
});

test('refuses too few bytes', () => {
  expect(() => decodeValues('Q4_K', new Uint8Array(143), 1)).toThrow(expect.objectContaining({ code: 'truncated' }));
});
