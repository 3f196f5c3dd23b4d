import { settingsOf, type LayerSettings } from '../../model/graph/read-settings.ts';
import type { Stage } from '../../reference/stages.ts';
import { advance } from '../../task.ts';
import { keepTokens } from '../../trace/rows.ts';
import type { StageVerdict } from '../judging/judge.ts';
import { phasedStage } from '../judging/phased-stage.ts';
import { fitParameter } from './fit.ts';
import { searchFirstInFocus, TOKEN_MIXERS } from './focus.ts';
import { Gauge } from './gauge.ts';
import type { TensorHypothesis, Site, TensorCause } from './hypothesis.ts';
import { confine, patchOf, type Scope } from './scope.ts';
import type { Trial } from './trial.ts';

/** A hypothesis with its parameter fitted and its scope chosen. */
interface FittedHypothesis extends Scope {
  cause: TensorCause;
  hypothesis: TensorHypothesis;
  value: number;
  loss: number;
}

export interface Proven extends FittedHypothesis {
  verdict: StageVerdict;
}

export interface SearchResult {
  /** The mistakes that together reproduce the stage: one, rarely two. Empty where none do. */
  proven: Proven[];
  /** Other causes that reproduce it as well as `proven` does. */
  rivals: Proven[];
  /** Where nothing is proven: what removed much of the error, but not all. */
  nearMiss: Proven | null;
  /** Whether the search ran out of its budget. */
  cutShort: boolean;
}

/** In multiply-adds (see Replay.work): about a millisecond. */
const CHEAP_REPLAY = 3e7;
const GRID_POINTS = { cheap: 48, costly: 8 };
/** Transformers holds one layer at a time, so this many trials pass through each together. */
const BATCH_TRIALS = 8;
/** A patch that leaves less than this share of the squared error may be half of the answer. */
const NEAR_MISS_SHARE = 0.6;
/** Kinds have thousands of forms, so one may leave no more than this share, however wide the tolerance. */
const MOST_LEFT_BY_KIND = 0.3;
const DECISIVE_SHARE = 1e-3;

/**
 * Looks for the mistake behind a diverged stage, among each list of suspects in turn, until the replay's work reaches
 * `workLimit`. With `kinds`, those are searched for in place of the listed causes.
 */
export function searchCauses(
  trial: Trial,
  suspectLists: Stage[][],
  workLimit: number,
  kinds?: readonly TensorCause[],
): Promise<SearchResult> {
  return searchFirstInFocus(trial, workLimit, (some, limit) => searchAllRows(some, suspectLists, limit, kinds));
}

async function searchAllRows(
  trial: Trial,
  suspectLists: Stage[][],
  workLimit: number,
  kinds?: readonly TensorCause[],
): Promise<SearchResult> {
  const search = new Search(trial, workLimit, kinds);
  const first = await search.run(suspectLists);
  // Kinds have so many forms that two of them can add up to a third mistake.
  if (first.proven.length > 0 || !first.nearMiss || first.cutShort || kinds) return first;

  // Two mistakes can act on one recording, above all in a sparse trace.
  const rest = await trial.assuming(patchOf(first.nearMiss, trial.model.layerCount));
  if (!rest || rest.verdict.passes) return first;
  const [second] = (await new Search(rest, workLimit).run(suspectLists.slice(0, 1))).proven;
  if (!second || second.hypothesis.lastResort) return first;
  // A second setting of the same kind replaces the first, which then was no mistake at all.
  const alone = await trial.prove(patchOf(second, trial.model.layerCount));
  const proven = alone ? [second] : [{ ...first.nearMiss, verdict: second.verdict }, second];
  return { proven, rivals: [], nearMiss: null, cutShort: false };
}

/** What a few kinds of mistake prove in one scope, the best first. */
export async function searchScope(
  trial: Trial,
  { suspects, scope, causes }: { suspects: Stage[]; scope: Scope; causes: readonly TensorCause[] },
  workLimit: number,
): Promise<Proven[]> {
  const round = [{ layers: scope.layers, phase: scope.phase }];
  const { proven, rivals } = await searchFirstInFocus(trial, workLimit, async (some, limit) => {
    const found = await new Search(some, limit, causes).runRound(suspects, round, []);
    return { proven: found.slice(0, 1), rivals: found.slice(1), nearMiss: null, cutShort: false };
  });
  return [...proven, ...rivals];
}

