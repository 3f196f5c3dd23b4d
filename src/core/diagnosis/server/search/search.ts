// Finds the cause of wrong answers. Every form is screened on a few tokens, the best are fitted on more, and the winner
// must then predict rows that no fit has seen.
import { sameItems } from '../../../compute/arrays.ts';
import type { Reference } from '../../../reference/reference.ts';
import type { TensorCause } from '../../search/hypothesis.ts';
import { costOfPass } from '../forward.ts';
import { judgeAnswers, type Judged } from '../judge-answers.ts';
import type { Measured, Meter } from '../meter.ts';
import { isWrongChoice, isWrongRow, passes, scoreOf, type Sample } from '../misfit.ts';
import type { NoiseLevels, Weighing } from '../noise-levels.ts';
import { isScored, withRows, type CheckId } from '../passage.ts';
import { confirm, reachesFloor, type Confirmation, type HoldOut } from './confirm.ts';
import { lowest, type Interval } from './secant.ts';
import { formsOf, patchOfSuspect, roundsFor, TWINS, type Form, type Round } from './suspects.ts';
import { rangeOf, startsOf, Trials, tryPatch, type Allowance, type Fit } from './trials.ts';

export interface Contender {
  form: Form;
  value: number;
  /** The values that fit about as well. Null where there is no parameter, or it was not fitted to log-probabilities. */
  range: Interval | null;
  model: Reference;
  /** The share of the squared error that it leaves, on the passages that it was fitted on. */
  left: number;
}

export interface Inquiry {
  meter: Meter;
  causes: readonly TensorCause[];
  /** The rows that may be fitted on. */
  judged: Judged;
  levels: NoiseLevels;
  knowledge: Weighing['knowledge'];
  holdOut: HoldOut;
  /** Whether a coarser rounding would explain the error too, so that only the likeliest causes are worth the time. */
  mayBeNoise: boolean;
}

export interface Found {
  /** The best form of each cause that helped, best first. */
  ranking: Contender[];
  /** The last test on rows that were not fitted on. */
  confirmation: Confirmation | null;
  /** Whether some forms were left untried for lack of time. */
  cutShort: boolean;
}

/** The whole search may cost as much as this many tokens, or for a small model some seconds. */
const ALLOWANCE = { tokens: 7000, least: 3e11 };
/** The share of that which screening leaves for fitting. */
const RESERVE = 0.15;
/** The others were asked in ways that a patch need not reproduce, such as through a warm cache. */
const FITTED_ON: CheckId[] = ['short', 'own', 'chat', 'long', 'saved'];
const SCREEN = { rows: 10, wrongChoices: 4, clearRatio: 4 };
const FINALISTS = 4;
const MOST_CONFIRMATIONS = 3;
/** A form that leaves more than this share of the squared error is not worth a fresh prompt. */
const MOST_LEFT = 0.5;
/** Most rows are decode steps, so a mistake in those alone mimics the same in both phases. It must fit clearly better. */
const ONE_PHASE_HANDICAP = 1.3;

export async function searchAnswers(inquiry: Inquiry): Promise<Found> {
  const { meter, judged, levels, mayBeNoise } = inquiry;
  const screen = chooseScreen(judged);
  if (!screen) return { ranking: [], confirmation: null, cutShort: false };
  const whole = Math.max(ALLOWANCE.least, (ALLOWANCE.tokens * costOfPass(meter.model, 32)) / 32);
  const search = new Search(inquiry, screen, whole);
  const { prefill, decode } = judged.byPhase;
  const isInDecode =
    !!prefill && !!decode && !passes(decode) && prefill.error / prefill.noise < decode.error / decode.noise / 2;
  const rounds = roundsFor(
    meter.model,
    isInDecode && isScored(screen.part.passage),
    meter.isCheap(screen.part.passage),
  );

  const tested = new Set<Contender>();
  let confirmation: Confirmation | null = null;
  const testOnce = async (): Promise<Confirmation | null> => {
    tested.add(search.ranking[0]);
    const outcome = await confirm(inquiry, search.ranking, screen.whole.passage);
    confirmation = outcome ?? confirmation;
    return outcome;
  };
  const test = async (): Promise<void> => {
    const outcome = await testOnce();
    if (outcome && deservesRefit(outcome) && (await search.refit(outcome.winners[0], outcome.base))) await testOnce();
  };
  const isUntested = (): boolean => search.ranking[0]?.left <= MOST_LEFT && !tested.has(search.ranking[0]);
  const found = (): Found => ({ ranking: search.ranking, confirmation, cutShort: search.cutShort });
  const judgedAlready = new Set<Contender>();
  const playsAll = !mayBeNoise || meter.isCheap(screen.part.passage);
  for (const round of rounds.filter(({ isLikely }) => isLikely || playsAll)) {
    await search.play(round);
    const [best] = search.ranking;
    if (!isUntested() || judgedAlready.has(best) || tested.size + 1 >= MOST_CONFIRMATIONS) continue;
    judgedAlready.add(best);
    const patched = await meter.measure([screen.whole.passage], best.model);
    if (patched.length === 0 || !reachesFloor((await judgeAnswers(meter, patched, levels.expected)).overall)) continue;
    const twin = TWINS[best.form.cause.id];
    if (twin) await search.play({ ...round, ids: [twin], layerSets: [best.form.layers] });
    if (round.phase === 'decode') await search.play({ ...round, ids: [best.form.cause.id], phase: 'both' });
    await test();
    if (found().confirmation?.isConfirmed) return { ...found(), cutShort: false };
  }
  if (isUntested()) await test();
  return found();
}

