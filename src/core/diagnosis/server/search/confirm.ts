// A fitted cause counts only once it predicts rows that it was not fitted on.
import type { Reference } from '../../../reference/reference.ts';
import { judgeAnswers } from '../judge-answers.ts';
import { lossOf, samplesOf, type Measured } from '../meter.ts';
import { isWrongChoice, passes, scoreOf, type Sample, type Score } from '../misfit.ts';
import { isScored, type Passage } from '../passage.ts';
import { setsChoicesRight } from './choices.ts';
import type { Contender, Inquiry } from './search.ts';

interface FreshRequest {
  /** The models that it should tell apart, the favourite first. */
  models: Reference[];
  /** A passage that shows the fault. */
  like: Passage;
  /** Whether its prompt must be exactly as long as that one's. */
  isOfSameLength: boolean;
}

/** Gives rows that no fit has seen: a new answer, or the rest of a saved one. Null where there are none. */
export type HoldOut = (request: FreshRequest) => Promise<Passage | null>;

export interface Confirmation {
  /** The unpatched reference on the new rows, and the winner on them. */
  base: Measured;
  patched: Measured;
  before: Score;
  after: Score;
  /** The winner, then any that these rows cannot tell from it. */
  winners: Contender[];
  /** Each tested contender's error on the new rows. */
  errors: Map<Contender, number>;
  isConfirmed: boolean;
  /** Whether the winner removes so much of the error that this is no rounding, even if the cause is another. */
  showsFault: boolean;
}

const MOST_TESTED = 4;
/**
 * The most of the error that a cause may leave. The less is known of the noise, the less it says that the noise is
 * reached, and the more a cause must remove: a near miss removes some too.
 */
const MOST_LEFT = { exact: 0.62, estimated: 0.55, bounded: 0.35 };
/** No setting takes this much off the error of a rounding, which has no direction. */
const LEFT_OF_A_FAULT = 0.65;
/** A rival whose squared error is within this factor of the winner's could be the true one. */
const TIE = 1.15;
/** In less than this, the catalogue's order stands. */
const SAME = 1.02;

export function reachesFloor({ error, floor }: Score): boolean {
  return error <= floor;
}

export async function confirm(inquiry: Inquiry, ranking: Contender[], like: Passage): Promise<Confirmation | null> {
  const { meter, levels, knowledge, holdOut } = inquiry;
  const [favourite] = ranking;
  const contenders = ranking
    .filter(({ left }, place) => place < 2 || left <= 2 * favourite.left + 0.02)
    .slice(0, MOST_TESTED);
  const models = [favourite.model, meter.model, ...contenders.slice(1, 2).map(({ model }) => model)];
  const fresh = await holdOut({ models, like, isOfSameLength: favourite.form.phase === 'decode' });
  const [base] = fresh ? await meter.measure([fresh]) : [];
  if (!fresh || !base) return null;

  const tested: { contender: Contender; patched: Measured; loss: number }[] = [];
  for (const contender of contenders) {
    const [patched] = await meter.measure([fresh], contender.model);
    if (patched) tested.push({ contender, patched, loss: lossOf([patched]) });
  }
  const least = Math.min(...tested.map(({ loss }) => loss));
  const winner = tested.find(({ loss }) => loss <= SAME * least);
  if (!winner) return null;

  const { patched } = winner;
  const judged = await judgeAnswers(meter, [patched], levels.expected);
  const [samples] = judged.samples;
  const samplesLike = (other: Measured): Sample[] => samplesOf(other, (row) => (samples[row] ?? samples[0]).noise);
  const scoreLike = (other: Measured): Score => scoreOf(samplesLike(other));
  const before = scoreLike(base);
  const isTelling = (other: Measured): boolean =>
    isScored(fresh) || setsChoicesRight(base, samplesLike(base), other, inquiry.mayBeNoise);
  const isWrongBefore = isTelling(patched) && !passes(before);
  const left = judged.overall.error / before.error;
  let after = judged.overall;
  let isConfirmed =
    isWrongBefore && reachesFloor(after) && left <= MOST_LEFT[knowledge === 'estimated' ? knowledge : 'exact'];
  if (
    !isConfirmed &&
    isWrongBefore &&
    isScored(fresh) &&
    left <= MOST_LEFT.bounded &&
    inquiry.knowledge !== 'estimated'
  ) {
    const coarse = (await judgeAnswers(meter, [patched], levels.coarsest)).overall;
    isConfirmed = reachesFloor(coarse) && left <= (knowledge === 'exact' ? MOST_LEFT.bounded / 3 : MOST_LEFT.bounded);
    if (isConfirmed) after = coarse;
  }

  // Choices alone have no finer measure than whether they could have been made.
  const isTie = (rival: (typeof tested)[number]): boolean =>
    isScored(fresh)
      ? rival.loss <= TIE * winner.loss && rival.contender.left <= TIE * winner.contender.left
      : isTelling(rival.patched) && reachesFloor(scoreLike(rival.patched));
  const ties = tested.filter((rival) => rival !== winner && isTie(rival));
  const removesMuch = isScored(fresh) ? left <= LEFT_OF_A_FAULT : !samples.some(isWrongChoice);
  return {
    base,
    patched,
    before,
    after,
    winners: [winner, ...ties].map(({ contender }) => contender),
    errors: new Map(tested.map((one) => [one.contender, scoreLike(one.patched).error])),
    isConfirmed,
    showsFault: isWrongBefore && removesMuch,
  };
}
