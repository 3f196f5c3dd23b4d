// Places a log's nodes in the model's graph. A weight's name gives the stage that reads it, and the stage says what the
// node received. Nodes' own names repeat, and many have none, so they count only where no weight leads.
import { valueCount } from '../../formats/shape.ts';
import type { Blueprint } from '../../model/graph/decoder.ts';
import { RESIDUAL_ROLE } from '../../model/graph/read-settings.ts';
import type { StageSpec } from '../../model/spec.ts';
import type { Place } from '../../model/weights/layout.ts';
import { tensorsFor } from '../../model/weights/tensor-names.ts';
import { onceFor } from '../../once.ts';
import { spreadShares } from './expert-shares.ts';
import type { LoggedTensor } from './parse-log.ts';

interface Reader {
  stage: StageSpec;
  place: Place;
}

/** For each operation, the op of the node that applies its weight. */
const WEIGHT_OPS: Partial<Record<StageSpec['operation'], string>> = {
  linear: 'MUL_MAT',
  norm: 'MUL',
  scale: 'MUL',
  convolution: 'SSM_CONV',
};
const PART_NAMES: Partial<Record<string, string>> = { Q: 'q_proj', K: 'k_proj', V: 'v_proj' };

/** The tensor of each step of one forward pass, in the order they were computed. */
export function followGraph(pass: readonly LoggedTensor[], model: Blueprint): Map<string, LoggedTensor> {
  const placer = new NodePlacer(model);
  for (const node of pass) placer.read(node);
  return placer.steps();
}

class NodePlacer {
  readonly #stages: Map<string, StageSpec>;
  /** By the name of a GGUF tensor. Several stages may each read a part of one. */
  readonly #readers = new Map<string, Reader[]>();
  readonly #consumers = new Map<StageSpec, StageSpec[]>();
  readonly #latest = new Map<string, LoggedTensor>();
  /** In the order they were computed. */
  readonly #sources = new Map<LoggedTensor, (LoggedTensor | undefined)[]>();
  readonly #stageOf = new Map<LoggedTensor, StageSpec>();
  readonly #nodeOf = new Map<StageSpec, LoggedTensor>();
  /** The stages whose product was part of a larger one. */
  readonly #fused: StageSpec[] = [];