/** A fresh prompt can show that a parameter is a little off. The rest of a saved answer cannot be fitted on: no more follows. */
function deservesRefit({ isConfirmed, showsFault, winners: [{ form }], base: { passage } }: Confirmation): boolean {
  const isFitted = rangeOf(form) !== null && form.phase !== 'decode';
  return !isConfirmed && showsFault && isFitted && passage.check === 'fresh' && isScored(passage);
}

interface Screen {
  /** The first rows of `whole`. */
  part: Pick<Measured, 'passage' | 'logits'>;
  whole: Measured;
  firstWrongToken: number | null;
}

/** The fewest tokens that show the fault clearly. */
function chooseScreen({ measured, samples }: Judged): Screen | null {
  const options = measured.flatMap((whole, index) => {
    if (!FITTED_ON.includes(whole.passage.check)) return [];
    const { rows } = whole.passage;
    const counts = rows.map((_, row) => row + 1).filter((count) => count >= Math.min(SCREEN.rows, rows.length));
    return counts.map((count) => ({
      whole,
      firstWrongToken: rows[samples[index].findIndex(isWrongRow)]?.at ?? null,
      part: { passage: withRows(whole.passage, rows.slice(0, count)), logits: whole.logits.slice(0, count) },
      clarity: clarityOf(samples[index].slice(0, count)),
    }));
  });
  const needed = Math.min(1, 0.75 * Math.max(...options.map(({ clarity }) => clarity)));
  const clear = options.filter(({ clarity }) => clarity >= needed && clarity > 0);
  return clear.sort((a, b) => a.part.passage.tokens.length - b.part.passage.tokens.length)[0] ?? null;
}

/** 1 is clear enough, and 0 is noise. */
function clarityOf(samples: Sample[]): number {
  if (samples[0].values === 0) return samples.filter(isWrongChoice).length / SCREEN.wrongChoices;
  const { error, noise } = scoreOf(samples);
  return (error / noise - 1) / (SCREEN.clearRatio - 1);
}

class Search {
  ranking: Contender[] = [];
  cutShort = false;
  readonly #inquiry: Inquiry;
  readonly #screen: Screen;
  readonly #allowance: Allowance;
  readonly #reserve: number;
  readonly #screening: Trials;
  /** Every form that helped on the screen. */
  readonly #screened: Fit[] = [];
  #hasRefitted = false;

