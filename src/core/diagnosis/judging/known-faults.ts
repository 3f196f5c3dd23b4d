import type { ModelPatch } from '../../model/patch/schema.ts';
import type { Reference } from '../../reference/reference.ts';
import type { Stage } from '../../reference/stages.ts';
import type { CauseId } from '../cause-ids.ts';
import { mergeModelPatches, patchOf } from '../search/scope.ts';
import type { Proven } from '../search/search.ts';
import { differs, patchedReference, type Bench, type Trial } from '../search/trial.ts';
import type { Fault, JudgedStage } from './walk.ts';

/** The faults that a walk has proven, with how far each reaches. */
export class KnownFaults {
  readonly all: Fault[] = [];
  readonly #bench: Bench;
  #model: Reference;

  constructor(bench: Bench) {
    this.#bench = bench;
    this.#model = bench.reference;
  }

  /** The reference with all of them. */
  get model(): Reference {
    return this.#model;
  }

  patches(): ModelPatch[] {
    return this.all.map((fault) => this.#patchOf(fault));
  }

  async add(faults: Fault[]): Promise<void> {
    this.all.push(...faults);
    await this.#repatch();
  }

  /** The keys are right, so what was found in this layer's queries is theirs alone. */
  async confineToQueries(layer: number): Promise<void> {
    for (const fault of this.all) {
      if (fault.judged.step === 'q_post_rope' && fault.layers.includes(layer)) fault.only = 'queryRope';
    }
    await this.#repatch();
  }

  /**
   * Extends to this layer the faults that earlier layers had at the same step, where they fit better than soundness
   * does. That also finds a fault in layers where it is too small to raise an alarm. A few samples can seldom show
   * that, so there a fault is taken to go on unless it fits worse: left out, it would build up into a false alarm.
   */
  async repeatIn(trial: Trial, { step }: JudgedStage, fresh: Stage[]): Promise<boolean> {
    const layers = [...new Set(fresh.flatMap((stage) => stage.layer ?? []))];
    const earlier = this.all.filter(
      (fault) =>
        fault.judged.step === step &&
        !fault.hypothesis.isLocal &&
        fault.layers.length > 0 &&
        !layers.every((layer) => fault.layers.includes(layer)),
    );
    const singles = earlier.map((fault) => [fault]);
    const without = trial.verdict.misfit ** 2;
    if (trial.recording.kind === 'dense' && trial.isAsGood(without, 0)) return false;
    for (const group of earlier.length > 1 ? [earlier, ...singles] : singles) {
      const patch = mergeModelPatches(group.map((fault) => this.#patchOf({ ...fault, layers })));
      const loss = await trial.loss(patch);
      const fits = trial.recording.kind === 'dense' ? !trial.isAsGood(without, loss) : trial.isAsGood(loss, without);
      if (!fits || !(await trial.judge(patch))?.passes) continue;
      for (const fault of group) fault.layers = [...new Set([...fault.layers, ...layers])];
      await this.#repatch();
      return true;
    }
    return false;
  }

  async actingOn(name: string, fresh: Stage[]): Promise<CauseId | null> {
    const { reference, replay } = this.#bench;
    const inTheseLayers = this.all.filter(
      ({ layers }) => layers.length === 0 || fresh.some((stage) => layers.includes(stage.layer ?? -1)),
    );
    for (const fault of inTheseLayers.toReversed()) {
      const alone = await patchedReference(this.#bench, [this.#patchOf(fault)]);
      if (differs(replay, reference, alone, name)) return fault.cause.id;
    }
    return null;
  }

  #patchOf(fault: Proven): ModelPatch {
    return patchOf(fault, this.#model.layerCount);
  }

  async #repatch(): Promise<void> {
    this.#model = await patchedReference(this.#bench, this.patches());
  }
}
