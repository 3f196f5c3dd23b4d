import { expect, test } from 'vitest';
import { klDivergence } from '../../src/core/diagnosis/against-model/kl-divergence.ts';
import { randomValues } from '../support/packed.ts';

function plainDivergence(right: Float32Array, actual: Float32Array) {
  const [p, q] = [right, actual].map((logits) => {
    const odds = Array.from(logits, Math.exp);
    const total = odds.reduce((sum, value) => sum + value);
    return odds.map((value) => value / total);
  });
  return p.reduce((sum, share, token) => sum + (share && share * Math.log(share / q[token])), 0);
}

test.each([1, 3, 67, 16_384, 50_257])('the KL divergence of %i logits is that of its definition', (count) => {
  const right = randomValues(count + 1, 1)
    .map((value) => 12 * value)
    .subarray(1);
  for (const size of [0.01, 3]) {
    const actual = randomValues(count, 2).map((value, token) => right[token] + 5 + size * value);
    const wanted = plainDivergence(right, actual);
    expect(Math.abs(klDivergence(right, actual) - wanted)).toBeLessThan(2e-7 + 1e-6 * wanted);
  }
  expect(klDivergence(right, right)).toBe(0);
});

test('a token that both sides mask adds nothing, and one that only the candidate masks makes it infinite', () => {
  const [right, actual] = [Float32Array.of(0, Math.log(3), -Infinity), Float32Array.of(2, 2, -Infinity)];
  expect(klDivergence(right, actual)).toBeCloseTo(0.25 * Math.log(0.5) + 0.75 * Math.log(1.5), 6);
  expect(klDivergence(right, Float32Array.of(2, -Infinity, 0))).toBe(Infinity);
});
