import type { TokenRows } from '../../../reference/operation.ts';

/** How a tensor compares with a stage's output. Each is infinite where it cannot be measured. */
export interface Likeness {
  /** The distance over the size of the stage's values, in the nearest row after the first token's. */
  error: number;
  /** The same, in the mean over those rows. */
  meanError: number;
  /** The mean distance between the rows' directions, which a wrong scale leaves alone: 1.41 where they are unrelated. */
  angle: number;
  /** The first token attends only to itself and is not rotated, so most faults of attention and RoPE spare its row. */
  firstError: number;
}

/** Values name a step only if they are this close to it, as BF16 rounding leaves them, and far from all others. */
export const CLOSE = 0.03;
export const MARGIN = 3;
/** Under the noise of 4-bit weights, a stage that is computed from its true input is still this far off. */
export const NOISY = 0.2;
/** Directions this near have a cosine of over 0.5. */
export const RELATED = 1;

export const UNLIKE: Likeness = { error: Infinity, meanError: Infinity, angle: Infinity, firstError: Infinity };

/** `output` holds a row for each of `tokens`. */
export function likeness({ firstToken, width, values }: TokenRows, output: Float32Array, tokens: number[]): Likeness {
  if (output.length !== width * tokens.length) return UNLIKE;
  const rows = tokens.flatMap((token, index) => {
    const found =
      token < firstToken ? [] : values.subarray((token - firstToken) * width, (token - firstToken + 1) * width);
    return found.length > 0
      ? [{ token, ...compareRows(found, output.subarray(index * width, (index + 1) * width)) }]
      : [];
  });
  const later = rows.length > 1 ? rows.filter(({ token }) => token > 0) : rows;
  if (later.length === 0) return UNLIKE;
  return {
    error: Math.min(...later.map(({ error }) => error)),
    meanError: later.reduce((sum, { error }) => sum + error, 0) / later.length,
    angle: later.reduce((sum, { angle }) => sum + angle, 0) / later.length,
    firstError: rows[0].token === 0 ? rows[0].error : Infinity,
  };
}

export function compareRows(found: ArrayLike<number>, expected: ArrayLike<number>): { error: number; angle: number } {
  let distance = 0;
  let product = 0;
  let foundSize = 0;
  let expectedSize = 0;
  for (let index = 0; index < expected.length; index++) {
    distance += (found[index] - expected[index]) ** 2;
    product += found[index] * expected[index];
    foundSize += found[index] ** 2;
    expectedSize += expected[index] ** 2;
  }
  const error = Math.sqrt(distance / expectedSize);
  const angle = Math.sqrt(Math.max(0, 2 - (2 * product) / Math.sqrt(foundSize * expectedSize)));
  return { error: Number.isNaN(error) ? Infinity : error, angle: Number.isNaN(angle) ? Infinity : angle };
}
