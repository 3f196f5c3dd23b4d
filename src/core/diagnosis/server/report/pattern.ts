// Describes a difference that no cause reproduces: where in the sequence it is, in which phase, and on which prompts.
import { list } from '../../../wording.ts';
import type { Judged } from '../judge-answers.ts';
import { isWrongChoice, isWrongRow, passes, scoreOf, type Sample } from '../misfit.ts';
import { isScored } from '../passage.ts';
import { CHECK_LABELS, nats } from './labels.ts';

const POSITION_BANDS = [0, 16, 32, 128, 512];

export function describeAnswerPattern(judged: Judged, scale: number | null): string[] {
  const { measured, samples, byPhase, byPassage } = judged;
  if (measured.some(({ passage }) => passage.hasNan)) {
    return ["Some of the server's log-probabilities are not numbers. An overflow in F16 is the usual cause."];
  }
  const rows = measured.flatMap(({ passage }, index) =>
    passage.rows.map(({ at }, row) => ({ at, sample: samples[index][row] })),
  );
  const isText = !measured.some(({ passage }) => isScored(passage));
  const sizeOf = (some: Sample[]): string =>
    isText ? `${some.filter(isWrongChoice).length} of ${some.length}` : nats(scoreOf(some).error);
  const bands = [...Map.groupBy(rows, ({ at }) => POSITION_BANDS.findLast((start) => start <= at) as number)];
  const byPosition = bands
    .sort(([a], [b]) => a - b)
    .map(([start, own]) => `${sizeOf(own.map(({ sample }) => sample))} from position ${start}`);
  const sentences = [`${isText ? 'The wrong choices are' : 'The error in nats is'} ${list(byPosition)}.`];

  const { prefill, decode } = byPhase;
  if (prefill && decode && !isText) {
    sentences.push(`It is ${nats(prefill.error)} after prefill and ${nats(decode.error)} in decode steps.`);
  }
  const labelsOf = (isRight: boolean): string[] => [
    ...new Set(
      measured
        .filter((_, index) => passes(byPassage[index]) === isRight)
        .map(({ passage }) => CHECK_LABELS[passage.check].toLowerCase()),
    ),
  ];
  if (passes(judged.overall) && labelsOf(false).length > 0) {
    sentences.push(`It shows only in: ${list(labelsOf(false))}.`);
  }
  if (scale !== null) {
    sentences.push(`The logits are the reference's times ${scale.toPrecision(3)}, as a temperature would make them.`);
  }
  return sentences;
}

/** The index of the first token whose row is wrong alone, or else the first that was compared. */
export function firstWrongToken({ measured, samples }: Judged): number {
  const rows = measured.flatMap(({ passage }, index) =>
    passage.rows.map(({ at }, row) => ({ at, sample: samples[index][row] })),
  );
  return (rows.find(({ sample }) => isWrongRow(sample)) ?? rows[0]).at;
}
