// Whether the model behind the answers computes what the reference does, and if not, why.
import type { Gap } from '../../trace/trace.ts';
import { referenceOf } from '../../reference/reference.ts';
import type { ComparedFiles } from '../evidence.ts';
import type { TensorCause } from '../search/hypothesis.ts';
import { judgeAnswers, type Judged } from './judge-answers.ts';
import type { Measured, Meter } from './meter.ts';
import { errorOfRow, isWrongChoice, passes, scoreOf } from './misfit.ts';
import type { NoiseLevels, Weighing } from './noise-levels.ts';
import { isScored, withRows, type Passage } from './passage.ts';
import { setsChoicesRight } from './search/choices.ts';
import { reachesFloor, type HoldOut } from './search/confirm.ts';
import { searchAnswers, type Found } from './search/search.ts';

interface LogitsCase {
  meter: Meter;
  judged: Judged;
  levels: NoiseLevels;
  weighing: Weighing;
  causes: readonly TensorCause[];
  /** The served files, where they differ from the reference's. */
  faultyFiles: ComparedFiles | null;
  /** Null for a saved answer, which is then split in two. */
  fresh: HoldOut | null;
  /** Whether the answers are known to have been decoded greedily. */
  isGreedy: boolean;
}

export interface LogitsVerdict {
  judged: Judged;
  isWrong: boolean;
  /** Why an error beyond the expected noise is not red. */
  gap: Gap | null;
  found: Found | null;
  /** With the confirmed cause patched in. */
  patched: Judged | null;
  /** Whether a correct run of the served files gives these answers. Null where that was not tried. */
  filesExplainIt: boolean | null;
  /** The factor that brings the reference's logits nearest to the server's, where that alone explains them. */
  scale: number | null;
}

const SAMPLED_GAP: Gap = {
  what: 'The text is not what the reference would write greedily, which sampling or a penalty would explain.',
  next: 'If it was made at temperature 0 with no penalty, say so with --greedy; else make it again so.',
};

const TEMPERATURE_GAP: Gap = {
  what: "The log-probabilities are the reference's at another temperature, as some servers report them.",
  next: 'Make the response again at temperature 0.',
};

export async function judgeLogits(given: LogitsCase): Promise<LogitsVerdict> {
  const { meter, judged, levels, weighing, faultyFiles, fresh, isGreedy } = given;
  const quiet = { judged, isWrong: false, gap: null, found: null, patched: null, filesExplainIt: null, scale: null };
  const passages = judged.measured.map(({ passage }) => passage);
  if (passages.some(({ hasNan }) => hasNan)) return { ...quiet, isWrong: true };
  if (judged.passes) return quiet;

  const ofFiles = faultyFiles && (await meter.measure(passages, referenceOf(faultyFiles.model)));
  const filesExplainIt = ofFiles?.length ? (await judgeAnswers(meter, ofFiles, levels.expected)).passes : null;
  if (filesExplainIt) return { ...quiet, isWrong: true, filesExplainIt };

  const scale = scaleExplaining(judged);
  if (scale !== null && !isGreedy) return { ...quiet, gap: TEMPERATURE_GAP, scale };
  const mayBeSampled = !isGreedy && !passages.some(isScored);
  const mayBeNoise = (await judgeAnswers(meter, judged.measured, levels.coarsest)).passes;
  const { fitted, holdOut } = fresh ? { fitted: judged, holdOut: fresh } : await split(given);
  const inquiry = { ...given, judged: fitted, holdOut, knowledge: weighing.knowledge };
  const found = await searchAnswers({ ...inquiry, mayBeNoise: mayBeNoise || mayBeSampled });

  const { confirmation, ranking } = found;
  const best = confirmation?.winners[0] ?? ranking[0];
  const isTextToSettle = !fresh && !passages.some(isScored) && best !== undefined;
  const patched = confirmation?.isConfirmed || isTextToSettle ? await judgePatched(given, best) : null;
  const makesTextGreedy =
    isTextToSettle &&
    patched !== null &&
    reachesFloor(patched.overall) &&
    setsChoicesRight(judged.measured[0], judged.samples[0], patched.measured[0], true);
  const isShown = makesTextGreedy || (confirmation?.showsFault ?? false) || (confirmation?.isConfirmed ?? false);
  const doubt = mayBeSampled ? SAMPLED_GAP : mayBeNoise ? weighing.gap : null;
  const gap = isShown ? null : doubt;
  return {
    judged,
    isWrong: !gap,
    gap,
    found,
    patched: confirmation?.isConfirmed ? patched : null,
    filesExplainIt,
    scale,
  };
}

async function judgePatched(
  { meter, judged, levels }: LogitsCase,
  { model, form }: Found['ranking'][number],
): Promise<Judged | null> {
  // A patch of decode steps holds for prompts of one length, so the others say nothing of it.
  const passages = form.phase === 'decode' ? [] : judged.measured.map(({ passage }) => passage);
  const measured = await meter.measure(passages, model);
  return measured.length > 0 ? judgeAnswers(meter, measured, levels.expected) : null;
}

/** The first part of a saved answer is fitted on, and the rest is held out. */
async function split({ meter, judged, levels }: LogitsCase): Promise<{ fitted: Judged; holdOut: HoldOut }> {
  const [{ passage }] = judged.measured;
  const wrong = judged.samples[0].flatMap((sample, row) => (isWrongChoice(sample) ? [row] : []));
  const half = isScored(passage) ? Math.ceil(passage.rows.length / 2) : wrong[(wrong.length - 1) >> 1] + 1;
  const [first, rest]: Passage[] = [passage.rows.slice(0, half), passage.rows.slice(half)].map((rows) =>
    withRows(passage, rows),
  );
  const measured = await meter.measure([first]);
  const fitted = measured.length > 0 ? await judgeAnswers(meter, measured, levels.expected) : judged;
  return { fitted, holdOut: async () => (rest.rows.length > 0 && fitted !== judged ? rest : null) };
}

function scaleExplaining({ measured, samples }: Judged): number | null {
  if (!measured.every(({ passage }) => isScored(passage))) return null;
  const scale = scaleOf(measured);
  const rescaled = measured.flatMap(({ passage, logits }, index) =>
    passage.rows.map((row, at) => ({
      ...samples[index][at],
      error:
        errorOfRow(
          row,
          logits[at].map((logit) => scale * logit),
        ) / scale,
    })),
  );
  return Math.abs(Math.log(scale)) > 0.03 && passes(scoreOf(rescaled)) ? scale : null;
}

/** By least squares, over the listed tokens. */
function scaleOf(measured: Measured[]): number {
  let products = 0;
  let squares = 0;
  for (const { passage, logits } of measured) {
    for (const [at, { logprobs }] of passage.rows.entries()) {
      const centre = logprobs.reduce((sum, _, index) => sum + logits[at][index], 0) / logprobs.length;
      for (const [index, logprob] of logprobs.entries()) {
        products += (logits[at][index] - centre) * logprob;
        squares += (logits[at][index] - centre) ** 2;
      }
    }
  }
  return products / squares;
}
