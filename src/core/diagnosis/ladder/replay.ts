import { sameItems } from '../../compute/arrays.ts';
import { FaultlineError } from '../../errors.ts';
import { HEAD, isOverVocabulary } from '../../model/graph/head.ts';
import type { Operation } from '../../model/graph/settings.ts';
import type { Weight } from '../../model/weight.ts';
import { costWithFaults } from '../../reference/faults/index.ts';
import type { StageContext } from '../../reference/operation.ts';
import type { Reference } from '../../reference/reference.ts';
import type { Stage } from '../../reference/stages.ts';
import { rowOf, selectRows } from '../../trace/rows.ts';
import type { DenseRecording } from '../../trace/trace.ts';
import {
  coarser,
  disturbRecording,
  hasReplayableRounding,
  roundingOf,
  roundProductInput,
  runDisturbed,
  type NoiseModel,
} from './noise.ts';
import { inputNames, type PhasedStage, phasedStage, samePhasedStage, stagesBehind } from './phased-stage.ts';
import { disturbedChoices, marginsOf, takenChoices, type Choices, type Routing } from './routing.ts';

/** The tokens that a candidate ran. */
export interface Sequence {
  tokens: number[];
  promptTokens: number;
  /** The tokens whose logits are wanted: a row of them can be larger than all else that a token makes. */
  logitRows: number[];
  /** The recordings that every replay starts from, where the layers before them are not judged. */
  given?: ReadonlyMap<string, DenseRecording>;
}

export interface StageValues {
  stage: Stage;
  inputs: Float32Array[];
  output: Float32Array;
}

/** A stage's output, with what it was made from. */
interface Computed {
  stage: PhasedStage;
  inputs: Float32Array[];
  output: Float32Array;
  /** Whether `output` is the runtime's own, but for F32's last digits. */
  isExact: boolean;
  /** Whether the product's input was rounded as the runtime rounds it. */
  roundsInput: boolean;
  /** For a router: what was known of the candidate's choices. */
  routing: Routing | undefined;
  /** By draw. */
  disturbed: (
    { inputs: Float32Array[]; noise: NoiseModel; output: Float32Array; margins?: Float32Array } | undefined
  )[];
}

/** Runtimes differ too much in how they add these up for a replay to give their very values. */
const LONG_SUMS: Operation[] = ['attention', 'experts', 'delta_rule', 'module'];

/** Of one value, in multiply-adds. */
const DERIVING_COST = 200;

/** `trial` results are kept apart, so that a search for a cause never evicts what the ladder will need again. */
export type Purpose = 'ladder' | 'trial';

/**
 * Computes any stage of any variant of the reference from the candidate's own recorded values, going back to the
 * nearest stages that were recorded whole. A stage whose settings, weights and inputs are unchanged is not run again.
 */
export class Replay {
  readonly sequence: Sequence;
  readonly noise: NoiseModel;
  /** Multiply-adds so far: a measure of time that is the same on every machine. */
  work = 0;
  /** By router: what is known of the candidate's choices, and each row's margin as last measured. */
  routing = new Map<string, Routing>();
  margins = new Map<string, Float32Array>();
  #anchors = new Map<string, DenseRecording>();
  #replaysRounding = true;
  #moduleType: StageContext['moduleType'];
  #unrounded: Replay | null = null;
  readonly #computed: Record<Purpose, Map<string, Computed>> = { ladder: new Map(), trial: new Map() };
  readonly #overlaid = new WeakMap<Float32Array, { anchor: DenseRecording; values: Float32Array }>();
  readonly #used = new WeakSet<Weight>();
  readonly #allRows: number[];

  constructor(sequence: Sequence, noise: NoiseModel) {
    this.sequence = sequence;
    this.noise = noise;
    this.#allRows = sequence.tokens.map((_, row) => row);
    for (const [name, recording] of sequence.given ?? []) this.anchor(name, recording);
  }

  /** Later stages take these rows as their input, in place of computed ones. Null takes them back. */
  anchor(name: string, recording: DenseRecording | null): void {
    if (recording) this.#anchors.set(name, recording);
    else this.#anchors.delete(name);
  }

  isAnchored(name: string): boolean {
    return this.#anchors.get(name)?.rows.length === this.#allRows.length;
  }

  /** The stages that must run to give `name`, itself last. */
  span(model: Reference, name: string): Stage[] {
    return stagesBehind(model, name, (input) => this.isAnchored(input));
  }

  /** The same replay, with every rounding left to the allowance. Null where that changes nothing of the stage `name`. */
  async withoutRounding(model: Reference, name: string, purpose: Purpose): Promise<Replay | null> {
    const span = await this.#runSpan(model, name, purpose);
    if (![...span.values()].some(({ roundsInput }) => roundsInput)) return null;
    this.#unrounded ??= new Replay(this.sequence, this.noise);
    this.#unrounded.#anchors = this.#anchors;
    this.#unrounded.routing = this.routing;
    this.#unrounded.margins = this.margins;
    this.#unrounded.#replaysRounding = false;
    return this.#unrounded;
  }

