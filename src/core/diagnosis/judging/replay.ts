import { integers, joinRows } from '../../compute/arrays.ts';
import { FaultlineError } from '../../errors.ts';
import { isOverVocabulary } from '../../model/graph/head.ts';
import type { Operation } from '../../model/graph/settings.ts';
import type { Reference } from '../../reference/reference.ts';
import type { RowRange } from '../../reference/row-pass.ts';
import type { Stage } from '../../reference/stages.ts';
import type { DenseRecording } from '../../trace/trace.ts';
import { costOfRows, Evaluator, type ReplayNode, type Sequence, type Source, type SharedState } from './evaluator.ts';
import { coarser, hasReplayableRounding, type NoiseModel } from './noise.ts';
import { inputNames, phasedStage, samePhasedStage, stagesBehind } from './phased-stage.ts';
import type { Routing } from './routing.ts';
import type { Draw } from './value-cache.ts';

/** Each has a row for every token. In a replay that has a focus, the rows outside it are zeros. */
export interface StageValues {
  stage: Stage;
  inputs: Float32Array[];
  output: Float32Array;
}

/** Runtimes differ too much in how they add these up for a replay to give their very values. */
const LONG_SUMS: Operation[] = ['attention', 'experts', 'delta_rule', 'module'];

/** `trial` results are kept apart, so that a search for a cause never evicts what the walk will need again. */
export type Purpose = 'walk' | 'trial';

/** What a replay shares with those that are derived from it, and how they differ. */
interface ReplaySettings extends Omit<SharedState, 'sequence'> {
  anchors: Map<string, DenseRecording>;
  routing: Map<string, Routing>;
  replaysRounding: boolean;
  /** The only tokens whose rows are wanted. Null for all. */
  focus: RowRange[] | null;
}

/**
 * Computes any stage of any variant of the reference from the candidate's own recorded values, going back to the
 * nearest stages that were recorded whole. A stage whose settings, weights and inputs are unchanged is not run again,
 * as long as there is room to keep it.
 */
export class Replay {
  readonly sequence: Sequence;
  readonly noise: NoiseModel;
  /** By router: what is known of the candidate's choices, and each row's margin as last measured. */
  readonly routing: Map<string, Routing>;
  readonly margins: Map<string, Float32Array>;
  readonly #settings: ReplaySettings;
  readonly #evaluator: Evaluator;
  readonly #nodes: Record<Purpose, Map<string, ReplayNode>> = { walk: new Map(), trial: new Map() };
  #unrounded: Replay | null = null;

  constructor(sequence: Sequence, noise: NoiseModel, settings: Partial<ReplaySettings> = {}) {
    this.sequence = sequence;
    this.noise = noise;
    const fresh = { anchors: new Map(sequence.given), routing: new Map(), margins: new Map(), meter: { work: 0 } };
    this.#settings = { ...fresh, replaysRounding: true, moduleType: undefined, focus: null, ...settings };
    this.routing = this.#settings.routing;
    this.margins = this.#settings.margins;
    this.#evaluator = new Evaluator({ ...this.#settings, sequence });
  }

  /** Multiply-adds so far: a measure of time that is the same on every machine. */
  get work(): number {
    return this.#settings.meter.work;
  }

  set work(work: number) {
    this.#settings.meter.work = work;
  }

  /** Later stages take these rows as their input, in place of computed ones. Null takes them back. */
  anchor(name: string, recording: DenseRecording | null): void {
    if (recording) this.#settings.anchors.set(name, recording);
    else this.#settings.anchors.delete(name);
  }

  isAnchored(name: string): boolean {
    return this.#settings.anchors.get(name)?.rows.length === this.sequence.tokens.length;
  }

  /** The stages that must run to give `name`, itself last. */
  span(model: Reference, name: string): Stage[] {
    return stagesBehind(model, name, (input) => this.isAnchored(input));
  }

  /** Of running the stages once, for the rows that are wanted. */
  costOf(stages: readonly Stage[]): number {
    const ranges = this.#settings.focus ?? [{ first: 0, end: this.sequence.tokens.length }];
    return stages
      .flatMap((stage) => ranges.map((rows) => costOfRows(stage, rows)))
      .reduce((sum, cost) => sum + cost, 0);
  }

