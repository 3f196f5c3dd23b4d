import { describe, expect, test } from 'vitest';
import { f16ToF32, roundToF16 } from '../../src/core/compute/floats.ts';
import { ACTIVATIONS, type AttentionSpec, type Heads } from '../../src/core/model/graph/settings.ts';
import { allInF16 } from '../../src/core/reference/in-chunks.ts';
import { activate, activateFast } from '../../src/core/reference/operations/activation.ts';
import { attendFast } from '../../src/core/reference/operations/fast-attention.ts';
import { normalize, normalizeFast } from '../../src/core/reference/operations/norm.ts';
import { attend } from '../../src/core/reference/operations/plain-attention.ts';
import { add } from '../../src/core/reference/operations/sum.ts';
import { withAllCores } from '../../src/main/compute/threads.ts';
import { firstDifference, randomValues } from '../support/packed.ts';

const SOUND: AttentionSpec = {
  scale: 0.7,
  softcap: null,
  causal: true,
  lookahead: 0,
  window: null,
  kvMapping: 'grouped',
  firstKey: 0,
};

function randomInputs(queries: number, tokens: number, { numHeads, numKvHeads, headDim }: Heads) {
  const [k, v] = [2, 3].map((seed) => randomValues(tokens * numKvHeads * headDim + 1, seed).subarray(1));
  return { q: randomValues(queries * numHeads * headDim, 1).map((value) => 3 * value), k, v };
}

/** The indexes where the values differ, or only one of them is NaN. */
function disagreements(found: Float32Array, expected: Float32Array, tolerance: (value: number) => number) {
  expect(found.length).toBe(expected.length);
  const agrees = (value: number, index: number) =>
    Object.is(value, found[index]) || Math.abs(found[index] - value) <= tolerance(value);
  return [...expected].flatMap((value, index) => (agrees(value, index) ? [] : [index]));
}

describe('attendFast', () => {
  const variants: Partial<AttentionSpec>[] = [
    {},
    { window: 5 },
    { causal: false },
    { lookahead: 1 },
    { lookahead: -1 },
    { firstKey: 9 },
    { firstKey: 1000 },
    { softcap: 2 },
    { kvMapping: 'remainder' },
    { kvMapping: 'first' },
  ];

  test.each(variants)('matches the plain form with %o', (variant) => {
    for (const headDim of [4, 6, 24, 64]) {
      for (const queries of [1, 20, 37]) {
        const heads = { numHeads: 6, numKvHeads: 2, headDim };
        const inputs = { ...randomInputs(queries, 37, heads), firstDecoded: 30 };
        const spec = { ...SOUND, ...variant };
        expect(disagreements(attendFast(inputs, spec, heads), attend(inputs, spec, heads), () => 3e-6)).toEqual([]);
      }
    }
  });

  test.each<Partial<AttentionSpec>>([{}, { window: 270 }, { window: 3 }, { causal: false }, { firstKey: 300 }])(
    'matches it over several blocks of keys, with sinks and a disturbance, and %o',
    (variant) => {
      const heads = { numHeads: 2, numKvHeads: 1, headDim: 20 };
      const spec = { ...SOUND, ...variant };
      for (const queries of [1, 100]) {
        const extras = { sinks: Float32Array.of(4, -Infinity), disturb: { share: 0.01, seed: 5 } };
        const inputs = { ...randomInputs(queries, 590, heads), ...extras };
        expect(disagreements(attendFast(inputs, spec, heads), attend(inputs, spec, heads), () => 3e-6)).toEqual([]);
      }
    },
  );

  test('matches it over several batches of rows', () => {
    const heads = { numHeads: 8, numKvHeads: 8, headDim: 256 };
    const inputs = { ...randomInputs(300, 300, heads), disturb: { share: 0.01, seed: 5 } };
    const spec = { ...SOUND, scale: 0.06, window: 3 };
    expect(disagreements(attendFast(inputs, spec, heads), attend(inputs, spec, heads), () => 3e-6)).toEqual([]);
  });

  test('gives no weight to a whole block of scores that are minus infinity', () => {
    const heads = { numHeads: 1, numKvHeads: 1, headDim: 4 };
    const inputs = randomInputs(1, 300, heads);
    inputs.q.fill(1);
    inputs.k.fill(-Infinity, 0, 4 * 280);
    const output = attendFast(inputs, SOUND, heads);
    expect(output.every(Number.isFinite)).toBe(true);
    expect(disagreements(output, attend(inputs, SOUND, heads), () => 3e-6)).toEqual([]);
  });

  test('disturbs the same scores and probabilities as the plain form does', () => {
    const heads = { numHeads: 4, numKvHeads: 2, headDim: 16 };
    const exact = randomInputs(20, 37, heads);
    const inputs = { ...exact, disturb: { share: 0.01, seed: -7 } };
    const spec = { ...SOUND, window: 9 };
    const disturbed = attendFast(inputs, spec, heads);
    expect(disagreements(disturbed, attend(inputs, spec, heads), () => 3e-6)).toEqual([]);
    expect(disagreements(disturbed, attend(exact, spec, heads), () => 1e-4).length).toBeGreaterThan(1000);
  });

  test.each(['q', 'k', 'v'] as const)('spreads a NaN in %s as far as the plain form does', (name) => {
    const heads = { numHeads: 2, numKvHeads: 2, headDim: 8 };
    const inputs = randomInputs(12, 12, heads);
    inputs[name][5 * 16 + 3] = NaN;
    const spec = { ...SOUND, window: 3 };
    expect(disagreements(attendFast(inputs, spec, heads), attend(inputs, spec, heads), () => 3e-6)).toEqual([]);
  });

  test('gives the same bits where the sequence comes in pieces', () => {
    const heads = { numHeads: 1, numKvHeads: 1, headDim: 32 };
    const { q, k, v } = randomInputs(700, 700, heads);
    const spec = { ...SOUND, window: 301 };
    const whole = attendFast({ q, k, v }, spec, heads);
    for (let first = 0; first < 700; first += 47) {
      const [start, end] = [32 * first, 32 * (first + 47)];
      const piece = attendFast(
        { q: q.subarray(start, end), k: k.subarray(0, end), v: v.subarray(0, end) },
        spec,
        heads,
      );
      expect(firstDifference(piece, whole.subarray(start, end))).toBe(-1);
    }
  });

  test('gives the same bits for a lone query, and with helper threads', async () => {
    const heads = { numHeads: 4, numKvHeads: 2, headDim: 64 };
    const inputs = randomInputs(400, 400, heads);
    const expected = attendFast(inputs, SOUND, heads);
    expect(attendFast({ ...inputs, q: inputs.q.subarray(-256) }, SOUND, heads)).toEqual(expected.subarray(-256));
    await withAllCores(async () => {
      for (let repeat = 0; repeat < 50; repeat++) {
        expect(firstDifference(attendFast(inputs, SOUND, heads), expected)).toBe(-1);
      }
    }, 3);
  });
});

