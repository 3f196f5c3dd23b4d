// Whether a fault is in the candidate's files or in its run.
import { referenceOf } from '../../reference/reference.ts';
import { judgeStage } from '../ladder/judge.ts';
import type { Rung } from '../ladder/ladder.ts';
import { Replay } from '../ladder/replay.ts';
import type { CandidateFiles } from '../search/hypothesis.ts';
import type { FittedTrace } from './fit-trace.ts';
import type { AssumedWalk } from './walk-trace.ts';

/** Tells whether a correct run of the files gives a rung's wrong values; null where the files are not at hand. */
export function filesExplainer(
  files: CandidateFiles | null,
  fitted: FittedTrace,
  walked: AssumedWalk,
): (rung: Rung) => Promise<boolean | null> {
  const known = new Map<Rung, boolean>();
  return async (rung) => {
    if (!files) return null;
    const explains = known.get(rung) ?? (await filesReproduce(files, rung, fitted, walked));
    known.set(rung, explains);
    return explains;
  };
}

async function filesReproduce(
  files: CandidateFiles,
  { name }: Rung,
  fitted: FittedTrace,
  { walk, noise }: AssumedWalk,
): Promise<boolean> {
  const replay = new Replay(fitted.sequence, {
    ...noise,
    storageOf: (weight) => ({ dtype: weight.stored.dtype, exact: true }),
  });
  for (const rung of walk.rungs) {
    const recording = fitted.recordings.get(rung.name);
    if (rung.name === name && recording) {
      const hasStage = files.model.spec.stages.some((stage) => stage.name === name);
      return hasStage && (await judgeStage(replay, referenceOf(files.model), name, recording, 'trial')).passes;
    }
    if (recording?.kind === 'dense' && rung.status !== 'faulty-probe') replay.anchor(rung.name, recording);
  }
  return false;
}
