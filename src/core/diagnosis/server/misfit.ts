// How far a server's answers are from some logits, and how far rounding alone would put them. All sizes are in nats.
import { rootMeanSquare } from '../../compute/arrays.ts';
import { NON_FINITE_ERROR } from '../result.ts';
import type { Row } from './passage.ts';

function mean(values: readonly number[]): number {
  return values.reduce((sum, value) => sum + value, 0) / values.length;
}

/** Rows differ in their noise by a factor, so this is steadier than the mean. */
export function typical(sizes: readonly number[]): number {
  return Math.exp(mean(sizes.map((size) => Math.log(Math.max(size, 1e-9)))));
}

/** What to add to these logits to bring them nearest to the row's log-probabilities. */
export function offsetOf({ logprobs }: Row, logits: Float32Array): number {
  return mean(logprobs.map((logprob, index) => logprob - logits[index]));
}

/**
 * For each of the row's `ids`, the server's value less the logit. A log-probability is a logit less an unknown constant,
 * so they are centred. Of a token that the server only ranked lower, what counts is how far the logits put it higher.
 */
export function residualsOfRow(row: Row, logits: Float32Array): number[] {
  const { logprobs } = row;
  if (logprobs.length === 0) return Array.from(logits, (logit) => Math.min(0, logits[0] - logit));
  const offset = offsetOf(row, logits);
  // The last may be the chosen token, listed although it is not among the likeliest.
  const cutOff = logprobs[logprobs.length - 2];
  const scale = 1 / Math.sqrt(logprobs.length - 1);
  return Array.from(logits, (logit, index) =>
    index < logprobs.length ? scale * (logprobs[index] - logit - offset) : scale * Math.min(0, cutOff - logit - offset),
  );
}

/** The RMS error of the log-probabilities. Without those: how far the chosen token is behind the likeliest. */
export function errorOfRow(row: Row, logits: Float32Array): number {
  const residuals = residualsOfRow(row, logits);
  const error = row.logprobs.length > 0 ? Math.hypot(...residuals) : Math.abs(Math.min(...residuals));
  return Number.isFinite(error) ? error : NON_FINITE_ERROR;
}

/** The RMS difference of two rows of logits, but for a constant. */
export function distanceOf(first: Float32Array, second: Float32Array): number {
  const differences = Array.from(first, (logit, index) => logit - second[index]);
  const centre = mean(differences);
  return Math.hypot(...differences.map((difference) => difference - centre)) / Math.sqrt(Math.max(1, first.length - 1));
}

/** Servers print about seven digits, and some fewer. */
const LEAST_NOISE = 5e-5;

/** The error that a simulated rounding gives the row. `rounding` is that of the log-probabilities themselves. */
export function noiseOf({ logprobs }: Row, exact: Float32Array, disturbed: Float32Array, rounding: number): number {
  // A margin is the difference of two logits.
  if (logprobs.length === 0) return Math.hypot(Math.SQRT2 * distanceOf(exact, disturbed), LEAST_NOISE);
  const distance = distanceOf(exact.subarray(0, logprobs.length), disturbed);
  return Math.hypot(distance, rounding * rootMeanSquare(logprobs), LEAST_NOISE);
}

export interface Sample {
  error: number;
  noise: number;
  /** How many log-probabilities it rests on. */
  values: number;
}

export interface Score {
  error: number;
  noise: number;
  tolerance: number;
  /** What a cause must bring the error under. It is tighter, since the nearest miss must not pass. */
  floor: number;
}

/**
 * How far the simulation may be from a runtime's real noise, and how many standard errors are allowed beside that.
 * `tail` widens that for a few rows: now and then one is ten times its noise.
 */
const TOLERANCE = { factor: 1.25, deviations: 4.5, tail: 1.2 };
const FLOOR = { factor: 1.12, deviations: 2.5, tail: 0 };
/** The standard deviation of the logarithm of a row's error over its noise, where the row has many values. */
const ROW_SPREAD = 0.4;

/** In multiples of a margin's noise. A near tie can fall either way, and our split of a text can spoil a row or two. */
const TEXT = { tolerance: 3, floor: 4, fewestWrong: 3, wrongShare: 0.02 };

export function isWrongChoice({ error, noise }: Sample): boolean {
  return error > TEXT.tolerance * noise;
}

/** How many of so many choices must be wrong for a text to be. */
export function fewestWrongChoices(choices: number): number {
  return Math.max(TEXT.fewestWrong, Math.ceil(TEXT.wrongShare * choices));
}

export function isWrongRow(sample: Sample): boolean {
  return sample.values > 0 ? !passes(scoreOf([sample])) : isWrongChoice(sample);
}

export function passes({ error, tolerance }: Score): boolean {
  return error <= tolerance;
}

export function severity({ error, tolerance }: Score): number {
  return error / tolerance;
}

/** Of one or more rows together. */
export function scoreOf(samples: readonly Sample[]): Score {
  const { scored = [], chosen = [] } = Object.groupBy(samples, ({ values }) => (values > 0 ? 'scored' : 'chosen'));
  const ofChoices = chosen.length > 0 ? scoreChoices(chosen) : null;
  if (scored.length === 0) return ofChoices as Score;
  const ofValues = scoreValues(scored);
  return ofChoices && !passes(ofChoices) && passes(ofValues) ? ofChoices : ofValues;
}

function scoreValues(samples: Sample[]): Score {
  const noise = typical(samples.map((sample) => sample.noise));
  const variance = mean(samples.map(({ values }) => ROW_SPREAD ** 2 + 1 / (values - 1) ** 1.5));
  const limit = ({ factor, deviations, tail }: typeof FLOOR): number =>
    noise * factor * Math.exp(deviations * Math.sqrt(variance / samples.length) + tail / samples.length);
  return { error: typical(samples.map(({ error }) => error)), noise, tolerance: limit(TOLERANCE), floor: limit(FLOOR) };
}

/** That of the third worst row, so that the score fails where three are wrong. The floor is missed where any is far out. */
function scoreChoices(samples: Sample[]): Score {
  const worstFirst = samples.toSorted((a, b) => b.error / b.noise - a.error / a.noise);
  const rank = fewestWrongChoices(samples.length);
  const { error, noise } = worstFirst[rank - 1] ?? { error: 0, noise: worstFirst[0].noise };
  const tolerance = TEXT.tolerance * noise;
  const isFarOut = worstFirst[0].error > TEXT.floor * worstFirst[0].noise;
  return { error, noise, tolerance, floor: isFarOut ? -1 : tolerance };
}

/** What softmax divides by, as a logarithm. */
export function logSumOf(logits: Float32Array): number {
  let peak = -Infinity;
  let sum = 0;
  for (let id = 0; id < logits.length; id++) peak = Math.max(peak, logits[id]);
  for (let id = 0; id < logits.length; id++) sum += Math.exp(logits[id] - peak);
  return peak + Math.log(sum);
}
