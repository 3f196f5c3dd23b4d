import { sameItems } from '../../compute/arrays.ts';
import { FaultlineError } from '../../errors.ts';
import type { ModelPatch } from '../../model/patch/schema.ts';
import type { Reference } from '../../reference/reference.ts';
import type { RowRange } from '../../reference/row-pass.ts';
import type { Stage } from '../../reference/stages.ts';
import type { Task } from '../../task.ts';
import { keepTokens } from '../../trace/rows.ts';
import type { Recording } from '../../trace/trace.ts';
import { driftLoss, judgeStage, misfitOf, worstDrift, type StageVerdict } from '../judging/judge.ts';
import { residualsOf } from '../judging/measure.ts';
import { phasedStage, samePhasedStage } from '../judging/phased-stage.ts';
import type { Replay } from '../judging/replay.ts';
import { settleRouting } from '../judging/settle-routing.ts';
import type { CandidateFiles, TensorCause } from './hypothesis.ts';
import { mergeModelPatches } from './scope.ts';

/** What stays the same through one walk. */
export interface Bench {
  replay: Replay;
  reference: Reference;
  recordings: ReadonlyMap<string, Recording>;
  files: CandidateFiles | null;
  tokenizerSize: number;
  /** The causes to try. */
  causes: readonly TensorCause[];
  /** The kinds of mistake to search for, where none of those fits. */
  kinds?: readonly TensorCause[];
  task: Task;
}

export function patchedReference({ reference, files }: Bench, patches: readonly ModelPatch[]): Promise<Reference> {
  // The only model that a hypothesis takes weights from is the candidate's.
  return reference.patched(mergeModelPatches(patches), files ? async () => files.model : undefined);
}

/** A patched replay must come this far inside the allowance: a fit that only just gets in has not explained the error. */
const CONFIRMING_SHARE = 0.75;
/** And it must remove this much of the squared error that lay beyond the noise. */
const EXPLAINED_SHARE = 0.8;
/** Some hundreds of patches are fitted, so each must be this unlikely to fit as well as it does by chance. */
const CHANCE = 1e-4;
/** A patch that leaves less than this share of the squared error may be right, but for ties that fell otherwise. */
const PROMISING_SHARE = 0.8;

/** In multiply-adds: to patch and look over one stage of the graph, and to compare one recorded value. */
const PATCHING_COST = 2e4;
const COMPARING_COST = 60;

/** Tries patches, on top of those already confirmed, against one recorded stage. */
export class Trial {
  readonly bench: Bench;
  readonly name: string;
  readonly recording: Recording;
  /** The reference with the confirmed patches, and how the recording fares against it. */
  readonly model: Reference;
  readonly verdict: StageVerdict;
  readonly #confirmed: readonly ModelPatch[];
  /** Earlier stages that `model` gets right, and a new patch must leave right. */
  readonly #settled: readonly string[];
  /** By a patch's JSON: its loss before any tie is settled. */
  #batched = new Map<string, number>();

  constructor(
    bench: Bench,
    name: string,
    state: { model: Reference; verdict: StageVerdict; confirmed: readonly ModelPatch[]; settled: readonly string[] },
  ) {
    this.bench = bench;
    this.name = name;
    this.recording = bench.recordings.get(name) as Recording;
    this.model = state.model;
    this.verdict = state.verdict;
    this.#confirmed = state.confirmed;
    this.#settled = state.settled;
  }

