import { expect, test } from 'vitest';
import {
  bf16ToF32,
  F16_MAX,
  f16ToF32,
  f32ToBf16,
  f32ToF16,
  roundToBf16,
  roundToF16,
} from '../../src/core/compute/floats.ts';

test("reads and writes F16 by IEEE 754's table", () => {
  const table = { 0x0001: 2 ** -24, 0x0400: 2 ** -14, 0x3c00: 1, 0xc000: -2, 0x7bff: F16_MAX, 0xfc00: -Infinity };
  for (const [bits, value] of Object.entries(table)) expect([f16ToF32(+bits), f32ToF16(value)]).toEqual([value, +bits]);
});

test('rounds to the nearest F16, ties to even', () => {
  const values = [1 + 2 ** -11, 1 + 3 * 2 ** -11, 2 ** -25, 65519, 65520, NaN, -0];
  expect(values.map(roundToF16)).toEqual([1, 1 + 2 ** -9, 0, F16_MAX, Infinity, NaN, -0]);
});

test('rounds to the nearest BF16, ties to even', () => {
  const values = [1 + 2 ** -8, 1 + 3 * 2 ** -8, 1 + 2 ** -8 + 2 ** -20, -3.4e38, NaN, -0];
  expect(values.map(roundToBf16)).toEqual([1, 1 + 2 ** -6, 1 + 2 ** -7, -Infinity, NaN, -0]);
  expect([f32ToBf16(-2), bf16ToF32(0x3f80)]).toEqual([0xc000, 1]);
});