  /** The stage `name` as Transformers gives it in the candidate's precision. Null where it has no such run. */
  async inOwnPrecision(model: Reference, name: string): Promise<DenseRecording | null> {
    const { precision } = this.noise;
    if (precision === 'f32' || !this.span(model, name).some(({ operation }) => operation === 'module')) return null;
    const narrow = new Replay(this.sequence, this.noise);
    narrow.#anchors = this.#anchors;
    narrow.routing = this.routing;
    narrow.margins = this.margins;
    narrow.#moduleType = precision;
    try {
      return await narrow.expected(model, name, 'trial');
    } catch (error) {
      if (error instanceof FaultlineError && error.code === 'bad-patch') return null;
      throw error;
    }
  }

  /** Lets go of everything computed, once nothing later depends on it. */
  forget(): void {
    this.#computed.ladder.clear();
    this.#computed.trial.clear();
    this.#unrounded = null;
  }

  /** What the stage `name` should give. */
  async expected(model: Reference, name: string, purpose: Purpose): Promise<DenseRecording> {
    const { stage, output } = (await this.#runSpan(model, name, purpose)).get(name) as Computed;
    return { kind: 'dense', width: stage.prefill.width, rows: this.#rowsOf(name), values: output };
  }

  /** The first input of the stage `name`, and its output. */
  async readAndGiven(model: Reference, name: string, purpose: Purpose): Promise<[Float32Array, Float32Array]> {
    const { inputs, output } = (await this.#runSpan(model, name, purpose)).get(name) as Computed;
    return [inputs[0], output];
  }

  /** What each stage of the span of `name` reads, and what it gives. */
  async spanValues(model: Reference, name: string, purpose: Purpose = 'ladder'): Promise<StageValues[]> {
    const span = await this.#runSpan(model, name, purpose);
    return [...span.values()].map(({ stage, inputs, output }) => ({ stage: stage.prefill, inputs, output }));
  }

  /** The same values as `expected`, as a sound runtime of the candidate's precision might give them. */
  async disturbed(model: Reference, name: string, purpose: Purpose, draw: number): Promise<Float32Array> {
    const noise = this.#noiseFor(model);
    const outputs = new Map<string, Float32Array>();
    for (const [stageName, computed] of await this.#runSpan(model, name, purpose)) {
      const inputs = this.#inputsOf(computed.stage, outputs);
      const known = computed.disturbed[draw];
      if (known?.noise === noise && sameItems(known.inputs, inputs)) {
        if (known.margins && draw === 0) this.margins.set(stageName, known.margins);
        outputs.set(stageName, known.output);
        continue;
      }
      const names = inputNames(computed.stage);
      const held = inputs.map((values, index) =>
        this.#anchors.has(names[index]) ? disturbRecording(names[index], values, noise) : values,
      );
      const exactOutput = sameItems(held, computed.inputs) ? computed.output : null;
      const { roundsInput } = computed;
      const { margins, choices } = await this.#disturbRouting(computed, held[0], noise, draw);
      const output = await this.#inBothPhases(computed.stage, held, (stage, selected, context) =>
        runDisturbed(
          { stage, context: { ...context, choices }, inputs: selected, exactOutput, roundsInput, draw },
          noise,
        ),
      );
      computed.disturbed[draw] = { inputs, noise, output, margins };
      outputs.set(stageName, output);
    }
    return outputs.get(name) as Float32Array;
  }

  /** The first draw of the noise measures a router's margins. */
  async #disturbRouting(
    { stage: { prefill: router }, inputs: [logits], output: shares, routing }: Computed,
    disturbedLogits: Float32Array,
    noise: NoiseModel,
    draw: number,
  ): Promise<{ margins?: Float32Array; choices?: Choices }> {
    if (router.operation !== 'router') return {};
    const measured = draw === 0 ? undefined : this.margins.get(router.name);
    const margins = measured ?? marginsOf(logits, disturbedLogits, router.width, roundingOf(noise.precision));
    this.margins.set(router.name, margins);
    return { margins, choices: await disturbedChoices(router, { logits, shares }, { margins, routing }, draw) };
  }

  #noiseFor({ precision: { activations } }: Reference): NoiseModel {
    const precision = coarser(this.noise.precision, activations);
    return precision === this.noise.precision ? this.noise : { ...this.noise, precision };
  }

