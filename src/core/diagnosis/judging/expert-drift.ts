// One expert of many is a small part of a few rows, so its fault can be far below the noise. But rounding has no
// direction, and a wrong factor lies along that expert's own output.
import { dot, rootMeanSquare } from '../../compute/arrays.ts';
import { isQuantized } from '../../formats/dtypes.ts';
import type { Reference } from '../../reference/reference.ts';
import type { Stage } from '../../reference/stages.ts';
import { indexOfToken, rowOf, rowOfToken } from '../../trace/rows.ts';
import type { DenseRecording } from '../../trace/trace.ts';
import { driftRatio, LEAST_SCATTER, MOST_INDEPENDENT_ROWS, type Drift } from './drift.ts';
import { onlyMixture, outputsOf, usesBy } from './expert-outputs.ts';
import type { Yardstick } from './measure.ts';
import type { Purpose, Replay } from './replay.ts';
import { MARGIN_IN_NOISES } from './routing.ts';

/** What one expert adds to one token's row of a recording. */
export interface ExpertPart {
  token: number;
  expert: number;
  values: Float32Array;
  /** How far noise moves the factor that fits this part: a standard deviation. */
  deviation: number;
}

interface RecordedAndReplayed {
  recording: DenseRecording;
  expected: DenseRecording;
  yardstick: Yardstick;
  /** The expected values with simulated rounding. */
  draws: Float32Array[];
}

/** In standard deviations. */
const LIMIT = 5;
/** A smaller fault raises no alarm. Where a few neurons rule an expert, their rounding lies along its output. */
export const LEAST_EXPERT_FAULT = 0.04;
/** An expert with less than this of its part in a row may have lost a tie there, which moves the others' parts too. */
const ABSENT = 0.5;
const MOST_ROWS = 256;

/** Empty unless the stage `name` is a sum that holds one mixture of experts, whose very weights are replayed. */
export async function expertPartsOf(
  { replay, model, name, purpose }: { replay: Replay; model: Reference; name: string; purpose: Purpose },
  { recording, expected, yardstick, draws }: RecordedAndReplayed,
): Promise<ExpertPart[]> {
  const mixture = await onlyMixture(replay, { model, name, purpose });
  if (!mixture || !hasKnownWeights(replay, mixture.stage)) return [];
  const stages = new Map(replay.span(model, name).map((stage) => [stage.name, stage]));
  const factor = factorOf(mixture.stage.name, name, stages);
  if (factor === 0) return [];
  const [, router] = mixture.stage.inputs;
  const margins = stages.has(router) ? replay.margins.get(router) : undefined;

  const uses = recording.rows.slice(-MOST_ROWS).flatMap((token) => usesBy(mixture, token));
  const outputs = await outputsOf(
    mixture,
    uses.map((use) => ({ ...use, share: factor * use.share })),
  );
  const { width } = expected;
  const parts = uses.map(({ token, expert }, index) => {
    const values = outputs[index];
    const squares = dot(values, values);
    const error = errorOf(recording, expected, token);
    const along = dot(error, values);
    const scatter = Math.sqrt(Math.max(0, dot(error, error) - along ** 2 / squares) / width);
    const simulated = yardstick.byToken.get(token) as number;
    const noise = Math.max(scatter, LEAST_SCATTER * simulated);
    const ofShare = (margins?.[token] ?? 0) / MARGIN_IN_NOISES;
    const row = indexOfToken(expected.rows, token);
    const wanted = dot(rowOf(expected, row), values);
    const drawn = draws.map((all) => (dot(rowOf({ values: all, width }, row), values) - wanted) / squares);
    const deviation =
      noise * Math.max(Math.hypot(squares ** -0.5, ofShare / simulated), rootMeanSquare(drawn) / simulated);
    return { token, expert, values, deviation, isAbsent: !(1 + along / squares > ABSENT) };
  });
  const doubtful = new Set(parts.filter(({ isAbsent }) => isAbsent).map(({ token }) => token));
  return parts.filter(({ token, deviation }) => !doubtful.has(token) && deviation > 0 && deviation < Infinity);
}

/** The error of a quantized matrix that is not at hand can lean along its output. */
function hasKnownWeights({ noise }: Replay, { weights }: Stage): boolean {
  const isKnown = ({ dtype, exact }: ReturnType<typeof noise.storageOf>): boolean => exact || !isQuantized(dtype);
  return noise.matrixNoise === 0 && weights.map(noise.storageOf).every(isKnown);
}

/** How many times the stage `name` holds `term` as it is. */
function factorOf(term: string, name: string, stages: ReadonlyMap<string, Stage>): number {
  const stage = stages.get(name);
  if (name === term) return 1;
  if (stage?.operation !== 'sum') return 0;
  const [first, second] = stage.inputs.map((input) => factorOf(term, input, stages));
  return first + stage.settings.scale * second;
}

export function errorOf(recording: DenseRecording, expected: DenseRecording, token: number): Float32Array {
  const wanted = rowOfToken(expected, token) as Float32Array;
  return (rowOfToken(recording, token) as Float32Array).map((value, dim) => value - wanted[dim]);
}

/** Of the expert whose factor is nearest its allowance. There must be some `parts`. */
export function measureExpertDrift(
  recording: DenseRecording,
  expected: DenseRecording,
  yardstick: Yardstick,
  parts: ExpertPart[],
): Drift {
  const errors = new Map(recording.rows.map((token) => [token, errorOf(recording, expected, token)]));
  const factors = [...Map.groupBy(parts, ({ expert }) => expert).values()].map((own) => {
    let weighted = 0;
    let weights = 0;
    for (const { token, values, deviation } of own) {
      weighted += dot(errors.get(token) as Float32Array, values) / dot(values, values) / deviation ** 2;
      weights += deviation ** -2;
    }
    const deviation = Math.sqrt(Math.max(1, own.length / MOST_INDEPENDENT_ROWS) / weights);
    return { own, size: weighted / weights, allowance: Math.max(LIMIT * deviation, LEAST_EXPERT_FAULT) };
  });
  const { own, size, allowance } = factors.reduce((worst, one) => (driftRatio(one) > driftRatio(worst) ? one : worst));

  for (const { token, values } of own) {
    errors.set(
      token,
      (errors.get(token) as Float32Array).map((error, dim) => error - size * values[dim]),
    );
  }
  const left = [...errors].map(([token, error]) => rootMeanSquare(error) / (yardstick.byToken.get(token) as number));
  const [{ expert, token }] = own;
  return { kind: 'scale', size, allowance, scatter: rootMeanSquare(left), of: { expert, token } };
}
