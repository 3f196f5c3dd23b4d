// Whether a fault is in the candidate's files or in its run.
import { referenceOf } from '../../reference/reference.ts';
import { judgeStage } from '../judging/judge.ts';
import { Replay } from '../judging/replay.ts';
import type { JudgedStage } from '../judging/walk.ts';
import type { CandidateFiles } from '../search/hypothesis.ts';
import type { FittedTrace } from './fit-trace.ts';
import type { AssumedWalk } from './walk-trace.ts';

/** Tells whether a correct run of the files gives a stage's wrong values; null where the files are not at hand. */
export function filesExplainer(
  files: CandidateFiles | null,
  fitted: FittedTrace,
  walked: AssumedWalk,
): (judged: JudgedStage) => Promise<boolean | null> {
  const known = new Map<JudgedStage, boolean>();
  return async (judged) => {
    if (!files) return null;
    const explains = known.get(judged) ?? (await filesReproduce(files, judged, fitted, walked));
    known.set(judged, explains);
    return explains;
  };
}

async function filesReproduce(
  files: CandidateFiles,
  { name }: JudgedStage,
  fitted: FittedTrace,
  { walk, noise }: AssumedWalk,
): Promise<boolean> {
  const replay = new Replay(fitted.sequence, {
    ...noise,
    storageOf: (weight) => ({ dtype: weight.stored.dtype, exact: true }),
  });
  for (const judged of walk.judgedStages) {
    const recording = fitted.recordings.get(judged.name);
    if (judged.name === name && recording) {
      const hasStage = files.model.spec.stages.some((stage) => stage.name === name);
      return hasStage && (await judgeStage(replay, referenceOf(files.model), name, recording, 'trial')).passes;
    }
    if (recording?.kind === 'dense' && judged.status !== 'faulty-probe') replay.anchor(judged.name, recording);
  }
  return false;
}
