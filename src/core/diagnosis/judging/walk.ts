// What a walk over a trace's stages has found.
import type { Step } from '../../trace/boundaries.ts';
import type { DenseRecording, Fingerprint } from '../../trace/trace.ts';
import type { CauseId } from '../cause-ids.ts';
import type { StageStatus } from '../result.ts';
import type { Proven } from '../search/search.ts';
import type { StageJudgement } from './judge.ts';

/** One recorded stage, judged. */
export interface JudgedStage {
  name: string;
  step: Step;
  layer: number | null;
  status: Exclude<StageStatus, 'not-recorded'>;
  /** Null where it is `inherited`. */
  judgement: StageJudgement | null;
  expected: DenseRecording | null;
  /** In place of `expected`, where that was not kept. */
  dropped?: Fingerprint;
  cause: CauseId | null;
  /** The error's pattern, where it diverges and no cause fits. */
  pattern: string[] | null;
  /** What the wrong values are, where that is known and their cause is not. It is the whole `pattern`. */
  account?: string;
}

/** A mistake with the stage where it first showed. Its `layers` grow as the walk finds it again. */
export interface Fault extends Proven {
  judged: JudgedStage;
  rivals: Proven[];
}

export interface Walk {
  judgedStages: JudgedStage[];
  faults: Fault[];
  /** Patches that removed much of an unexplained error, but not all. */
  nearMisses: Fault[];
  /** The stages at which the search for a cause was cut short, or not begun. */
  unsearched: string[];
}
