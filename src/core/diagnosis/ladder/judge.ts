import type { Model } from '../../model/model.ts';
import type { DenseRecording, Recording } from '../../trace/trace.ts';
import { rootMeanSquare } from '../arrays.ts';
import { NON_FINITE_ERROR } from '../result.ts';
import { buildYardstick, residualsOf, type Residual, type Yardstick } from './measure.ts';
import type { Purpose, Replay } from './replay.ts';

export interface Judgement {
  passes: boolean;
  /** Relative. Of the whole tensor, or of its worst row where that is nearer its allowance. */
  error: number;
  allowance: number;
  /** The RMS over rows of error / noise: about 1 or less for a sound stage. What a fit minimizes. */
  misfit: number;
  /** The first wrong token, else the worst. */
  token: number | null;
  /** The tokens whose rows are past their own allowance. */
  wrongTokens: number[];
}

/**
 * Allowances, in multiples of the simulated noise. A mean over many rows is steady, so it is held tight. One row, or a
 * few values of it, can be several times the typical size by chance.
 */
const LIMITS = { manyRows: 1.8, oneRow: 4.5, oneValue: 7 };
/** Noise that has passed through whole layers is amplified along a few directions, and so varies more. */
const CHAINED_FACTOR = 1.5;
/** A span of more stages than one branch of a layer has counts as chained. */
const CHAINED_STAGES = 8;
const CHAINED_DRAWS = 2;
const CHAINED_DIRECTIONS = 4;
const INDEPENDENT_PER_ROW = 32;

/**
 * Where a few large values rule a stage, so do their few roundings, and one draw may have them cancel. So an error
 * between these multiples of its allowance is judged again, against the largest of more draws.
 */
const CLOSE_CALL = { from: 0.7, to: 4, draws: 8 };

function excess({ error, noise }: Residual): number {
  return error === 0 ? 0 : error / noise;
}

export function misfitOf(residuals: Residual[]): number {
  return Math.min(rootMeanSquare(residuals.map(excess)), NON_FINITE_ERROR);
}

function judge(residuals: Residual[], chained: boolean): Judgement {
  const slack = chained ? CHAINED_FACTOR : 1;
  const rowLimit = ({ count }: Residual): number =>
    slack * (LIMITS.oneRow + (LIMITS.oneValue - LIMITS.oneRow) / Math.sqrt(count));
  const worst = residuals.reduce((a, b) => (excess(b) / rowLimit(b) > excess(a) / rowLimit(a) ? b : a));
  const rowRatio = excess(worst) / rowLimit(worst);

  const misfit = misfitOf(residuals);
  const meanRowLimit = rootMeanSquare(residuals.map(rowLimit));
  const wholeLimit = slack * LIMITS.manyRows + (meanRowLimit - slack * LIMITS.manyRows) / Math.sqrt(residuals.length);
  const wholeRatio = misfit / wholeLimit;

  const judged = rowRatio > wholeRatio ? [worst] : residuals;
  const relative = (amount: number, size: number): number => (amount === 0 ? 0 : amount / size);
  const error = Math.min(rootMeanSquare(judged.map((row) => relative(row.error, row.size))), NON_FINITE_ERROR);
  const ratio = Math.max(rowRatio, wholeRatio);
  const plainAllowance = wholeLimit * rootMeanSquare(judged.map((row) => (row.size > 0 ? row.noise / row.size : 0)));
  const isMeasurable = error > 0 && error < NON_FINITE_ERROR && ratio < NON_FINITE_ERROR;

  const tokensPast = (limit: (row: Residual) => number): number[] =>
    residuals.flatMap((row) => (row.token !== null && excess(row) > limit(row) ? [row.token] : []));
  const wrongTokens = tokensPast(rowLimit);
  const firstWrong = ratio > 1 ? (wrongTokens[0] ?? tokensPast(() => wholeLimit)[0]) : undefined;
  return {
    passes: ratio <= 1,
    error,
    allowance: isMeasurable ? error / ratio : plainAllowance,
    misfit,
    token: firstWrong ?? worst.token,
    wrongTokens,
  };
}

export interface Verdict extends Judgement {
  expected: DenseRecording;
  yardstick: Yardstick;
  /** About how many independent values the misfit rests on. */
  independentValues: number;
}

/** Replays the stage `name` of `model`, and judges the candidate's recording of it. */
export async function judgeStage(
  replay: Replay,
  model: Model,
  name: string,
  recording: Recording,
  purpose: Purpose,
): Promise<Verdict> {
  const expected = await replay.expected(model, name, purpose);
  const chained = replay.span(model, name).filter((stage) => stage.kind !== 'copy').length > CHAINED_STAGES;
  const valuesPerRow = chained ? CHAINED_DIRECTIONS : INDEPENDENT_PER_ROW;
  const draws: Float32Array[] = [];
  async function judgeWith(drawCount: number): Promise<Verdict> {
    while (draws.length < drawCount) draws.push(await replay.disturbed(model, name, purpose, draws.length));
    const yardstick = buildYardstick(recording, expected, draws);
    const residuals = residualsOf(recording, expected, yardstick, model.spec.precision.activations === 'f16');
    const independentValues = residuals.reduce((sum, { count }) => sum + Math.min(count, valuesPerRow), 0);
    return { ...judge(residuals, chained), expected, yardstick, independentValues };
  }

  const first = await judgeWith(chained ? CHAINED_DRAWS : 1);
  const ratio = first.error / first.allowance;
  return ratio > CLOSE_CALL.from && ratio < CLOSE_CALL.to ? judgeWith(CLOSE_CALL.draws) : first;
}