test.each(ACTIVATIONS)('activateFast matches the plain %s, also at the extremes', (activation) => {
  const extremes = [0, 1e-30, 87, 89, 200, 1e15, 3e38, Infinity, NaN].flatMap((value) => [value, -value]);
  const input = Float32Array.from([...extremes, ...randomValues(20_001, 1).map((value) => 12 * value)]);
  const tolerance = (value: number) => 4e-7 * Math.abs(value) + 1e-7;
  for (const multiplier of [null, randomValues(input.length, 2)]) {
    const expected = activate(input, activation, multiplier);
    expect(disagreements(activateFast(input, activation, multiplier), expected, tolerance)).toEqual([]);
  }
});

test('allInF16 rounds as the language does: at every F16, at every tie, and on both sides of it', () => {
  const ties = Array.from({ length: 0x7c00 }, (_, bits) => (f16ToF32(bits) + Math.min(f16ToF32(bits + 1), 65536)) / 2);
  const sizes = ties.flatMap((tie, bits) => [f16ToF32(bits), tie * (1 - 2 ** -23), tie, tie * (1 + 2 ** -23)]);
  const values = Float32Array.from([...sizes, 1e-42, 1e30, 3e38, Infinity, NaN].flatMap((size) => [size, -size]));
  expect(firstDifference(allInF16(values), values.map(roundToF16))).toBe(-1);
});

test.each([4, 6, 576])('normalizeFast matches the plain form at a width of %i, also at the extremes', (width) => {
  const input = randomValues(40 * width, 1).fill(0, 0, width);
  for (const [row, value] of [3e38, Infinity, NaN].entries()) input[(row + 1) * width + 2] = value;
  const weight = randomValues(width, 2);
  const norm = { kind: 'rms', epsilon: 1e-3, weightOffset: 1 } as const;
  const [found, expected] = [normalizeFast, normalize].map((run) => run(input, norm, weight, null));
  expect(disagreements(found, expected, (value) => 1.2e-7 * Math.abs(value))).toEqual([]);
});

test('add gives each sum, over several chunks', () => {
  const [input, addend] = [1, 2].map((seed) => randomValues(20_002, seed).subarray(1));
  const expected = input.map((value, index) => value + addend[index]);
  expect(firstDifference(add(input, addend), expected)).toBe(-1);
});
