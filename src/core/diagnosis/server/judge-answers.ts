// Whether the errors of some passages are within a level of noise: all together, and in each part where a fault could hide.
import { stagesOf } from '../../model/spec.ts';
import type { NoiseModel } from '../judging/noise.ts';
import { samplesOf, type Measured, type Meter } from './meter.ts';
import { isWrongRow, passes, scoreOf, severity, typical, type Sample, type Score } from './misfit.ts';
import { isScored, phaseOf, type CheckId } from './passage.ts';

export interface Judged {
  measured: Measured[];
  /** By passage and row. */
  samples: Sample[][];
  passes: boolean;
  overall: Score;
  /** `overall`, or where that passes and a part does not, the worst part's. */
  deciding: Score;
  byPassage: Score[];
  byPhase: Partial<Record<'prefill' | 'decode', Score>>;
}

/** `measured` is not empty. */
export async function judgeAnswers(meter: Meter, measured: Measured[], level: NoiseModel): Promise<Judged> {
  const samples = await sampleThriftily(meter, measured, level);
  const rows = measured.flatMap(({ passage }, index) =>
    passage.rows.map((row, at) => ({ phase: phaseOf(passage, row), sample: samples[index][at] })),
  );
  const overall = scoreOf(samples.flat());
  const byPassage = samples.map(scoreOf);
  const phases = [...Map.groupBy(rows, ({ phase }) => phase)];
  const byPhase = Object.fromEntries(phases.map(([phase, own]) => [phase, scoreOf(own.map(({ sample }) => sample))]));
  // At a near tie a correct router takes another expert, and that one row is far out.
  const hasRouter = stagesOf(meter.model.stages(), 'router').length > 0;
  const alone = hasRouter ? [] : rows.map(({ sample }) => scoreOf([sample]));
  const worst = [...byPassage, ...Object.values(byPhase), ...alone].reduce((found, score) =>
    severity(score) > severity(found) ? score : found,
  );
  const deciding = passes(overall) && !passes(worst) ? worst : overall;
  return { measured, samples, passes: passes(deciding), overall, deciding, byPassage, byPhase };
}

/** A simulation costs a pass, so these take the others' typical noise unless that alone would raise the alarm. */
const BORROWERS: CheckId[] = ['long', 'prefill', 'repeat', 'cache', 'stop'];

async function sampleThriftily(meter: Meter, measured: Measured[], level: NoiseModel): Promise<Sample[][]> {
  const lenders = measured.filter(({ passage }) => !BORROWERS.includes(passage.check) || !isScored(passage));
  const lent = (await meter.samples(lenders, level)).flat().filter(({ values }) => values > 0);
  if (lent.length === 0) return meter.samples(measured, level);
  const usual = typical(lent.map(({ noise }) => noise));
  const isWrongAnyway = !passes(scoreOf(lent));
  const samples: Sample[][] = [];
  for (const one of measured) {
    const borrowed = samplesOf(one, () => usual);
    const isQuiet = passes(scoreOf(borrowed)) && !borrowed.some(isWrongRow) && scoreOf(borrowed).error < 2 * usual;
    const borrows = !lenders.includes(one) && (isQuiet || isWrongAnyway);
    samples.push(borrows ? borrowed : (await meter.samples([one], level))[0]);
  }
  return samples;
}

/** The largest fault that the noise could hide: one that, added to it, would still be within the tolerance. */
export function boundOf({ noise, tolerance }: Score): number {
  return Math.sqrt(tolerance ** 2 - noise ** 2);
}
