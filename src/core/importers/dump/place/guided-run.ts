// The model's run over a dump's first tokens, in which the tensors placed so far stand in for their stages. What follows
// a wrong tensor is then computed from it, as the runtime did, and can be known by its values again.
import { joinRows, sameItems } from '../../../compute/arrays.ts';
import { BUDGET, VALUE_BYTES } from '../../../memory-budget.ts';
import { HEAD, isOverVocabulary } from '../../../model/graph/head.ts';
import type { Model } from '../../../model/model.ts';
import type { TokenRows } from '../../../reference/operation.ts';
import { isByRow, runSteps, type RowStep } from '../../../reference/row-pass.ts';
import { allStages, type Stage } from '../../../reference/stages.ts';
import { advance, type Task } from '../../../task.ts';
import { selectRows } from '../../../trace/rows.ts';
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

/** What each stage computes from its inputs, by name: the rows of the compared tokens. */
export type Outputs = Map<string, Float32Array>;

interface Computed {
  inputs: Float32Array[];
  values: Float32Array;
  compared: Float32Array;
  standIn?: TokenRows;
  /** What later stages read: `values`, with the stand-in's rows. */
  passed: Float32Array;
}

/** Whether the values of a run over so many tokens are too many to keep. */
export function isTooLongToKeep({ spec }: Model, tokenCount: number): boolean {
  const width = spec.stages.reduce((sum, stage) => sum + (isOverVocabulary(stage.name) ? 0 : stage.width), 0);
  return tokenCount * width * VALUE_BYTES > 2 * BUDGET.replay;
}

export class GuidedRun {
  readonly slots: Slot[];
  /** The tokens whose rows are compared, ascending. */
  readonly compared: number[];
  readonly #tokens: number[];
  readonly #stages: Stage[];
  readonly #task: Task;
  readonly #keepsValues: boolean;
  /** For a stage that only copies: the slot that holds the same values. */
  readonly #twins = new Map<string, string>();
  #kept = new Map<string, Computed>();

  constructor(model: Model, tokens: number[], compared: number[], task: Task) {
    const own = new Map(allStages(model).map((stage) => [stage.name, stage]));
    this.#stages = [...own.values()].flatMap((stage) => [stage, ...innerValuesAfter(stage, own)]);
    this.#tokens = tokens.slice(0, Math.max(...compared) + 1);
    this.compared = compared;
    this.#task = task;
    this.#keepsValues = !isTooLongToKeep(model, this.#tokens.length);
    for (const { operation, name, step, inputs } of own.values()) {
      if (operation !== 'copy') continue;
      if (step) this.#twins.set(inputs[0], name);
      else this.#twins.set(name, inputs[0]);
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

  /** Where values are kept, only the stages whose inputs have changed since the last run are computed again. */
  async run(standIns: ReadonlyMap<string, TokenRows>): Promise<Outputs> {
    if (!this.#keepsValues) return this.#stream(standIns, Infinity);
    this.#kept = await this.#compute(standIns, Infinity);
    return outputsOf(this.#kept);
  }

  /** A run up to one stage, which is then forgotten. */
  async attempt(standIns: ReadonlyMap<string, TokenRows>, lastIndex: number): Promise<Outputs> {
    return this.#keepsValues ? outputsOf(await this.#compute(standIns, lastIndex)) : this.#stream(standIns, lastIndex);
  }

  async #stream(standIns: ReadonlyMap<string, TokenRows>, lastIndex: number): Promise<Outputs> {
    const stages = this.#stages.slice(0, lastIndex + 1);
    const headAt = stages.findIndex(({ name }) => name === HEAD);
    const [body, head] = headAt < 0 ? [stages, []] : [stages.slice(0, headAt), stages.slice(headAt)];
    const outputs: Outputs = new Map();
    /** The compared rows of what later stages read. */
    const passed: Outputs = new Map();
    const stepOf = (stage: Stage): RowStep => ({
      ...stage,
      rows: { first: 0, end: this.#tokens.length },
      isByRow: isByRow(stage),
      run: async (read, { first, end }) => {
        const { name, width } = stage;
        advance(this.#task, { label: "Placing the dump's tensors" });
        const inputs = stage.inputs.map((input) => read(input, { first, end }));
        const context = {
          tokens: this.#tokens.slice(first, end),
          firstToken: first,
          firstDecoded: this.#tokens.length,
        };
        const values = await stage.run(inputs, context);
        const standIn = standIns.get(name);
        const guided = standIn?.width === width ? overlaid(values, first, standIn) : values;
        const rows = this.compared.filter((token) => token >= first && token < end).map((token) => token - first);
        outputs.set(name, joinRows([outputs.get(name) ?? new Float32Array(), selectRows(values, width, rows)]));
        passed.set(name, joinRows([passed.get(name) ?? new Float32Array(), selectRows(guided, width, rows)]));
        return guided;
      },
    });
    await runSteps(body.map(stepOf));
    for (const stage of head) {
      const inputs = stage.inputs.map((name) => passed.get(name) as Float32Array);
      const values = await stage.run(inputs, { tokens: this.#tokens, firstToken: 0 });
      outputs.set(stage.name, values);
      passed.set(stage.name, values);
    }
    return outputs;
  }

  async #compute(standIns: ReadonlyMap<string, TokenRows>, lastIndex: number): Promise<Map<string, Computed>> {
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

function withStandIn(computed: Computed, standIn: TokenRows | undefined): Computed {
  const { values } = computed;
  if (!standIn || standIn.values.length === values.length) {
    return { ...computed, standIn, passed: standIn?.values ?? values };
  }
  return { ...computed, standIn, passed: overlaid(values, 0, standIn) };
}

/** `values`, whose first row is that of `firstToken`, with the stand-in's rows in their place. */
function overlaid(values: Float32Array, firstToken: number, standIn: TokenRows): Float32Array {
  const passed = values.slice();
  const offset = (standIn.firstToken - firstToken) * standIn.width;
  if (offset < passed.length) {
    passed.set(standIn.values.subarray(Math.max(0, -offset), passed.length - offset), Math.max(0, offset));
  }
  return passed;
}

function outputsOf(all: Map<string, Computed>): Outputs {
  return new Map([...all].map(([name, { compared }]) => [name, compared]));
}