  constructor({ spec, layout }: Blueprint) {
    this.#stages = new Map(spec.stages.map((stage) => [stage.name, stage]));
    for (const stage of spec.stages.filter(({ operation }) => operation !== 'copy')) {
      for (const input of this.#inputsOf(stage)) append(this.#consumers, input, stage);
      const weights = WEIGHT_OPS[stage.operation] ? stage.weights.filter((name) => layout.weights.has(name)) : [];
      for (const { tensor, place } of weights.flatMap((name) => tensorsFor(layout, name, 'gguf'))) {
        // llama.cpp multiplies by a head's own matrix at another point than the graph does.
        if (!place.heads) append(this.#readers, tensor, { stage, place });
      }
    }
  }

  steps(): Map<string, LoggedTensor> {
    const order = new Map([...this.#sources.keys()].map((node, index) => [node, index]));
    const steps = [...this.#stages.values()].flatMap((stage): [string, LoggedTensor][] => {
      const node = stage.step === null ? undefined : this.#nodeOf.get(this.#original(stage.name));
      return node ? [[stage.name, node]] : [];
    });
    return new Map(steps.sort(([, first], [, second]) => (order.get(first) ?? 0) - (order.get(second) ?? 0)));
  }

  read(node: LoggedTensor): void {
    const sources = node.sources.map((name) => this.#latest.get(name));
    this.#sources.set(node, sources);
    this.#latest.set(node.name, node);
    const weight = node.sources.find((name) => this.#readers.has(name));
    if (weight) this.#readWeighted(node, weight);
    else this.#readUnweighted(node);
    this.#readName(node);
  }

  #readWeighted(node: LoggedTensor, weight: string): void {
    const readers = this.#readers.get(weight) ?? [];
    const [{ stage, place }] = readers;
    // The head may be scaled or capped next. The logits go by their name.
    if (stage.layer === null && stage.operation === 'linear') return;
    const isBias = weight.endsWith('.bias');
    if (node.op !== (isBias ? 'ADD' : WEIGHT_OPS[stage.operation])) return;
    if (!isBias) this.#placeInput(stage, this.#sourcesOf(node).find(Boolean));
    if (place.part) this.#fused.push(...readers.map((reader) => reader.stage));
    else if (stage.operation !== 'scale' || stage.settings.factor === 1) this.#place(stage, node);
  }

  /** `operand` is what the stage's weight was applied to. */
  #placeInput(stage: StageSpec, operand: LoggedTensor | undefined): void {
    const [input] = this.#inputsOf(stage);
    if (!operand) return;
    if (stage.operation === 'convolution') {
      // Time is its first axis, and the tokens follow the state.
      const tokens = operand.op === 'CONCAT' ? this.#sourcesOf(operand)[1] : undefined;
      if (tokens?.op === 'TRANSPOSE') this.#infer(input, this.#sourcesOf(tokens)[0]);
    } else if (stage.operation === 'norm') {
      if (isNorm(operand)) this.#infer(input, this.#sourcesOf(operand)[0]);
    } else if (stage.operation !== 'scale' || stage.settings.factor === 1) {
      this.#infer(input, operand);
    }
  }

  #readUnweighted(node: LoggedTensor): void {
    const [first, second] = this.#sourcesOf(node);
    const input = this.#known(first);
    const placeAtConsumer = (fits: (stage: StageSpec) => boolean): void =>
      this.#place(input && this.#consumers.get(input)?.find(fits), node);
    if (node.op === 'ROPE') {
      placeAtConsumer(({ operation }) => operation === 'rope');
    } else if (isNorm(node)) {
      placeAtConsumer(({ operation, weights }) => operation === 'norm' && weights.length === 0);
    } else if (node.op === 'MUL' && input?.operation === 'rope' && input.settings.temperature) {
      this.#place(input, node);
    } else if (node.op === 'ADD' && first && second) {
      const streams = [input, this.#known(second)].flatMap((stage) => stage ?? []);
      const addsTo = (stream: StageSpec): StageSpec[] =>
        (this.#consumers.get(stream) ?? []).filter(
          (sum) => sum.role === RESIDUAL_ROLE && this.#inputsOf(sum)[0] === stream,
        );
      this.#place(streams.flatMap(addsTo)[0], node);
    } else if (node.op === 'RESHAPE' && input && first && first === this.#nodeOf.get(input)) {
      // With an axis for the heads, more of the same values are printed.
      if (node.values.size > first.values.size) this.#nodeOf.set(input, node);
    }
  }

  #readName(node: LoggedTensor): void {
    if (node.name === 'result_output') return this.#place(this.#original('logits'), node);
    const [, base, number] = /^(ffn_moe_out|ffn_moe_weighted|[QKV]cur)-(\d{1,4})$/.exec(node.name) ?? [];
    if (!base) return;
    const layer = Number(number);
    if (base === 'ffn_moe_out') {
      this.#infer(this.#stageIn(layer, 'experts'), node);
    } else if (base === 'ffn_moe_weighted') {
      this.#readShares(layer, this.#sourcesOf(node)[1]);
    } else if (/^(VIEW|CONT|RESHAPE)$/.test(node.op ?? '')) {
      const part = this.#fused.findLast((stage) => stage.layer === layer && stage.role === PART_NAMES[base[0]]);
      if (part && !this.#nodeOf.has(part)) this.#infer(part, node);
    }
  }

  #readShares(layer: number, shares: LoggedTensor | undefined): void {
    const [router, chosen] = [this.#stageIn(layer, 'router'), this.#latest.get(`ffn_moe_topk-${layer}`)];
    // Where each expert has a scale of its own, llama.cpp keeps that out of the shares.
    if (!router || !chosen || !shares || router.weights.some((name) => name.endsWith('.weight'))) return;
    const spread = spreadShares(chosen, shares, router.width);
    if (!spread) return;
    this.#sources.set(spread, []);
    this.#place(router, spread);
  }

  #stageIn(layer: number, operation: StageSpec['operation']): StageSpec | undefined {
    return this.#stages.values().find((stage) => stage.layer === layer && stage.operation === operation);
  }

  /** A later node of a stage replaces an earlier. Where it is a sum with one known term, that shows the other. */
  #place(stage: StageSpec | undefined, node: LoggedTensor): void {
    if (!stage || valueCount(node.shape) % stage.width !== 0) return;
    this.#stageOf.set(node, stage);
    this.#nodeOf.set(stage, node);
    if (stage.operation !== 'sum' || node.op !== 'ADD') return;
    const [inputs, terms] = [this.#inputsOf(stage), this.#sourcesOf(node)];
    const roles = terms.map((term) => inputs.findIndex((input) => input === this.#known(term)));
    const at = roles.findIndex((role) => role >= 0);
    const other = terms[1 - at];
    if (at < 0 || !other) return;
    const [unscaled] = this.#sourcesOf(other);
    const isScaled = other.op === 'SCALE' && (stage.settings.scale !== 1 || this.#known(unscaled) !== undefined);
    this.#infer(inputs[1 - roles[at]], isScaled ? unscaled : other);
  }

  /** Places a node that a later one shows to be this stage's, unless it is known already. */
  #infer(stage: StageSpec | undefined, node: LoggedTensor | undefined): void {
    if (!node || this.#known(node)) return;
    // The last layer picks out the rows that logits are wanted for, from a tensor that has all.
    this.#place(stage, (node.op === 'GET_ROWS' && this.#sourcesOf(node)[0]) || node);
  }

  /** The stage whose values a node holds, perhaps in another shape or only for some tokens. */
  #known(node: LoggedTensor | undefined): StageSpec | undefined {
    for (let at = node; at; at = this.#sourcesOf(at)[0]) {
      const stage = this.#stageOf.get(at);
      if (stage || !/^(RESHAPE|CONT|GET_ROWS)$/.test(at.op ?? '')) return stage;
    }
    return undefined;
  }

  /** Undefined for a source that is not in the log: a weight, or an input. */
  #sourcesOf(node: LoggedTensor): (LoggedTensor | undefined)[] {
    return this.#sources.get(node) ?? [];
  }

  #inputsOf(stage: StageSpec): StageSpec[] {
    return stage.inputs.map((name) => this.#original(name));
  }

  /** A copy has no node of its own. */
  #original(name: string): StageSpec {
    const stage = this.#stages.get(name) as StageSpec;
    return stage.operation === 'copy' ? this.#inputsOf(stage)[0] : stage;
  }
}

function isNorm({ op }: LoggedTensor): boolean {
  return op === 'RMS_NORM' || op === 'NORM';
}

function append<Key, Item>(lists: Map<Key, Item[]>, key: Key, item: Item): void {
  onceFor(lists, key, () => []).push(item);
}