  async #runSpan(model: Reference, name: string, purpose: Purpose): Promise<Map<string, Computed>> {
    const results = new Map<string, Computed>();
    const outputs = new Map<string, Float32Array>();
    for (const { name: stageName } of this.span(model, name)) {
      const stage = phasedStage(model, stageName);
      const inputs = this.#inputsOf(stage, outputs);
      let computed = [this.#computed.ladder.get(stageName), this.#computed.trial.get(stageName)].find(
        (known) =>
          known &&
          known.routing === this.routing.get(stageName) &&
          sameItems(known.inputs, inputs) &&
          samePhasedStage(known.stage, stage),
      );
      if (!computed) {
        const hasExactInputs = stage.prefill.inputs.every((input) => results.get(input)?.isExact ?? true);
        computed = await this.#compute(stage, inputs, hasExactInputs, this.#noiseFor(model));
      }
      this.#computed[purpose].set(stageName, computed);
      results.set(stageName, computed);
      outputs.set(stageName, computed.output);
    }
    return results;
  }

  async #compute(
    stage: PhasedStage,
    inputs: Float32Array[],
    hasExactInputs: boolean,
    noise: NoiseModel,
  ): Promise<Computed> {
    const { name, operation, weights } = stage.prefill;
    const routing = this.routing.get(name);
    // An input that is a little off rounds to other steps, and replaying those would only add noise.
    const roundsInput = this.#replaysRounding && hasExactInputs && hasReplayableRounding(stage.prefill, noise);
    const held = roundsInput ? inputs.with(0, roundProductInput(inputs[0], weights[0], noise)) : inputs;
    const output = await this.#inBothPhases(stage, held, async (one, selected, context) => {
      if (one.operation !== 'router') return one.run(selected, context);
      const choices = await takenChoices(one, selected[0], this.margins.get(name), routing?.preferred);
      return one.run(selected, { ...context, choices });
    });
    const isExact = operation === 'linear' ? roundsInput : hasExactInputs && !LONG_SUMS.includes(operation);
    return { stage, inputs, output, isExact, roundsInput, routing, disturbed: [] };
  }

  #inputsOf(stage: PhasedStage, outputs: ReadonlyMap<string, Float32Array>): Float32Array[] {
    return inputNames(stage).map((name) => {
      const anchor = this.#anchors.get(name);
      if (anchor && this.isAnchored(name)) return anchor.values;
      const computed = outputs.get(name) as Float32Array;
      return anchor ? this.#overlay(computed, anchor) : computed;
    });
  }

  /** Computed rows, with those that the candidate recorded put in their place. */
  #overlay(computed: Float32Array, anchor: DenseRecording): Float32Array {
    const known = this.#overlaid.get(computed);
    if (known?.anchor === anchor) return known.values;
    const values = computed.slice();
    anchor.rows.forEach((token, index) => values.set(rowOf(anchor, index), token * anchor.width));
    this.#overlaid.set(computed, { anchor, values });
    return values;
  }

  #rowsOf(name: string): number[] {
    return isOverVocabulary(name) ? this.sequence.logitRows : this.#allRows;
  }

  /** A matrix that a patch has changed is made value by value, when it is first used. */
  #countDerived(weights: Weight[]): void {
    for (const weight of weights) {
      if (weight.packedType !== 'F32' || this.#used.has(weight)) continue;
      this.#used.add(weight);
      this.work += DERIVING_COST * weight.rows * weight.columns;
    }
  }

  /** Prompt rows come from the prefill stage, later rows from the decode stage. */
  async #inBothPhases(
    { prefill, decode }: PhasedStage,
    allInputs: Float32Array[],
    run: (stage: Stage, inputs: Float32Array[], context: StageContext) => Promise<Float32Array>,
  ): Promise<Float32Array> {
    const { tokens, promptTokens, logitRows } = this.sequence;
    const context = { tokens, firstToken: 0, firstDecoded: promptTokens, moduleType: this.#moduleType };
    const rows = this.#rowsOf(prefill.name);
    const needsSelecting = prefill.name === HEAD && logitRows.length < tokens.length;
    const inputs = needsSelecting
      ? allInputs.map((input) => selectRows(input, input.length / tokens.length, logitRows))
      : allInputs;

    this.work += costWithFaults(prefill, rows.length) + (decode ? costWithFaults(decode, rows.length) : 0);
    this.#countDerived([...prefill.weights, ...(decode?.weights ?? [])]);
    const output = await run(prefill, inputs.slice(0, prefill.inputs.length), context);
    const firstDecodeRow = rows.findIndex((token) => token >= promptTokens);
    if (!decode || firstDecodeRow < 0) return output;
    const joined = output.slice();
    const start = firstDecodeRow * prefill.width;
    const decodeInputs = inputs.slice(inputs.length - decode.inputs.length);
    joined.set((await run(decode, decodeInputs, context)).subarray(start), start);
    return joined;
  }
}
