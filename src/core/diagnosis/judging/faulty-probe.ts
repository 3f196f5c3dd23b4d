import { rootMeanSquare } from '../../compute/arrays.ts';
import { seededRandom } from '../../compute/random.ts';
import { rowOf } from '../../trace/rows.ts';
import type { DenseRecording, Recording } from '../../trace/trace.ts';
import type { Trial } from '../search/trial.ts';
import { quietStatus } from './fault-bound.ts';
import { judgeStage, type StageVerdict } from './judge.ts';

/** How many recorded stages further on are looked at. */
const LOOKAHEAD = 10;
/** A few samples say too little about a small error's effect to clear it. */
const LEAST_SAMPLED_ERROR = 0.1;

/**
 * Whether a wrong recording is not what the runtime computed with: a later stage is right, and would have been wrong
 * had it been computed from the recordings. `later` names the recorded stages after this one, in order.
 */
export async function isFaultyProbe(trial: Trial, later: readonly string[]): Promise<boolean> {
  const { bench, model, name } = trial;
  const { replay, recordings } = bench;
  const recorded = asDense(trial);
  if (!recorded) return false;

  const between = new Map<string, DenseRecording>([[name, recorded]]);
  for (const next of later.slice(0, LOOKAHEAD)) {
    const recording = recordings.get(next) as Recording;
    const judge = (): Promise<StageVerdict> => judgeStage(replay, model, next, recording, 'trial');
    for (const [earlier, values] of between) replay.anchor(earlier, values);
    const readsIt = replay.span(model, next).some((stage) => stage.inputs.includes(name));
    const fromRecordings = readsIt ? await judge() : null;
    for (const earlier of between.keys()) replay.anchor(earlier, null);

    if (fromRecordings) {
      const fromReplay = await judge();
      if (fromRecordings.passes && !fromReplay.passes) return false;
      const isRight = fromReplay.passes && quietStatus(fromReplay) === 'match';
      if (isRight && !fromRecordings.passes && fromReplay.error < fromRecordings.error / 2) return true;
    }
    if (recording.kind === 'dense') between.set(next, recording);
  }
  return false;
}

/** The recording itself or, for a sampled one, the expected values with an error of the size that its samples show. */
function asDense({ recording, verdict }: Trial): DenseRecording | null {
  if (recording.kind === 'dense') return recording;
  if (verdict.error < LEAST_SAMPLED_ERROR) return null;
  const random = seededRandom(0);
  const standIn = { ...verdict.expected, values: verdict.expected.values.slice() };
  standIn.rows.forEach((token, index) => {
    if (verdict.wrongTokens.length > 0 && !verdict.wrongTokens.includes(token)) return;
    const row = rowOf(standIn, index);
    const step = Math.min(verdict.error, 1) * rootMeanSquare(row);
    row.set(row.map((value) => value + (random() < 0.5 ? -step : step)));
  });
  return standIn;
}
