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

const ALL_BITS = Array.from({ length: 65536 }, (_, bits) => bits);

test("reads every F16 as the platform's own does, and writes it back", () => {
  const platform = new Float16Array(Uint16Array.from(ALL_BITS).buffer);
  expect(ALL_BITS.map(f16ToF32)).toEqual([...platform]);
  expect(ALL_BITS.filter((bits) => !Number.isNaN(platform[bits]) && f32ToF16(platform[bits]) !== bits)).toEqual([]);
});

test('rounds to F16 as the platform does, on and beside every tie', () => {
  const ties = ALL_BITS.map((bits) => (f16ToF32(bits) + f16ToF32(bits + 1)) / 2);
  const values = [...ties, 65520, 1e9].flatMap((tie) =>
    [1, 1 - 2 ** -22, 1 + 2 ** -22].map((by) => Math.fround(tie * by)),
  );
  expect(values.filter((value) => !Object.is(roundToF16(value), Math.f16round(value)))).toEqual([]);
  expect(roundToF16(65519)).toBe(F16_MAX);
});

test('rounds to the nearest BF16, ties to even', () => {
  const values = [1 + 2 ** -8, 1 + 3 * 2 ** -8, 1 + 2 ** -8 + 2 ** -20, -3.4e38, NaN, -0];
  expect(values.map(roundToBf16)).toEqual([1, 1 + 2 ** -6, 1 + 2 ** -7, -Infinity, NaN, -0]);
  expect([f32ToBf16(-2), bf16ToF32(0x3f80)]).toEqual([0xc000, 1]);
});
