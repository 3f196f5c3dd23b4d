import { hasHeads, type Step } from '../../trace/boundaries.ts';
import { rowOfToken } from '../../trace/rows.ts';
import type { DenseRecording, Precision, Recording } from '../../trace/trace.ts';
import { formatSetting, numbered } from '../../wording.ts';
import { relativeError } from '../labels.ts';
import { NON_FINITE_ERROR } from '../result.ts';
import type { Drift } from './drift.ts';
import { describeTokenEdges, describeWrongRun } from './edges.ts';
import type { StageJudgement } from './judge.ts';
import { roundingErrorOf } from './noise.ts';
import { holdsNonFinite } from './non-finite.ts';

interface PatternContext {
  step: Step;
  /** Null where it is not known. */
  headDim: number | null;
  promptTokens: number;
  precision: Precision;
}

type WrongValues = Pick<StageJudgement, 'error' | 'wrongTokens' | 'drift'> & { expected: DenseRecording };

/** Sums over the values of the wrong rows. */
interface Tally {
  count: number;
  nonFinite: number;
  zeros: number;
  error: number;
  errorSquares: number;
  errorTimesWanted: number;
  wantedSquares: number;
  errorSquaresByDim: Float64Array;
}

/** A pattern is named where it accounts for this much of the squared error. */
const MOST = 0.95;
/** Under this cosine with the right values, nothing of them is left. */
const UNRELATED = 0.1;

/** What is particular about an error, in sentences: which tokens, heads and dimensions; a scale, an offset, zeros. */
export function describePattern(recording: Recording, judged: WrongValues, context: PatternContext): string[] {
  if (judged.drift) return [describeDrift(judged.drift)];
  const tokens = judged.wrongTokens.length > 0 ? judged.wrongTokens : recording.rows;
  const tally = tallyErrors(recording, judged.expected, tokens);
  if (judged.error >= NON_FINITE_ERROR && tally.nonFinite === 0 && holdsNonFinite(context.step, recording)) {
    return ['It holds NaN or infinity, though not among the few values that were compared.'];
  }
  return [
    describeTokens(recording, judged.wrongTokens, context.promptTokens),
    ...describeTokenEdges(recording.rows, judged.wrongTokens, context.promptTokens),
    ...describeValues(tally),
    ...(recording.kind === 'dense' ? describeDimensions(tally, context) : ['Only a few of its values were recorded.']),
    ...describeSize(judged.error, context.precision),
  ];
}

function describeDrift({ kind, size, of }: Drift): string {
  const subject = of ? `The outputs of expert ${of.expert}` : 'The values';
  if (kind === 'scatter') {
    return `${subject} are off by about ${relativeError(size)}, in no one direction. Tokens that did not choose it are right.`;
  }
  const what =
    kind === 'scale'
      ? `${subject} are about ${formatSetting(Number((1 + size).toPrecision(3)))} times what they should be`
      : `The values are offset by about ${relativeError(Math.abs(size))} of their size, ${size < 0 ? 'down' : 'up'}wards`;
  return `${what}. The rest of the error is no more than rounding gives, and rounding has no direction.`;
}

function describeTokens({ rows }: Recording, wrong: number[], promptTokens: number): string {
  if (wrong.length === 0) return 'No one token stands out: the error is spread over the tensor.';
  if (wrong.length === rows.length) return 'Every recorded token is wrong.';
  if (wrong[0] >= promptTokens) return `Prefill is right; decode steps are wrong (${numbered('token', wrong)}).`;
  const decodeIsRight = rows.some((token) => token >= promptTokens) && wrong.every((token) => token < promptTokens);
  return `Wrong in ${numbered('token', wrong)} of ${rows.length} recorded${decodeIsRight ? '; decode steps are right' : ''}.`;
}