  constructor(inquiry: Inquiry, screen: Screen, allowance: number) {
    [this.#inquiry, this.#screen] = [inquiry, screen];
    this.#allowance = { left: allowance };
    this.#reserve = RESERVE * allowance;
    this.#screening = new Trials(inquiry.meter, [screen.part], this.#allowance);
  }

  async play(round: Round): Promise<void> {
    const { meter, causes } = this.#inquiry;
    const {
      part: { passage },
      firstWrongToken,
    } = this.#screen;
    const isCheap = meter.isCheap(passage);
    const trials = this.#screening;
    const fits = (await formsOf(round, causes, meter, { passage, firstWrongToken })).map((form) => trials.begin(form));
    const reach = round.isThorough ? 'thorough' : trials.measure.isFar ? 'far' : 'plain';
    const starts = fits.flatMap((fit) => startsOf(fit.form, reach).map((value) => ({ fit, value })));
    const fitsTheAllowance = starts.length * trials.cost <= this.#allowance.left - this.#reserve;
    this.cutShort ||= !fitsTheAllowance;
    // Some of the single layers would find little. Some of the causes, the likeliest first, may be enough.
    if (!fitsTheAllowance && round.layerSets.length > 2) return;
    await trials.attempt(starts, 'Trying known causes', this.#reserve);
    const tried = fits.filter(({ points }) => points.length > 0);
    if (trials.measure.isFar) await trials.explore(tried, this.#reserve);
    await trials.refine(tried, { steps: 8, width: isCheap ? 12 : 4 });

    const helpful = tried.filter(({ points }) => lowest(points).loss < trials.helpfulLoss).sort(byLoss);
    const lead = lowest(helpful[0]?.points ?? [{ ...trials.base, value: 0 }]).loss;
    const isClose = ({ points }: Fit): boolean => lowest(points).loss <= 2 * lead + 0.02 * trials.base.loss;
    const bestOfEach = [...Map.groupBy(helpful, ({ form }) => form.cause.id).values()].map(([best]) => best);
    const finalists = new Set([
      ...helpful.filter(isClose).slice(0, isCheap ? 6 : 3),
      ...bestOfEach.slice(0, FINALISTS),
    ]);
    this.#screened.push(...helpful);
    const isWorthFitting = (fit: Fit): boolean => isClose(fit) && lead <= 0.7 * trials.base.loss;
    await this.#fitFinalists([...finalists], this.#fittedOn(round), isWorthFitting);
  }

  /** Fits the contender's cause once more, with the answer that it missed. False where that has been tried before. */
  async refit({ form }: Contender, missed: Measured): Promise<boolean> {
    if (this.#hasRefitted) return false;
    this.#hasRefitted = true;
    const isKin = ({ form: other }: Fit): boolean =>
      other.cause === form.cause && sameItems(other.layers, form.layers) && other.phase === form.phase;
    const kin = this.#screened.filter(isKin).sort(byLoss).slice(0, FINALISTS);
    // The work is owed even where screening has spent the allowance.
    this.#allowance.left = Math.max(this.#allowance.left, 2 * this.#reserve);
    const earlier = this.ranking;
    this.ranking = earlier.filter((other) => other.form.cause !== form.cause);
    await this.#fitFinalists(kin, [this.#screen.whole, missed], () => true);
    const isStillFirst = this.ranking[0]?.form.cause === form.cause;
    if (!isStillFirst) this.ranking = earlier;
    return isStillFirst;
  }

  async #fitFinalists(screened: Fit[], fittedOn: Measured[], isWorthFitting: (fit: Fit) => boolean): Promise<void> {
    const { meter, causes } = this.#inquiry;
    const trials = new Trials(meter, fittedOn, this.#allowance);
    const entries = screened.map((earlier) => ({ earlier, fit: trials.begin(earlier.form) }));
    const starts = entries.flatMap(({ earlier, fit }) => {
      const [best, second] = earlier.points.toSorted((a, b) => a.loss - b.loss);
      const wantsLine = second && isWorthFitting(earlier) && second.value !== rangeOf(fit.form)?.correct;
      return (wantsLine ? [best, second] : [best]).map(({ value }) => ({ fit, value }));
    });
    await trials.attempt(starts, 'Fitting the likeliest causes');
    const tried = entries.filter(({ fit }) => fit.points.length > 0);
    const fitted = tried.filter(({ earlier }) => isWorthFitting(earlier)).map(({ fit }) => fit);
    await trials.refine(fitted, { steps: meter.isCheap(this.#screen.part.passage) ? 8 : 3, width: FINALISTS });

    const contenders = [...this.ranking];
    const lead = Math.min(...tried.map(({ fit }) => lowest(fit.points).loss));
    for (const { fit } of tried) {
      const isLeading = fitted.includes(fit) && lowest(fit.points).loss <= 1.5 * lead + 0.01 * trials.base.loss;
      const { value, loss } = isLeading ? await trials.settle(fit) : lowest(fit.points);
      const model =
        loss < trials.helpfulLoss && (await tryPatch(meter.model, patchOfSuspect(fit.form, value, meter.model)));
      const range = isLeading ? trials.intervalOf(fit, value) : null;
      if (model) contenders.push({ form: fit.form, value, range, model, left: loss / trials.base.loss });
    }
    // Of two that fit alike, the catalogue's order names the likelier.
    const rank = ({ left, form }: Contender): number =>
      (left + 1e-9) * (1 + 0.001 * causes.indexOf(form.cause)) * (form.phase === 'both' ? 1 : ONE_PHASE_HANDICAP);
    const inOrder = contenders.sort((a, b) => rank(a) - rank(b));
    this.ranking = [...Map.groupBy(inOrder, ({ form }) => form.cause.id).values()].map(([best]) => best);
  }

  /** A mistake of decode steps is patched by where the prompt ends, so it holds for prompts of one length. */
  #fittedOn({ phase }: Round): Measured[] {
    const { whole } = this.#screen;
    const others = this.#inquiry.judged.measured.filter((one) => one !== whole && one.passage.check === 'short');
    return phase === 'decode' ? [whole] : [whole, ...others.slice(-1)];
  }
}

function byLoss(first: Fit, second: Fit): number {
  return lowest(first.points).loss - lowest(second.points).loss;
}
