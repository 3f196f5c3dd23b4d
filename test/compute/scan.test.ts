import { describe, expect, test } from 'vitest';
import { decodePlainly } from '../../src/core/formats/decode/plain.ts';
import { rowBytes } from '../../src/core/formats/dtypes.ts';
import { packValues, SEGMENT_VALUES, segmentEnergies, totalsOf } from '../../src/core/formats/scan-values.ts';
import { readWhole } from '../../src/core/model/weight.ts';
import { withAllCores } from '../../src/main/compute/threads.ts';
import { randomBytes, randomPacked, randomValues, randomWeight, WEIGHT_TYPES } from '../support/packed.ts';

const sumOf = (values: ArrayLike<number>, term: (value: number) => number) =>
  Array.from(values).reduce((sum, value) => sum + term(value), 0);
const energyOf = (values: ArrayLike<number>) => sumOf(values, (value) => value * value);

function expectPlainTotals(dtype: string, bytes: Uint8Array, count: number) {
  const finite = decodePlainly(dtype, bytes, count).filter(Number.isFinite);
  const totals = totalsOf(dtype, bytes, count);
  expect(totals.nonFinite).toBe(count - finite.length);
  // Adding zero makes -0 and 0 the same.
  expect(totals.min + 0).toBe(finite.reduce((a, b) => Math.min(a, b), Infinity) + 0);
  expect(totals.max + 0).toBe(finite.reduce((a, b) => Math.max(a, b), -Infinity) + 0);
  expect(Math.abs(totals.sum - sumOf(finite, Number))).toBeLessThanOrEqual(1e-6 * sumOf(finite, Math.abs));
  expect(Math.abs(totals.sumSquares - energyOf(finite))).toBeLessThanOrEqual(1e-6 * energyOf(finite));
}

describe('totalsOf', () => {
  test.each([...WEIGHT_TYPES, 'F64'])('matches the plain loop on sound and on arbitrary %s bytes', (dtype) => {
    for (const count of [0, 1, 17, 1024, 70_003]) {
      expectPlainTotals(dtype, randomPacked(dtype, count, 1), count);
      expectPlainTotals(dtype, randomBytes(rowBytes(dtype, count) + 1, 2).subarray(1), count);
    }
  });

  test.each([NaN, Infinity, -Infinity, 3e38, -1e-30, 0])('sees one %d anywhere, among zeros or other values', (odd) => {
    for (let at = 0; at < 35; at++) {
      for (const values of [new Float32Array(35), randomValues(35, at)]) {
        values[at] = odd;
        expectPlainTotals('F32', packValues(values).bytes, 35);
      }
    }
  });
});

function expectPlainEnergies(energies: Float64Array, found: Float32Array, expected: Float32Array, columns: number) {
  const plain: number[] = [];
  for (let start = 0; start < found.length; start += columns) {
    for (let first = start; first < start + columns; first += SEGMENT_VALUES) {
      const end = Math.min(first + SEGMENT_VALUES, start + columns);
      const errors = Array.from(found.subarray(first, end), (value, index) => value - expected[first + index]);
      plain.push(energyOf(found.subarray(first, end)), energyOf(expected.subarray(first, end)), energyOf(errors));
    }
  }
  expect(energies.length).toBe(plain.length);
  for (const [index, energy] of plain.entries()) {
    if (Number.isFinite(energy)) expect(Math.abs(energies[index] - energy)).toBeLessThanOrEqual(1e-6 * energy);
    else expect(energies[index]).toBe(energy);
  }
}

describe('segmentEnergies', () => {
  test.each([...WEIGHT_TYPES, 'F64'])('matches the plain loop for %s against BF16', async (dtype) => {
    for (const columns of [3, 256, 579]) {
      const weights = [randomWeight(dtype, 3, columns, 1), randomWeight('BF16', 3, columns, 2)];
      const [candidate, source] = await Promise.all(
        weights.map(async (weight) => ({ dtype: weight.packedType, bytes: await weight.readPacked(0, 3) })),
      );
      const [found, expected] = await Promise.all(weights.map(readWhole));
      expectPlainEnergies(segmentEnergies(candidate, source, 3, columns), found, expected, columns);
    }
  });

  test('measures every row when threads share them out', async () => {
    const [rows, columns] = [1001, 579];
    const [found, expected] = [1, 2].map((seed) => randomValues(rows * columns, seed));
    const measure = () => segmentEnergies(packValues(found), packValues(expected), rows, columns).slice();
    const alone = measure();
    expectPlainEnergies(alone, found, expected, columns);
    await withAllCores(async () => {
      // Enough for the helpers to start, and to join in.
      for (let turn = 0; turn < 300; turn++) {
        expect(Buffer.compare(Buffer.from(measure().buffer), Buffer.from(alone.buffer))).toBe(0);
      }
    }, 3);
  });

  test.each([0, 1e-30, 1e30, NaN, Infinity])('keeps its range on values of size %d', (size) => {
    const found = randomValues(600, 1).map((value) => value * size);
    for (const expected of [randomValues(600, 2), found.map((value) => 1.5 * value)]) {
      expectPlainEnergies(segmentEnergies(packValues(found), packValues(expected), 2, 300), found, expected, 300);
    }
  });
});