class Search {
  readonly #trial: Trial;
  readonly #workLimit: number;
  readonly #layerCount: number;
  readonly #kinds: readonly TensorCause[] | undefined;

  constructor(trial: Trial, workLimit: number, kinds?: readonly TensorCause[]) {
    this.#kinds = kinds;
    this.#trial = trial;
    this.#workLimit = workLimit;
    this.#layerCount = trial.model.layerCount;
  }

  get #isSpent(): boolean {
    return this.#trial.bench.replay.work > this.#workLimit;
  }

  async run(suspectLists: Stage[][]): Promise<SearchResult> {
    const misses: FittedHypothesis[] = [];
    for (const suspects of suspectLists) {
      for (const round of this.#rounds(suspects)) {
        const [best, ...rivals] = await this.runRound(suspects, round, misses);
        if (best) return { proven: [best], rivals, nearMiss: null, cutShort: false };
      }
    }
    return { proven: [], rivals: [], nearMiss: await this.#nearestOf(misses), cutShort: this.#isSpent };
  }

  /** Listed causes all compete. Kinds go one by one, until one leaves too little for another to do better. */
  async runRound(suspects: Stage[], round: Scope[], misses: FittedHypothesis[]): Promise<Proven[]> {
    const attempts: FittedHypothesis[] = [];
    const decisive = DECISIVE_SHARE * this.#trial.verdict.misfit ** 2;
    for (const causes of this.#kinds?.map((kind) => [kind]) ?? [this.#trial.bench.causes]) {
      const own = await this.#attemptAll(suspects, round, causes);
      attempts.push(...own);
      const proven = this.#kinds && own.some(({ loss }) => loss < decisive) ? await this.#proveBest(attempts) : [];
      if (proven.length > 0) return proven;
    }
    misses.push(...attempts);
    return this.#proveBest(attempts);
  }

  /** The scopes to try, likeliest first. Those of one round compete with each other. */
  #rounds(suspects: Stage[]): Scope[][] {
    const layers = [...new Set(suspects.flatMap((stage) => stage.layer ?? []))];
    const settings = settingsOf({ stages: this.#trial.model.stages() }).layers;
    const kinds = [...Map.groupBy(layers, (layer) => kindOf(settings[layer])).values()];
    const outside = suspects.some((stage) => stage.layer === null) ? [[]] : [];
    const layerSets = [
      [...(layers.length > 0 ? [layers] : []), ...outside],
      kinds.length > 1 ? kinds.filter((kind) => kind.length > 1) : [],
      layers.length > 1 ? layers.map((layer) => [layer]) : [],
    ];
    const phases = this.#phases(suspects);
    // Where only decode steps are wrong, noise can let a mistake in both phases pass for one in the cache.
    const phaseSets = phases.includes('decode') ? [phases] : phases.map((phase) => [phase]);
    const rounds = layerSets.flatMap((sets) =>
      phaseSets.map((some) => some.flatMap((phase) => sets.map((set): Scope => ({ layers: set, phase })))),
    );
    // The queries come first, so where only the keys' turn is suspected they have been seen to be right.
    const isKeysAlone =
      suspects.every((stage) => stage.step !== 'q_post_rope') && suspects.some((stage) => stage.step === 'k_post_rope');
    return isKeysAlone && !this.#kinds
      ? [...rounds, ...rounds.map((round) => round.map((scope): Scope => ({ ...scope, only: 'keyRope' })))]
      : rounds;
  }

  #phases(suspects: Stage[]): Scope['phase'][] {
    const { recording, verdict, bench } = this.#trial;
    const { promptTokens } = bench.replay.sequence;
    if (verdict.drift?.of || !recording.rows.some((token) => token >= promptTokens)) return ['both'];
    // A mistake in prefill reaches decode steps only through what a later stage keeps of it.
    const isKept = suspects.slice(1).some(({ operation }) => TOKEN_MIXERS.includes(operation));
    const [first, last] = [verdict.wrongTokens[0], verdict.wrongTokens.at(-1) ?? 0];
    if (this.#kinds && !isKept && first < promptTokens && last >= promptTokens) return ['both'];
    return ['both', verdict.wrongTokens.some((token) => token < promptTokens) ? 'prefill' : 'decode'];
  }

  async #attemptAll(suspects: Stage[], scopes: Scope[], causes: readonly TensorCause[]): Promise<FittedHypothesis[]> {
    const proposals: Omit<FittedHypothesis, 'value' | 'loss'>[] = [];
    const isCheap = this.#isCheap(suspects);
    for (const scope of scopes) {
      const site = this.#siteOf(suspects, scope, isCheap);
      for (const cause of causes) {
        advance(this.#trial.bench.task, { label: `Trying ${cause.id} at ${this.#trial.name}` });
        const hypotheses = this.#isSpent ? [] : await cause.propose(site);
        const inPhase = hypotheses.filter(({ phases }) => !phases || phases.includes(scope.phase));
        proposals.push(...inPhase.map((hypothesis) => ({ ...scope, cause, hypothesis })));
      }
    }

    // A fit takes dozens of replays, so it waits for what the errors point to, and where those are slow, for the forms
    // that take one.
    const attempts: FittedHypothesis[] = [];
    const order = new Map(proposals.map(({ hypothesis }, index) => [hypothesis, index]));
    const isBatched = suspects.some(({ operation }) => operation === 'module');
    for (const fitted of [false, true]) {
      const sufficient = attempts.filter((attempt) =>
        isCheap ? attempt.hypothesis.isIndicated : isNamedWell(attempt),
      );
      if (fitted && (await this.#proveBest(sufficient)).length > 0) break;
      const due = proposals.filter(({ hypothesis }) => fitted === waitsItsTurn(hypothesis));
      // To change a matrix in many layers takes several times as long as to replay them, so that comes last.
      if (scopes[0]?.layers.length > 1) due.sort((a, b) => changesWeights(a) - changesWeights(b));
      for (const [index, proposal] of due.entries()) {
        if (this.#isSpent) break;
        if (isBatched && index % BATCH_TRIALS === 0) await this.#batch(due.slice(index, index + BATCH_TRIALS));
        advance(this.#trial.bench.task, { label: `Trying ${proposal.cause.id} at ${this.#trial.name}` });
        const attempt = await this.#attempt(proposal, isCheap);
        if (attempt) attempts.push(attempt);
      }
    }
    const rank = ({ hypothesis }: FittedHypothesis): number =>
      Number(waitsItsTurn(hypothesis)) * order.size + (order.get(hypothesis) ?? 0);
    return attempts.sort((a, b) => rank(a) - rank(b));
  }

  /** A fit's next value depends on its last, so only the forms without a parameter go together. */
  #batch(proposals: Omit<FittedHypothesis, 'value' | 'loss'>[]): Promise<void> {
    const fixed = proposals.filter(({ hypothesis }) => !hypothesis.parameter);
    return this.#trial.batch(fixed.map((form) => confine(form.hypothesis.patch(0), form, this.#layerCount)));
  }

  async #attempt(
    proposal: Omit<FittedHypothesis, 'value' | 'loss'>,
    isCheap: boolean,
  ): Promise<FittedHypothesis | null> {
    const { hypothesis } = proposal;
    const fit = await fitParameter(
      hypothesis.parameter ?? { choices: [0] },
      (value) => this.#trial.loss(confine(hypothesis.patch(value), proposal, this.#layerCount)),
      {
        gridPoints: isCheap ? GRID_POINTS.cheap : GRID_POINTS.costly,
        isAsGood: (loss, best) => this.#trial.isAsGood(loss, best),
      },
    );
    return fit && { ...proposal, ...fit };
  }

  /** The best proven attempt of each cause that is as good as the best of all, the simplest first. */
  async #proveBest(attempts: FittedHypothesis[]): Promise<Proven[]> {
    const most = this.#kinds ? MOST_LEFT_BY_KIND * this.#trial.verdict.misfit ** 2 : Infinity;
    const promising = attempts.filter(({ loss }) => loss <= most && this.#trial.explainsMost(loss));
    for (const group of [promising.filter(isNamedWell), promising.filter((attempt) => !isNamedWell(attempt))]) {
      const proven: Proven[] = [];
      for (const attempt of group.toSorted((a, b) => a.loss - b.loss)) {
        if (proven.length > 0 && !this.#trial.isAsGood(attempt.loss, proven[0].loss)) break;
        const verdict = await this.#trial.prove(patchOf(attempt, this.#layerCount));
        if (verdict) proven.push({ ...attempt, verdict });
      }
      const rank = ({ hypothesis }: Proven): number =>
        hypothesis.isInFiles ? -1 : group.findIndex((other) => other.hypothesis === hypothesis);
      const inOrder = proven.sort((a, b) => rank(a) - rank(b));
      if (proven.length > 0) return [...Map.groupBy(inOrder, ({ cause }) => cause.id).values()].map(([first]) => first);
    }
    return [];
  }

  async #nearestOf(misses: FittedHypothesis[]): Promise<Proven | null> {
    const [nearest] = misses.filter(isNamedWell).sort((a, b) => a.loss - b.loss);
    if (!nearest || nearest.loss > NEAR_MISS_SHARE * this.#trial.verdict.misfit ** 2) return null;
    const verdict = await this.#trial.judge(patchOf(nearest, this.#layerCount));
    return verdict && { ...nearest, verdict };
  }

  #isCheap(suspects: Stage[]): boolean {
    const { bench, model, name } = this.#trial;
    const span = bench.replay.span(model, name);
    const replayed = span.slice(span.findIndex((stage) => stage.name === suspects[0].name));
    return bench.replay.costOf(replayed) <= CHEAP_REPLAY;
  }

  /** A mistake in several layers is proposed from the one with the most suspects. */
  #siteOf(suspects: Stage[], { layers, phase }: Scope, isCheap: boolean): Site {
    const { bench, model, name, recording, verdict } = this.#trial;
    const suspectsIn = (layer: number | null): Stage[] => suspects.filter((stage) => stage.layer === layer);
    const byLayer = layers.length > 0 ? layers.map(suspectsIn) : [suspectsIn(null)];
    const own = byLayer.reduce((fullest, stages) => (stages.length > fullest.length ? stages : fullest));
    const { layer } = own[0];
    const settings = settingsOf({ stages: model.stages() });
    const phaseOf = (token: number): Scope['phase'] =>
      token < bench.replay.sequence.promptTokens ? 'prefill' : 'decode';
    const isInPhase = (token: number): boolean => phase === 'both' || phase === phaseOf(token);
    return {
      recording: keepTokens(recording, isInPhase) ?? recording,
      isCheap,
      files: bench.files,
      tokenizerSize: bench.tokenizerSize,
      stage: phasedStage(model, name).prefill,
      expected: verdict.expected,
      suspects: own,
      layer: layer === null ? null : settings.layers[layer],
      reference: model,
      settings,
      sequence: bench.replay.sequence,
      firstWrongToken: verdict.wrongTokens[0] ?? null,
      gauge: this.#kinds && new Gauge(this.#trial, { layers, phase }, this.#workLimit),
      spanValues: (digest, wants) => bench.replay.spanValues({ model, name }, digest, wants),
    };
  }
}

/** The same for layers that a runtime would compute with the same code. */
function kindOf({ attention, rope, ...blocks }: LayerSettings): string {
  const absent = Object.values(blocks).map((block) => block === null);
  return JSON.stringify([attention && [attention.window], !rope?.rotaryDim, ...absent]);
}

function changesWeights({ hypothesis }: Pick<FittedHypothesis, 'hypothesis'>): number {
  return Number(!hypothesis.parameter && hypothesis.patch(0).weights !== undefined);
}

function waitsItsTurn({ parameter, isIndicated }: TensorHypothesis): boolean {
  return parameter !== undefined && !isIndicated;
}

function isNamedWell({ hypothesis }: FittedHypothesis): boolean {
  return !hypothesis.lastResort;
}
