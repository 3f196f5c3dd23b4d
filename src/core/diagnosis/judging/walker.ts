import { allFinite } from '../../compute/arrays.ts';
import type { Reference } from '../../reference/reference.ts';
import type { Stage } from '../../reference/stages.ts';
import { advance } from '../../task.ts';
import type { Step } from '../../trace/boundaries.ts';
import { chunksOf } from '../../trace/rows.ts';
import type { Fingerprinter, Recording } from '../../trace/trace.ts';
import { challenge } from '../search/challenge.ts';
import { searchCauses, type Proven } from '../search/search.ts';
import { differs, Trial, type Bench } from '../search/trial.ts';
import { accountFor, holdsLogProbabilities, isShown, LOG_PROBABILITIES } from './account.ts';
import { describeExperts } from './expert-pattern.ts';
import { quietStatus, VERIFIED_FAULT } from './fault-bound.ts';
import { isFaultyProbe } from './faulty-probe.ts';
import { judgeStage, type StageJudgement, type StageVerdict } from './judge.ts';
import { KnownFaults } from './known-faults.ts';
import { describePattern } from './pattern.ts';
import { quietVerdict, type Shortcuts } from './quiet-verdict.ts';
import { describeResemblance } from './resemblance.ts';
import { costlyCache } from './stated-cache.ts';
import type { JudgedStage, Walk } from './walk.ts';

/** In multiply-adds (see Replay.work), for all the searches of one walk: about a minute. */
const SEARCH_BUDGET = 6e11;
/** The kinds of mistake get half of what the listed causes leave of that, and at least this. */
const KINDS_BUDGET = 1e11;
/** An unknown fault in every layer would otherwise be searched for in every layer. */
const MOST_FAILED_SEARCHES = 4;
/** Matrices differ in how well they quantize. Under an estimate of that, an error of no known kind must be this far out. */
const ESTIMATED_NOISE_FACTOR = 2.5;
/** Or this large, which no quantization of a working model gives. */
const MOST_ESTIMATED_ERROR = 0.6;
/**
 * Over a whole layer, the tolerance of four bits can pass a gross fault. So from this `error` a cause is sought with no
 * alarm, in a few layers, and counts if it leaves no more than this share of the error.
 */
const SUSPICIOUS = { error: 0.25, leftShare: 0.45, searches: 2, budget: SEARCH_BUDGET / 4 };

/** An error of this many times its tolerance has not crept up over layers that were each within theirs. */
const SUDDEN_RATIO = 4;

function olderSuspects(span: Stage[], { ratio }: StageVerdict): Stage[] {
  const last = span.findLast(({ layer }) => layer !== null)?.layer ?? 0;
  if (ratio < SUDDEN_RATIO || last < 2) return span;
  // Outside the layers, only the embeddings read nothing, and all else comes after the last layer.
  return span.filter(({ layer, inputs }) => (layer === null ? inputs.length > 0 : layer >= last - 1));
}

export interface WalkOptions {
  /** For a run that is long enough to be worth them. */
  shortcuts?: Shortcuts;
  /** Whether a stage keeps its expected values, as the first and the first that diverges always do. Default: all. */
  keeps?: (name: string) => boolean;
  fingerprintOf?: Fingerprinter;
  /** Hears of the first stage that diverges: before the search for its cause, and again once that is known. */
  onFirstWrong?: (judged: JudgedStage) => void;
}

/** Judges each recorded stage in order. After finding a cause it carries on, with that cause applied. */
export class Walker {
  readonly #bench: Bench;
  readonly #options: WalkOptions;
  readonly #faults: KnownFaults;
  readonly #walk: Walk;
  /** Stages that some recording has vouched for. */
  readonly #cleared = new Set<string>();
  /** The recorded stages that `model` gets right. */
  readonly #settled: string[] = [];
  /** Stages whose wrong values cannot be replayed from: not finite, or unexplained and not recorded whole. */
  readonly #spoiled = new Set<string>();
  /** The last stage, where the walk stopped at it before the kinds of mistake were searched for. */
  #unfinished: { judged: JudgedStage; span: Stage[] } | null = null;
  /** The last stage's trial, where no listed cause fits it. */
  #open: { trial: Trial; suspects: Stage[] } | null = null;
  #searchWork = 0;
  #kindsWork = 0;
  #failedSearches = 0;
  #suspicions = 0;

