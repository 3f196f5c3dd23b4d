import { rootMeanSquare } from '../../compute/arrays.ts';
import type { Operation } from '../../model/graph/settings.ts';
import type { Reference } from '../../reference/reference.ts';
import type { DenseRecording, Precision, Recording } from '../../trace/trace.ts';
import { NON_FINITE_ERROR } from '../result.ts';
import { driftRatio, leaningOf, measureDrift, type Drift, type Leaning } from './drift.ts';
import { expertPartsOf, measureExpertDrift, type ExpertPart } from './expert-drift.ts';
import { measureExpertScatter } from './expert-scatter.ts';
import { faultBound, VERIFIED_FAULT } from './fault-bound.ts';
import { buildYardstick, residualsOf, type Residual, type Yardstick } from './measure.ts';
import { coarser, roundingErrorOf } from './noise.ts';
import type { Purpose, Replay } from './replay.ts';
import { settleRouting } from './settle-routing.ts';

export interface StageJudgement {
  passes: boolean;
  /** Relative. Of the whole tensor, or of its worst row where that is nearer its allowance. */
  error: number;
  allowance: number;
  /** The RMS over rows of error / noise: about 1 or less for a correct stage. What a fit minimizes. */
  misfit: number;
  /** The first wrong token, else the worst. */
  token: number | null;
  /** The tokens whose rows are past their own allowance. */
  wrongTokens: number[];
  /** Where it passes: the largest relative fault that could be in it. */
  bound: number;
  /** Set where a scale or an offset alone raises the alarm. `error` and `allowance` are then its own. */
  drift?: Drift;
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
/** A module of Transformers is usually a whole branch. */
const STAGES_IN: Partial<Record<Operation, number>> = { copy: 0, module: CHAINED_STAGES + 1 };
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

function judge(residuals: Residual[], chained: boolean): Omit<StageJudgement, 'bound'> {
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

/** In roundings of its precision, how far a correct runtime may be off in one direction: a constant is rounded once. */
const DRIFT_ROUNDINGS = 6;
/** Under this, a scale is judged with the noise. Approximate square roots and exponentials may lean that far. */
const LEAST_DRIFT = 0.002;
/** Under a tolerance this small, one expert's fault shows in its rows without more ado. */
const PLAIN_EXPERT_FAULT = 1e-4;

function driftFloor(precision: Precision): number {
  return Math.max(LEAST_DRIFT, DRIFT_ROUNDINGS * roundingErrorOf(precision));
}

/** What a drift adds to the squared misfit, so that a fit must remove it: as much at its allowance as the noise has. */
export function driftLoss(drift: Drift | null): number {
  return (2 * LIMITS.manyRows * Math.max(0, driftRatio(drift) - 0.5)) ** 2;
}

function withDrift(judgement: StageJudgement, drift: Drift | null, recording: Recording): StageJudgement {
  if (!judgement.passes || !drift || driftRatio(drift) <= 1) return judgement;
  return {
    ...judgement,
    drift,
    passes: false,
    error: Math.abs(drift.size),
    allowance: drift.allowance,
    misfit: Math.sqrt(judgement.misfit ** 2 + driftLoss(drift)),
    token: drift.of?.token ?? recording.rows[0],
  };
}

/** A wrong scale is a scatter too, and is called one only where it leaves this many times as much. */
const PLAINLY_LESS = 1.3;

interface DriftYardstick {
  leaning: Leaning;
  floor: number;
  expertParts: ExpertPart[];
}

/** Of the whole tensor or of one expert: the alarm that leaves the least error, or else the nearest to one. */
export function worstDrift(
  recording: Recording,
  expected: DenseRecording,
  yardstick: Yardstick,
  driftYardstick: DriftYardstick,
): Drift | null {
  const whole = measureDrift(recording, expected, yardstick, driftYardstick);
  const { expertParts } = driftYardstick;
  if (recording.kind !== 'dense' || expertParts.length === 0) return whole;
  const drifts = [whole, measureExpertDrift(recording, expected, yardstick, expertParts)].filter((drift) => !!drift);
  const scatter = measureExpertScatter(recording, expected, yardstick, expertParts);
  const [alarm] = drifts.filter((drift) => driftRatio(drift) > 1).sort((a, b) => a.scatter - b.scatter);
  if (alarm && !(scatter && alarm.scatter > PLAINLY_LESS * scatter.scatter)) return alarm;
  return scatter ?? drifts.sort((a, b) => driftRatio(b) - driftRatio(a))[0] ?? null;
}

export interface StageVerdict extends StageJudgement {
  expected: DenseRecording;
  yardstick: Yardstick;
  driftYardstick: DriftYardstick;
  /** How far the noise or the drift, whichever is further, has gone towards its allowance. */
  ratio: number;
  /** The least of the rows' errors, in units of their noise. */
  leastMisfit: number;
  /** About how many independent values the misfit rests on. */
  independentValues: number;
}

/** Replays the stage `name` of `model`, and judges the candidate's recording of it. */
export async function judgeStage(
  replay: Replay,
  model: Reference,
  name: string,
  recording: Recording,
  purpose: Purpose,
): Promise<StageVerdict> {
  await settleRouting({ replay, model, name, recording, purpose }, true);
  const verdict = await judgeReplay(replay, model, name, recording, purpose);
  if (verdict.passes) {
    // Where rounding alone moves a module this far, only a correct run with the same rounding can rule a fault out.
    const rounded = verdict.bound < VERIFIED_FAULT ? null : await replay.inOwnPrecision(model, name);
    const bound = rounded ? faultBound(recording, rounded, verdict.allowance) : Infinity;
    return bound < verdict.bound ? { ...verdict, bound } : verdict;
  }
  const unrounded = replay.withoutRounding(model, name, purpose);
  if (!unrounded) return verdict;
  // Some kernels round their input in another way. Replaying the wrong rounding adds to the error, with a fault or without.
  const other = await judgeReplay(unrounded, model, name, recording, purpose);
  return other.bound < verdict.bound ? other : verdict;
}

async function judgeReplay(
  replay: Replay,
  model: Reference,
  name: string,
  recording: Recording,
  purpose: Purpose,
): Promise<StageVerdict> {
  const expected = await replay.expected(model, name, purpose);
  const chained =
    replay.span(model, name).reduce((sum, { operation }) => sum + (STAGES_IN[operation] ?? 1), 0) > CHAINED_STAGES;
  const valuesPerRow = chained ? CHAINED_DIRECTIONS : INDEPENDENT_PER_ROW;
  const { activations } = model.precision;
  const floor = driftFloor(coarser(replay.noise.precision, activations));
  const draws: Float32Array[] = [];
  async function judgeWith(drawCount: number): Promise<StageVerdict> {
    while (draws.length < drawCount) draws.push(await replay.disturbed(model, name, purpose, draws.length));
    const yardstick = buildYardstick(recording, expected, draws);
    const residuals = residualsOf(recording, expected, yardstick, activations === 'f16');
    const plain = judge(residuals, chained);
    const bound = faultBound(recording, expected, plain.allowance);
    const mayDrift = plain.passes && bound > floor;
    const leaning = mayDrift ? leaningOf(recording, expected, yardstick, draws) : { scale: 1, offset: 1 };
    const mayHideExpert = plain.passes && plain.allowance > PLAIN_EXPERT_FAULT && recording.kind === 'dense';
    const expertParts = mayHideExpert
      ? await expertPartsOf({ replay, model, name, purpose }, { recording, expected, yardstick, draws })
      : [];
    const driftYardstick = { leaning, floor, expertParts };
    const mayLean = mayDrift || expertParts.length > 0;
    const drift = mayLean ? worstDrift(recording, expected, yardstick, driftYardstick) : null;
    return {
      ...withDrift({ ...plain, bound }, drift, recording),
      expected,
      yardstick,
      driftYardstick,
      ratio: Math.max(plain.error / plain.allowance || 0, driftRatio(drift)),
      ...spreadOf(residuals, valuesPerRow),
    };
  }

  const first = await judgeWith(chained ? CHAINED_DRAWS : 1);
  return first.ratio > CLOSE_CALL.from && first.ratio < CLOSE_CALL.to ? judgeWith(CLOSE_CALL.draws) : first;
}

function spreadOf(
  residuals: Residual[],
  valuesPerRow: number,
): Pick<StageVerdict, 'leastMisfit' | 'independentValues'> {
  return {
    leastMisfit: residuals.reduce((least, residual) => Math.min(least, excess(residual)), Infinity),
    independentValues: residuals.reduce((sum, { count }) => sum + Math.min(count, valuesPerRow), 0),
  };
}

/**
 * The verdict under a noise of `share` of each row, which the real noise is no less than. Null unless the recording
 * passes with room to spare, and is too near for a scale, an offset or one expert's fault to be in it.
 */
export function judgeAgainstFloor(
  recording: DenseRecording,
  expected: DenseRecording,
  { share, precision, hasExperts }: { share: number; precision: Precision; hasExperts: boolean },
): StageVerdict | null {
  const yardstick: Yardstick = { byToken: new Map(), byDimension: null, ofSum: 0 };
  const residuals = residualsOf(recording, expected, yardstick, false).map((row) => ({
    ...row,
    noise: share * row.size,
  }));
  const plain = judge(residuals, false);
  const ratio = plain.error / plain.allowance || 0;
  if (!plain.passes || ratio > CLOSE_CALL.from || (hasExperts && plain.allowance > PLAIN_EXPERT_FAULT)) return null;
  const bound = faultBound(recording, expected, plain.allowance);
  const floor = driftFloor(precision);
  if (bound > floor) return null;
  for (const { token, noise } of residuals) yardstick.byToken.set(token as number, noise);
  const driftYardstick = { leaning: { scale: 1, offset: 1 }, floor, expertParts: [] };
  return { ...plain, bound, expected, yardstick, driftYardstick, ratio, ...spreadOf(residuals, INDEPENDENT_PER_ROW) };
}