function tallyErrors(recording: Recording, expected: DenseRecording, tokens: number[]): Tally {
  const tally: Tally = {
    count: 0,
    nonFinite: 0,
    zeros: 0,
    error: 0,
    errorSquares: 0,
    errorTimesWanted: 0,
    wantedSquares: 0,
    errorSquaresByDim: new Float64Array(expected.width),
  };
  const note = (actual: number, wanted: number, dim: number): void => {
    const error = actual - wanted;
    tally.count++;
    if (!Number.isFinite(error)) {
      tally.nonFinite++;
      return;
    }
    if (actual === 0 && wanted !== 0) tally.zeros++;
    tally.error += error;
    tally.errorSquares += error * error;
    tally.errorTimesWanted += error * wanted;
    tally.wantedSquares += wanted * wanted;
    tally.errorSquaresByDim[dim] += error * error;
  };
  for (const token of tokens) {
    const wanted = rowOfToken(expected, token) as Float32Array;
    if (recording.kind === 'dense') {
      rowOfToken(recording, token)
        ?.subarray(0, wanted.length)
        .forEach((actual, dim) => note(actual, wanted[dim], dim));
    } else {
      for (const sample of recording.samples) {
        if (sample.token === token) note(sample.value, wanted[sample.dim], sample.dim);
      }
    }
  }
  return tally;
}

function describeValues(tally: Tally): string[] {
  const { count, nonFinite, zeros, error, errorSquares, errorTimesWanted, wantedSquares } = tally;
  if (nonFinite > 0) {
    return [`${formatSetting(nonFinite)} of ${formatSetting(count)} values there are NaN or infinite.`];
  }
  if (zeros > 0.01 * count) {
    return [`${formatSetting(zeros)} of ${formatSetting(count)} values there are zero and should not be.`];
  }
  if (errorTimesWanted ** 2 / wantedSquares > MOST * errorSquares) {
    return [`The values are about ${formatSetting(1 + errorTimesWanted / wantedSquares)} times what they should be.`];
  }
  if (error ** 2 / count > MOST * errorSquares) {
    return [`The values are offset by about ${formatSetting(error / count)}.`];
  }
  const actualSquares = wantedSquares + 2 * errorTimesWanted + errorSquares;
  const cosine = (wantedSquares + errorTimesWanted) / Math.sqrt(actualSquares * wantedSquares);
  const size = formatSetting(Number(Math.sqrt(actualSquares / wantedSquares).toPrecision(2)));
  return Math.abs(cosine) < UNRELATED
    ? [`The values are unrelated to the right ones, at ${size} times their size.`]
    : [];
}

/** The fewest parts that hold nearly all of the total, in ascending order. Null where that takes over half of them. */
function holdersOf(shares: ArrayLike<number>, total: number): number[] | null {
  const holders: number[] = [];
  let held = 0;
  for (const index of Array.from(shares, (_, at) => at).sort((a, b) => shares[b] - shares[a])) {
    if (held >= 0.999 * total) break;
    holders.push(index);
    held += shares[index];
  }
  return holders.length > 0 && holders.length <= shares.length / 2 ? holders.sort((a, b) => a - b) : null;
}

function describeDimensions({ errorSquaresByDim: byDim, errorSquares }: Tally, context: PatternContext): string[] {
  if (errorSquares === 0) return [];
  const { headDim, step } = context;
  const run = describeWrongRun(byDim, hasHeads(step) ? headDim : null);
  if (run) return [run];
  if (headDim !== null && hasHeads(step)) {
    const byHead = new Float64Array(byDim.length / headDim);
    const byDimOfHead = new Float64Array(headDim);
    byDim.forEach((squares, dim) => {
      byHead[Math.floor(dim / headDim)] += squares;
      byDimOfHead[dim % headDim] += squares;
    });
    const [heads, dims] = [holdersOf(byHead, errorSquares), holdersOf(byDimOfHead, errorSquares)];
    if (!heads && !dims) return [];
    const where = dims ? numbered('dimension', dims) : 'all dimensions';
    return [`The error lies in ${where} of ${heads ? numbered('head', heads) : 'most heads'}.`];
  }
  const dims = holdersOf(byDim, errorSquares);
  return dims ? [`The error lies in ${numbered('dimension', dims)}.`] : [];
}

/** Rounding through a stage comes to a few roundings' worth. */
function describeSize(error: number, precision: Precision): string[] {
  const like = (['f16', 'bf16'] as const).find(
    (type) =>
      roundingErrorOf(type) > roundingErrorOf(precision) &&
      error > roundingErrorOf(type) / 3 &&
      error < roundingErrorOf(type) * 4,
  );
  if (!like) return [];
  const size = `Its size, ${relativeError(error)}, is that of ${like} rounding.`;
  return [`${size} If the runtime computes in ${like} or TF32 rather than ${precision}, say so with --precision.`];
}