  constructor(bench: Bench, options: WalkOptions = {}) {
    this.#bench = bench;
    this.#options = options;
    this.#faults = new KnownFaults(bench);
    this.#walk = { judgedStages: [], faults: this.#faults.all, nearMisses: [], unsearched: [] };
  }

  /** The reference with every fault so far. */
  get model(): Reference {
    return this.#faults.model;
  }

  /**
   * Goes on from where it last stopped, to the end or until a stage `stopsAt`. That is asked before the search for
   * kinds of mistake, which noise that nobody stated should not have to pay for.
   */
  async walk(stopsAt: (judged: JudgedStage) => boolean = () => false): Promise<Walk> {
    const { reference, recordings, replay, task } = this.#bench;
    const recorded = reference.stages().filter((stage) => stage.step && recordings.has(stage.name));
    const names = recorded.map((stage) => stage.name);
    await this.#finish();
    for (const [index, { name, step, layer }] of recorded.entries()) {
      if (index < this.#walk.judgedStages.length) continue;
      advance(task, { label: `Judging ${name}`, done: index, total: recorded.length });
      const unjudged = { judgement: null, expected: null, cause: null, pattern: null };
      const judged: JudgedStage = { name, step: step as Step, layer, status: 'inherited', ...unjudged };
      const span = replay.span(reference, name);
      const isSpoiled = span.some((stage) => stage.inputs.some((input) => this.#spoiled.has(input)));
      if (!isSpoiled) await this.#judge(judged, span, names.slice(index + 1));
      this.#walk.judgedStages.push(judged);
      this.#unfinished = { judged, span };
      if (stopsAt(judged)) break;
      await this.#finish();
    }
    return this.#walk;
  }

  async #finish(): Promise<void> {
    if (!this.#unfinished) return;
    const { judged, span } = this.#unfinished;
    if (this.#open) await this.#searchKinds(this.#open.trial, judged, this.#open.suspects);
    [this.#unfinished, this.#open] = [null, null];
    this.#moveOn(judged, span);
    if (this.#isFirstWrong(judged)) this.#options.onFirstWrong?.(judged);
    else if (judged !== this.#walk.judgedStages[0]) this.#dropUnlessKept(judged);
  }

  #dropUnlessKept(judged: JudgedStage): void {
    const { keeps, fingerprintOf } = this.#options;
    if (!judged.expected || !keeps || keeps(judged.name)) return;
    judged.dropped = fingerprintOf?.(judged.expected);
    judged.expected = null;
  }

  #isFirstWrong(judged: JudgedStage): boolean {
    return judged === [...this.#walk.judgedStages, judged].find(({ status }) => status === 'diverged');
  }

  async #searchKinds(trial: Trial, judged: JudgedStage, suspects: Stage[]): Promise<void> {
    const { replay, kinds } = this.#bench;
    if (!kinds) return;
    const workBefore = replay.work;
    const budget = Math.max(KINDS_BUDGET, (SEARCH_BUDGET - this.#searchWork) / 2) - this.#kindsWork;
    const found = await searchCauses(trial, [suspects], workBefore + budget, kinds);
    // A search that succeeds is not held against those that follow: the same mistake may be in many stages.
    if (found.proven.length === 0) this.#kindsWork += replay.work - workBefore;
    const { unsearched, nearMisses } = this.#walk;
    if (found.proven.length === 0 || !(await this.#settle(trial, judged, suspects, found))) {
      if (found.cutShort && !unsearched.includes(judged.name)) unsearched.push(judged.name);
      return;
    }
    this.#failedSearches--;
    if (!judged.account) judged.pattern = null;
    this.#walk.nearMisses = nearMisses.filter((miss) => miss.judged !== judged);
    this.#walk.unsearched = unsearched.filter((name) => name !== judged.name);
  }

  #moveOn({ name, step, status, pattern }: JudgedStage, span: Stage[]): void {
    const { replay, recordings } = this.#bench;
    if (status === 'faulty-probe') return;
    for (const stage of span) this.#cleared.add(stage.name);
    const recording = recordings.get(name) as Recording;
    if (recording.kind === 'dense') replay.anchor(name, recording);
    const isKnown = replay.isAnchored(name) || (status !== 'inherited' && !pattern);
    const isFinite =
      recording.kind === 'dense' ? chunksOf(recording).every(allFinite) : !Number.isNaN(recording.summary?.sum);
    if (!isKnown || !isFinite) this.#spoiled.add(name);
    if (step === 'layer_output' && replay.isAnchored(name)) replay.forget();
  }

  async #judge(judged: JudgedStage, span: Stage[], later: string[]): Promise<void> {
    const { replay, reference } = this.#bench;
    const fresh = span.filter((stage) => !this.#cleared.has(stage.name));
    const trial = await this.#trialOf(judged.name);
    const repeated = await this.#faults.repeatIn(trial, judged, fresh);
    const current = repeated ? await this.#trialOf(judged.name) : trial;

    // The map shows each stage against the correct reference, wherever its input is the candidate's own.
    const isPatched = fresh.length === span.length && differs(replay, reference, trial.model, judged.name);
    const correct = isPatched ? await this.#verdictOf(reference, judged.name) : trial.verdict;
    const { expected, ...judgement } = correct;
    Object.assign(judged, { status: correct.passes ? quietStatus(correct) : 'diverged', judgement, expected });

    if (current.verdict.passes) {
      if (!repeated && correct.passes && (await this.#findInCache(current, judged, fresh))) return;
      if (!repeated && correct.passes && (await this.#findUnderTolerance(current, judged, fresh))) return;
      this.#settled.push(judged.name);
      if (!correct.passes) judged.cause = await this.#faults.actingOn(judged.name, fresh);
    } else if (!correct.passes) {
      // A scale does not build up unseen over earlier stages, as other small faults do.
      const mayBeOlder = fresh.length < span.length && !current.verdict.drift;
      await this.#explain(current, judged, mayBeOlder ? [fresh, olderSuspects(span, current.verdict)] : [fresh], later);
    } else if (judged.step === 'k_post_rope') {
      await this.#faults.confineToQueries(judged.layer as number);
    }
  }

  async #findInCache(trial: Trial, judged: JudgedStage, fresh: Stage[]): Promise<boolean> {
    const isKnown = this.#faults.all.some(({ cause }) => cause.id === 'narrow-type');
    const found = isKnown || !this.#bench.kinds ? null : await costlyCache(trial, fresh);
    if (!found) return false;
    const { fault, error, token } = found;
    judged.status = 'diverged';
    Object.assign(judged.judgement as StageJudgement, { passes: false, error, token, allowance: VERIFIED_FAULT });
    const verdict = { ...fault.verdict, allowance: VERIFIED_FAULT };
    return this.#settle(trial, judged, fresh, { proven: [{ ...fault, verdict }], rivals: [] });
  }

  async #findUnderTolerance(trial: Trial, judged: JudgedStage, fresh: Stage[]): Promise<boolean> {
    const { error, bound } = trial.verdict;
    const isWholeLayer = judged.step === 'layer_output' && fresh.some(({ step }) => step === 'attention_output');
    if (!isWholeLayer || Math.max(error, bound) < SUSPICIOUS.error || trial.recording.kind !== 'dense') return false;
    if (this.#suspicions++ >= SUSPICIOUS.searches) return false;
    const { proven, rivals } = await searchCauses(trial, [fresh], this.#bench.replay.work + SUSPICIOUS.budget);
    if (proven.length !== 1 || proven[0].verdict.bound > SUSPICIOUS.leftShare * bound) return false;
    // What the patch leaves is the real noise, so the tolerance is taken from that.
    const allowance = proven[0].verdict.bound / SUSPICIOUS.leftShare;
    judged.status = 'diverged';
    Object.assign(judged.judgement as StageJudgement, { passes: false, error: bound, allowance });
    await this.#settle(trial, judged, fresh, { proven, rivals });
    return true;
  }

  /** Takes what a search proved, or else an exact account of the values. False where there is neither. */
  async #settle(
    trial: Trial,
    judged: JudgedStage,
    suspects: Stage[],
    found: Record<'proven' | 'rivals', Proven[]>,
  ): Promise<boolean> {
    const shown: Proven[] = [];
    for (const fault of found.proven.length === 1 ? [...found.proven, ...found.rivals] : []) {
      if (await isShown(trial, fault)) shown.push(fault);
    }
    const [proven, rivals] = [shown.length > 0 ? shown.slice(0, 1) : found.proven, shown.slice(1)];
    const account = await accountFor(trial, suspects, proven);
    if (account) {
      this.#failedSearches++;
      Object.assign(judged, { account, pattern: [account] });
    } else if (proven.length > 0) {
      await this.#faults.add(proven.map((fault) => ({ ...fault, judged, rivals })));
      this.#settled.push(judged.name);
      judged.cause = proven[0].cause.id;
    }
    return account !== null || proven.length > 0;
  }

  async #explain(trial: Trial, judged: JudgedStage, suspectLists: Stage[][], later: string[]): Promise<void> {
    const { replay } = this.#bench;
    const isDense = trial.recording.kind === 'dense';
    if (isDense && (await isFaultyProbe(trial, later))) {
      judged.status = 'faulty-probe';
      return;
    }

    if (holdsLogProbabilities(trial)) {
      Object.assign(judged, { account: LOG_PROBABILITIES, pattern: [LOG_PROBABILITIES] });
      return;
    }

    if (this.#isFirstWrong(judged)) this.#options.onFirstWrong?.(judged);
    const workBefore = replay.work;
    const budget = this.#failedSearches < MOST_FAILED_SEARCHES ? SEARCH_BUDGET - this.#searchWork : -1;
    const { nearMiss, cutShort, ...listed } = await searchCauses(trial, suspectLists, workBefore + budget);
    this.#searchWork += replay.work - workBefore;

    const suspects = suspectLists[suspectLists.length - 1];
    const found = this.#bench.kinds ? await challenge(trial, suspects, listed, replay.work + KINDS_BUDGET / 2) : listed;
    if (await this.#settle(trial, judged, suspects, found)) return;
    const { drift, ratio, bound, allowance } = trial.verdict;
    const mayBeNoise = !drift && ratio < ESTIMATED_NOISE_FACTOR && bound < MOST_ESTIMATED_ERROR;
    if (!isDense && (await isFaultyProbe(trial, later))) {
      judged.status = 'faulty-probe';
    } else if (replay.noise.matrixNoise > 0 && mayBeNoise) {
      judged.status = quietStatus({ bound });
      Object.assign(judged.judgement as StageJudgement, { allowance: ESTIMATED_NOISE_FACTOR * allowance });
    } else {
      this.#failedSearches++;
      judged.pattern = describePattern(trial.recording, trial.verdict, {
        step: judged.step,
        headDim: this.model.stage(judged.name).headDim,
        promptTokens: replay.sequence.promptTokens,
        precision: replay.noise.precision,
      });
      judged.pattern.push(...(await describeExperts(trial)), ...(await describeResemblance(trial)));
      if (this.#failedSearches <= MOST_FAILED_SEARCHES) this.#open = { trial, suspects: suspectLists[0] };
      // What only half fits here, and explained nothing of the same step in an earlier layer, is chance.
      const recurs = this.#walk.judgedStages.some(({ step, pattern }) => pattern && step === judged.step);
      if (nearMiss && !recurs) this.#walk.nearMisses.push({ ...nearMiss, judged, rivals: [] });
      if (cutShort) this.#walk.unsearched.push(judged.name);
    }
  }

  async #verdictOf(model: Reference, name: string): Promise<StageVerdict> {
    const { replay, recordings } = this.#bench;
    const { shortcuts } = this.#options;
    const quiet = shortcuts && (await quietVerdict(this.#bench, shortcuts, model, name));
    return quiet ?? judgeStage(replay, model, name, recordings.get(name) as Recording, 'walk');
  }

  async #trialOf(name: string): Promise<Trial> {
    const verdict = await this.#verdictOf(this.model, name);
    const state = { model: this.model, verdict, confirmed: this.#faults.patches(), settled: [...this.#settled] };
    return new Trial(this.#bench, name, state);
  }
}