  get #valueCount(): number {
    return this.recording.rows.length * this.recording.width;
  }

  /** Null where the patch does not fit this model. */
  async apply(patch: ModelPatch): Promise<Reference | null> {
    this.bench.task.signal?.throwIfAborted();
    this.bench.replay.work += PATCHING_COST * this.bench.reference.stages().length + COMPARING_COST * this.#valueCount;
    return unlessMisfit(patchedReference(this.bench, [...this.#confirmed, patch]), null);
  }

  /** The squared misfit, always against the unpatched noise: a patch must not win by making the model noisier. */
  loss(patch: ModelPatch): Promise<number> {
    return unlessMisfit(this.#loss(patch), Infinity);
  }

  /** Replays several patches in step, so that a layer is loaded once for them all. `loss` then has each at hand. */
  async batch(patches: ModelPatch[]): Promise<void> {
    const lossOf = async (patch: ModelPatch): Promise<[string, number]> => {
      const model = await this.apply(patch);
      return [JSON.stringify(patch), model ? await unlessMisfit(this.#lossOf(model), Infinity) : Infinity];
    };
    this.#batched = new Map(await Promise.all(patches.map(lossOf)));
  }

  async #loss(patch: ModelPatch): Promise<number> {
    const model = await this.apply(patch);
    if (!model) return Infinity;
    const { name, recording, bench, verdict } = this;
    const unsettled = this.#batched.get(JSON.stringify(patch)) ?? (await this.#lossOf(model));
    // Settling ties takes several replays, and matters only to a patch that has already done some good.
    if (!(unsettled < PROMISING_SHARE * verdict.misfit ** 2)) return unsettled;
    const hasRouters = await settleRouting({ replay: bench.replay, model, name, recording, purpose: 'trial' }, false);
    return hasRouters ? this.#lossOf(model) : unsettled;
  }

  async #lossOf(model: Reference): Promise<number> {
    const expected = await this.bench.replay.expected(model, this.name, 'trial');
    const overflows = model.precision.activations === 'f16';
    const { yardstick, drift, driftYardstick } = this.verdict;
    const loss = misfitOf(residualsOf(this.recording, expected, yardstick, overflows)) ** 2;
    return drift ? loss + driftLoss(worstDrift(this.recording, expected, yardstick, driftYardstick)) : loss;
  }

  /** Whether a loss is as good as the best, within what noise could change. */
  isAsGood(loss: number, best: number): boolean {
    // F32's rounding is far below its allowance, and is not random: a fit could follow it, to no purpose.
    const negligible = this.bench.replay.noise.precision === 'f32' ? 0.1 : 1e-3;
    return loss <= best * (1 + 12 / this.verdict.independentValues) + negligible;
  }

  /** Whether a loss is low enough to be worth proving. */
  explainsMost(loss: number): boolean {
    const { misfit, drift, independentValues } = this.verdict;
    // Many mistakes change a tensor's size. Under noise, one counts only if it fits as well as the bare scale does.
    if (drift && !this.isAsGood(loss, drift.scatter ** 2)) return false;
    const before = misfit ** 2;
    // An error in n directions lies within an angle a of a given one with a probability of about a ** (n - 1).
    const leftByChance = CHANCE ** (2 / Math.max(1, independentValues - 1));
    return before - loss >= EXPLAINED_SHARE * Math.max(0, before - 1) && loss < leftByChance * before;
  }

  /** How the recording fares against the patched reference, if that reproduces it. */
  async prove(patch: ModelPatch): Promise<StageVerdict | null> {
    const verdict = await this.judge(patch);
    return verdict?.passes && verdict.ratio <= CONFIRMING_SHARE ? verdict : null;
  }

  /** Null where the patch does not fit the model, or breaks a stage that was right. */
  judge(patch: ModelPatch): Promise<StageVerdict | null> {
    return unlessMisfit(this.#judge(patch), null);
  }

  async #judge(patch: ModelPatch): Promise<StageVerdict | null> {
    const model = await this.apply(patch);
    if (!model) return null;
    const { replay, recordings } = this.bench;
    const verdict = await judgeStage(replay, model, this.name, this.recording, 'trial');
    if (!verdict.passes) return verdict;
    for (const earlier of this.#settled) {
      if (!differs(replay, this.model, model, earlier)) continue;
      if (!(await judgeStage(replay, model, earlier, recordings.get(earlier) as Recording, 'trial')).passes) {
        return null;
      }
    }
    return verdict;
  }

  /** The same stage on some ranges of its tokens, which must hold a recorded row. */
  async narrowedTo(ranges: RowRange[]): Promise<Trial> {
    const isKept = (token: number): boolean => ranges.some(({ first, end }) => token >= first && token < end);
    const recordings = new Map<string, Recording>();
    for (const [name, recording] of this.bench.recordings) {
      const kept = recording.kind === 'dense' && keepTokens(recording, isKept);
      if (kept) recordings.set(name, kept);
    }
    const bench = { ...this.bench, replay: this.bench.replay.focusedOn(ranges), recordings };
    const verdict = await judgeStage(
      bench.replay,
      this.model,
      this.name,
      recordings.get(this.name) as Recording,
      'walk',
    );
    const settled = this.#settled.filter((name) => recordings.has(name));
    return new Trial(bench, this.name, { model: this.model, verdict, confirmed: this.#confirmed, settled });
  }

  /** The same stage, with one more patch taken as given. */
  async assuming(patch: ModelPatch): Promise<Trial | null> {
    const model = await this.apply(patch);
    if (!model) return null;
    const verdict = await judgeStage(this.bench.replay, model, this.name, this.recording, 'trial');
    const state = { model, verdict, confirmed: [...this.#confirmed, patch], settled: this.#settled };
    return new Trial(this.bench, this.name, state);
  }
}

/** Some patches turn out not to fit the model only as it runs. */
export async function unlessMisfit<Result, Otherwise>(
  work: Promise<Result>,
  otherwise: Otherwise,
): Promise<Result | Otherwise> {
  try {
    return await work;
  } catch (error) {
    if (error instanceof FaultlineError && error.code === 'bad-patch') return otherwise;
    throw error;
  }
}

/** Whether two variants of a model compute the stage `name` differently. */
export function differs(replay: Replay, first: Reference, second: Reference, name: string): boolean {
  if (first === second) return false;
  const span = replay.span(first, name);
  const names = (stages: Stage[]): string[] => stages.map((stage) => stage.name);
  if (!sameItems(names(span), names(replay.span(second, name)))) return true;
  return span.some((stage) => !samePhasedStage(phasedStage(first, stage.name), phasedStage(second, stage.name)));
}