  /** The same replay for a few ranges of tokens, which ascend. Its work counts as this one's. */
  focusedOn(focus: RowRange[]): Replay {
    const logitRows = this.sequence.logitRows.filter((row) =>
      focus.some(({ first, end }) => row >= first && row < end),
    );
    const own = { focus, routing: new Map(this.routing), margins: new Map(this.margins) };
    return new Replay({ ...this.sequence, logitRows }, this.noise, { ...this.#settings, ...own });
  }

  /** The same replay, with every rounding left to the allowance. Null where that changes nothing of the stage `name`. */
  withoutRounding(model: Reference, name: string, purpose: Purpose): Replay | null {
    if (!this.#nodesOf(model, name, purpose).some(({ roundsInput }) => roundsInput)) return null;
    return (this.#unrounded ??= this.#variant({ replaysRounding: false }));
  }

  /** The stage `name` as Transformers gives it in the candidate's precision. Null where it has no such run. */
  async inOwnPrecision(model: Reference, name: string): Promise<DenseRecording | null> {
    const { precision } = this.noise;
    if (precision === 'f32' || !this.span(model, name).some(({ operation }) => operation === 'module')) return null;
    try {
      return await this.#variant({ moduleType: precision }).expected(model, name, 'trial');
    } catch (error) {
      if (error instanceof FaultlineError && error.code === 'bad-patch') return null;
      throw error;
    }
  }

  /** Lets go of everything computed, once nothing later depends on it. */
  forget(): void {
    this.#nodes.walk.clear();
    this.#nodes.trial.clear();
    this.#evaluator.forget();
    this.#unrounded = null;
  }

  /** What the stage `name` should give, in the rows that are wanted. */
  async expected(model: Reference, name: string, purpose: Purpose): Promise<DenseRecording> {
    const node = this.#nodesOf(model, name, purpose).at(-1) as ReplayNode;
    const rows = isOverVocabulary(name)
      ? this.sequence.logitRows
      : this.#rangesOf(name).flatMap(({ first, end }) => integers(first, end - 1));
    return {
      kind: 'dense',
      width: node.stage.prefill.width,
      rows,
      values: await this.#valuesOf(node, 'exact', purpose),
    };
  }

  /** The same values as `expected`, as a correct runtime of the candidate's precision might give them. */
  disturbed(model: Reference, name: string, purpose: Purpose, draw: number): Promise<Float32Array> {
    const nodes = this.#nodesOf(model, name, purpose);
    for (const { stage, margins } of draw === 0 ? nodes : []) {
      if (margins) this.margins.set(stage.prefill.name, margins);
    }
    return this.#valuesOf(nodes.at(-1) as ReplayNode, draw, purpose);
  }

  /** What `digest` makes of each stage of the span of `name` that is wanted, with what that reads and gives. */
  async spanValues<Digest>(
    { model, name, purpose = 'walk' }: { model: Reference; name: string; purpose?: Purpose },
    digest: (values: StageValues) => Digest,
    wants: (stage: Stage) => boolean = () => true,
  ): Promise<Digest[]> {
    const digests: Digest[] = [];
    for (const node of this.#nodesOf(model, name, purpose).filter(({ stage }) => wants(stage.prefill))) {
      const stage = node.stage.prefill;
      const output = await this.#inEveryRow({ name: stage.name, node, anchor: undefined });
      const inputs: Float32Array[] = [];
      for (const source of node.sources) inputs.push(await this.#inEveryRow(source));
      digests.push(digest({ stage, inputs, output }));
    }
    return digests;
  }

  /** It does not count its work as this one's. */
  #variant(changes: Partial<ReplaySettings>): Replay {
    return new Replay(this.sequence, this.noise, { ...this.#settings, meter: { work: 0 }, ...changes });
  }

  #rangesOf(name: string): RowRange[] {
    const { focus } = this.#settings;
    return focus && !isOverVocabulary(name) ? focus : [this.#evaluator.allRows(name)];
  }

  async #valuesOf(node: ReplayNode, draw: Draw, purpose: Purpose): Promise<Float32Array> {
    const parts: Float32Array[] = [];
    for (const rows of this.#rangesOf(node.stage.prefill.name)) {
      parts.push(await this.#evaluator.valuesOf(node, rows, draw, purpose === 'walk'));
    }
    return joinRows(parts);
  }

  async #inEveryRow(source: Source): Promise<Float32Array> {
    const all = this.#evaluator.allRows(source.name);
    let values: Float32Array | undefined;
    for (const rows of this.#rangesOf(source.name)) {
      const part = await this.#evaluator.valuesOfSource(source, rows);
      if (rows.end - rows.first === all.end) return part;
      const width = part.length / (rows.end - rows.first);
      (values ??= new Float32Array(all.end * width)).set(part, rows.first * width);
    }
    return values as Float32Array;
  }

  /** Those of the span of `name`, in order. Nothing is computed yet. */
  #nodesOf(model: Reference, name: string, purpose: Purpose): ReplayNode[] {
    const nodes = new Map<string, ReplayNode>();
    for (const { name: stageName } of this.span(model, name)) {
      const stage = phasedStage(model, stageName);
      const sources = inputNames(stage).map((input) => ({
        name: input,
        node: this.isAnchored(input) ? undefined : nodes.get(input),
        anchor: this.#settings.anchors.get(input),
      }));
      const known = [this.#nodes.walk.get(stageName), this.#nodes.trial.get(stageName)];
      const isSame = (node: ReplayNode): boolean =>
        node.routing === this.routing.get(stageName) &&
        sameSources(node.sources, sources) &&
        samePhasedStage(node.stage, stage);
      const node = known.find((one) => one && isSame(one)) ?? this.#newNode(stage, sources, model);
      const replaced = this.#nodes[purpose].get(stageName);
      if (replaced && replaced !== node && known[0] !== known[1]) this.#evaluator.forget(replaced);
      this.#nodes[purpose].set(stageName, node);
      nodes.set(stageName, node);
    }
    return [...nodes.values()];
  }

  #newNode(stage: ReplayNode['stage'], sources: Source[], model: Reference): ReplayNode {
    const { name, operation, inputs } = stage.prefill;
    const precision = coarser(this.noise.precision, model.precision.activations);
    const noise = precision === this.noise.precision ? this.noise : { ...this.noise, precision };
    const hasExactInputs = sources.slice(0, inputs.length).every(({ node }) => node?.isExact ?? true);
    // An input that is a little off rounds to other steps, and replaying those would only add noise.
    const roundsInput = this.#settings.replaysRounding && hasExactInputs && hasReplayableRounding(stage.prefill, noise);
    const isExact = operation === 'linear' ? roundsInput : hasExactInputs && !LONG_SUMS.includes(operation);
    const [routing, knownMargins] = [this.routing.get(name), this.margins.get(name)];
    return { stage, sources, noise, isExact, roundsInput, routing, knownMargins };
  }
}

function sameSources(first: Source[], second: Source[]): boolean {
  const isSame = ({ node, anchor }: Source, index: number): boolean =>
    node === second[index].node && anchor === second[index].anchor;
  return first.length === second.length && first.every(isSame);
}
