// The model's run over a dump's first tokens, in which the tensors placed so far stand in for their stages. What follows
// a wrong tensor is then computed from it, as the runtime did, and can be known by its values again.
import { joinRows, sameItems } from '../../../compute/arrays.ts';
import { HEAD } from '../../../model/graph/head.ts';
import type { Model } from '../../../model/model.ts';
import { allStages, type Stage } from '../../../reference/stages.ts';
import { advance, type Task } from '../../../task.ts';
import { innerValuesAfter } from './inner-values.ts';

/** A stage that a tensor may be. One without a `step` is an inner value, which no trace records. */
export interface Slot extends Pick<Stage, 'name' | 'step' | 'layer' | 'operation' | 'width'> {
  /** In the order of computing. */
  index: number;
  /** Its name without the layer. */
  role: string;
  /** The slots that it is computed from. */
  inputs: string[];
}

/** Consecutive rows of a tensor. */
export interface Rows {
  firstToken: number;
  width: number;
  values: Float32Array;
}

/** What each stage computes from its inputs, by name: the rows of the compared tokens. */
export type Outputs = Map<string, Float32Array>;

interface Computed {
  inputs: Float32Array[];
  values: Float32Array;
  compared: Float32Array;
  standIn?: Rows;
  /** What later stages read: `values`, with the stand-in's rows. */
  passed: Float32Array;
}

export class GuidedRun {
  readonly slots: Slot[];
  /** The tokens whose rows are compared, ascending. */
  readonly compared: number[];
  readonly #tokens: number[];
  readonly #stages: Stage[];
  readonly #task: Task;
  /** For a stage that only copies: the slot that holds the same values. */
  readonly #twins = new Map<string, string>();
  #kept = new Map<string, Computed>();

  constructor(model: Model, tokens: number[], compared: number[], task: Task) {
    const own = new Map(allStages(model).map((stage) => [stage.name, stage]));
    this.#stages = [...own.values()].flatMap((stage) => [stage, ...innerValuesAfter(stage, own)]);
    this.#tokens = tokens.slice(0, Math.max(...compared) + 1);
    this.compared = compared;
    this.#task = task;
    for (const { operation, name, step, inputs } of own.values()) {
      if (operation === 'copy') {
        this.#twins.set(...((step ? [inputs[0], name] : [name, inputs[0]]) as [string, string]));
      }
    }
    this.slots = this.#stages.flatMap(({ name, step, layer, operation, width, inputs }, index) => {
      const role = name.replace(/^layers\.\d+\./, '');
      const slot = {
        name,
        step,
        layer,
        operation,
        width,
        index,
        role,
        inputs: inputs.map((input) => this.slotName(input)),
      };
      return this.#twins.has(name) ? [] : [slot];
    });
  }

  /** Without Q and K norms, `layers.0.q_proj` is `layers.0.q_pre_rope`. */
  slotName(stage: string): string {
    return this.#twins.get(stage) ?? stage;
  }

  /** Only the stages whose inputs have changed since the last run are computed again. */
  async run(standIns: ReadonlyMap<string, Rows>): Promise<Outputs> {
    this.#kept = await this.#compute(standIns, Infinity);
    return outputsOf(this.#kept);
  }

  /** A run up to one stage, which is then forgotten. */
  async attempt(standIns: ReadonlyMap<string, Rows>, lastIndex: number): Promise<Outputs> {
    return outputsOf(await this.#compute(standIns, lastIndex));
  }

  async #compute(standIns: ReadonlyMap<string, Rows>, lastIndex: number): Promise<Map<string, Computed>> {
    const all = new Map<string, Computed>();
    let isPastHead = false;
    for (const stage of this.#stages.slice(0, lastIndex + 1)) {
      const { name, width } = stage;
      // The head is as wide as the vocabulary, so it is run on the compared rows alone.
      const sources = stage.inputs.map((input) => all.get(input) as Computed);
      const inputs = sources.map(({ passed }) => passed);
      isPastHead ||= name === HEAD;
      let computed = this.#kept.get(name);
      if (!computed || !sameItems(computed.inputs, inputs)) {
        if (stage.operation === 'attention') advance(this.#task, { label: "Placing the dump's tensors" });
        const given = name === HEAD ? [this.#comparedRows(inputs[0])] : inputs;
        const values = await stage.run(given, { tokens: this.#tokens, firstToken: 0 });
        const compared = isPastHead ? values : this.#comparedRows(values);
        const { standIn, passed } = computed ?? {};
        const isReplaced = standIn?.values === passed && passed !== undefined;
        computed = { inputs, values, compared, ...(isReplaced ? { standIn, passed } : { passed: values }) };
      }
      const standIn = isPastHead || standIns.get(name)?.width !== width ? undefined : standIns.get(name);
      all.set(name, computed.standIn === standIn ? computed : withStandIn(computed, standIn));
    }
    return all;
  }

  #comparedRows(values: Float32Array): Float32Array {
    const width = values.length / this.#tokens.length;
    return joinRows(this.compared.map((token) => values.slice(token * width, (token + 1) * width)));
  }
}

function withStandIn(computed: Computed, standIn: Rows | undefined): Computed {
  const { values } = computed;
  if (!standIn || standIn.values.length === values.length) {
    return { ...computed, standIn, passed: standIn?.values ?? values };
  }
  const passed = values.slice();
  const offset = standIn.firstToken * standIn.width;
  if (offset < passed.length) passed.set(standIn.values.subarray(0, passed.length - offset), offset);
  return { ...computed, standIn, passed };
}

function outputsOf(all: Map<string, Computed>): Outputs {
  return new Map([...all].map(([name, { compared }]) => [name, compared]));
}
