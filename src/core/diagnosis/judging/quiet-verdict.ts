// Nearly every stage of a run is right, and in a large model most of them can be seen to be so at a fraction of the cost.
import { sameItems } from '../../compute/arrays.ts';
import { isOverVocabulary } from '../../model/graph/head.ts';
import type { Model } from '../../model/model.ts';
import { costOf, operationOf } from '../../reference/operations/index.ts';
import { referenceOf, type Reference } from '../../reference/reference.ts';
import type { Stage } from '../../reference/stages.ts';
import type { DenseRecording, Recording } from '../../trace/trace.ts';
import { judgeAgainstFloor, type StageVerdict } from './judge.ts';
import { roundingErrorOf, type NoiseModel } from './noise.ts';
import { phasedStage, samePhasedStage } from './phased-stage.ts';
import { sumNoise } from './product-rounding.ts';
import type { Replay } from './replay.ts';

/** In multiply-adds of one pass: about a tenth of a second. */
export const LONG_RUN = { cost: 2e9 };

export function isLongRun(model: Model, tokenCount: number): boolean {
  return (
    referenceOf(model)
      .stages()
      .reduce((cost, stage) => cost + costOf(stage, tokenCount), 0) >= LONG_RUN.cost
  );
}

export interface Shortcuts {
  /** The model that our CPU engine ran to make the trace, where it did. */
  ranOnCpu: Reference | null;
}

/**
 * The verdict on a stage that is well within the rounding of its last operation alone, so that no other noise needs to
 * be simulated. Null for any other. What our CPU ran with the very settings and weights of `model` is not run again.
 */
export async function quietVerdict(
  { replay, recordings }: { replay: Replay; recordings: ReadonlyMap<string, Recording> },
  { ranOnCpu }: Shortcuts,
  model: Reference,
  name: string,
): Promise<StageVerdict | null> {
  const recording = recordings.get(name);
  const { tokens, logitRows } = replay.sequence;
  // What some rows show of a router's choices is needed for the others.
  if (recording?.kind !== 'dense' || recording.rows.length < (isOverVocabulary(name) ? logitRows : tokens).length) {
    return null;
  }
  const span = replay.span(model, name);
  const isAsRun = (stage: Stage): boolean =>
    ranOnCpu !== null && samePhasedStage(phasedStage(model, stage.name), phasedStage(ranOnCpu, stage.name));
  const isWhole = recording.width === model.stage(name).width;
  const expected: DenseRecording =
    isWhole && span.every(isAsRun) ? recording : await replay.expected(model, name, 'walk');
  if (!sameItems(expected.rows, recording.rows)) return null;
  const hasExperts = span.some(({ operation }) => operation === 'experts');
  return judgeAgainstFloor(recording, expected, {
    share: leastNoise(span, replay.noise),
    precision: replay.noise.precision,
    hasExperts,
  });
}

/** Relative to the size of a row. */
function leastNoise(span: Stage[], noise: NoiseModel): number {
  let last = span[span.length - 1];
  while (last.operation === 'copy') {
    const [input] = last.inputs;
    const source = span.find(({ name }) => name === input);
    if (!source) return 0;
    last = source;
  }
  const unit = roundingErrorOf(noise.precision);
  if (last.operation !== 'linear') return unit * Math.sqrt(operationOf(last).roundings);
  return Math.hypot(unit, sumNoise(noise.products, last.weights[0].columns));
}
