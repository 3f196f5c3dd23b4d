// The forward pass as a list of stages. Each says what it reads, so that any one can be replayed alone.
import { roundToF16 } from '../compute/floats.ts';
import { matmul } from '../compute/matmul.ts';
import type { Network } from '../model/model.ts';
import type { LayerNormName, NormSpec, RopeSpec } from '../model/spec.ts';
import { lookUpRow, readWhole, requireWeight, type Projection, type Weight } from '../model/weight.ts';
import { stepName, type Step } from '../trace/boundaries.ts';
import { activateFast } from './fast-operations.ts';
import { attendWithFaults } from './faulty-attention.ts';
import { add, normalize, positionOf, rotate, softcap, type Disturbance } from './operations.ts';

export type StageKind = 'embed' | 'norm' | 'linear' | 'rope' | 'attention' | 'activation' | 'sum' | 'softcap' | 'copy';

export interface StageContext {
  /** The IDs of the tokens whose rows are being computed. */
  tokens: readonly number[];
  /** The index in the sequence of the first of them. */
  firstToken: number;
  /** See AttentionInputs. */
  firstDecoded?: number;
  disturb?: Disturbance;
}

export interface Stage {
  name: string;
  /** Null for a stage that no trace records. */
  step: Step | null;
  layer: number | null;
  kind: StageKind;
  /** Which norm it is, for a norm. */
  norm?: LayerNormName | 'final_norm';
  /** The output is [tokens, width]. */
  width: number;
  /** The names of the stages that it reads. Attention reads q, k and v, the last two for the whole sequence. */
  inputs: string[];
  /** With its inputs, these three decide the output. A matrix comes before its bias. */
  weights: Weight[];
  settings: unknown;
  /** Set where the output is rounded to F16. */
  inF16?: boolean;
  run(inputs: Float32Array[], context: StageContext): Promise<Float32Array>;
}

type Operation = Omit<Stage, 'name' | 'step' | 'layer'>;

export function allStages(network: Network): Stage[] {
  const layers = network.spec.layers.flatMap((_, layer) => layerStages(network, layer));
  return [embeddingStage(network), ...layers, ...headStages(network)];
}

export function embeddingStage(network: Network): Stage {
  const { hiddenSize, embeddingScale, learnedPositions } = network.spec;
  const table = requireWeight(network.weights, 'embed_tokens.weight');
  const positionTable = learnedPositions && requireWeight(network.weights, 'embed_positions.weight');
  return place(network, 'embeddings', null, {
    kind: 'embed',
    width: hiddenSize,
    inputs: [],
    weights: positionTable ? [table, positionTable] : [table],
    settings: [embeddingScale, learnedPositions],
    async run(_, { tokens, firstToken }) {
      const output = new Float32Array(tokens.length * hiddenSize);
      for (const [row, token] of tokens.entries()) {
        let values: Float32Array = (await lookUpRow(table, token)).map((value) => value * embeddingScale);
        if (learnedPositions && positionTable) {
          const position = Math.round(positionOf(firstToken + row, learnedPositions));
          const tableRow = Math.min(Math.max(position, 0), positionTable.rows - 1);
          values = add(values, await lookUpRow(positionTable, tableRow));
        }
        output.set(values, row * hiddenSize);
      }
      return output;
    },
  });
}

/** In an order that both computes correctly and follows the ladder. */
export function layerStages(network: Network, layer: number): Stage[] {
  const { hiddenSize, numHeads, numKvHeads, headDim, intermediateSize, precision } = network.spec;
  const settings = network.spec.layers[layer];
  const { norms, attention, ffn } = settings;
  const [queryRope, keyRope] = [settings.queryRope ?? settings.rope, settings.keyRope ?? settings.rope];
  const stages: Stage[] = [];
  const push = (step: Step, operation: Operation): Stage => {
    const stage = place(network, step, layer, operation);
    stages.push(stage);
    return stage;
  };
  const project = (name: Projection, input: Stage): Operation => linear(network, `layers.${layer}.${name}`, input.name);
  const norm = (name: LayerNormName, input: Pick<Stage, 'name' | 'width'>): Operation => ({
    ...normOperation(network, `layers.${layer}.${name}`, norms[name], input),
    norm: name,
  });
  const turn = (step: Step, input: Stage, heads: number, rope: RopeSpec | null): Stage => {
    if (!rope) return input;
    return push(step, {
      ...reading('rope', input.width, [input], rope),
      run: async ([values], { firstToken }) => rotate(values, rope, heads, headDim, firstToken),
    });
  };
  const addBranch = (step: Step, stream: Pick<Stage, 'name'>, branch: Stage, normName: LayerNormName): Stage => {
    const name = `layers.${layer}.${normName}`;
    const normed = { ...place(network, step, layer, norm(normName, branch)), name, step: null };
    stages.push(normed);
    return push(step, { ...reading('sum', hiddenSize, [stream, normed]), run: async ([a, b]) => add(a, b) });
  };

  const layerInput = { name: residualBefore(layer), width: hiddenSize };
  const normed = push('input_norm', norm('input_norm', layerInput));
  const qPreRope = push('q_pre_rope', norm('q_norm', push('q_proj', project('q_proj', normed))));
  const kPreRope = push('k_pre_rope', norm('k_norm', push('k_proj', project('k_proj', normed))));
  const v = push('v', project('v_proj', normed));
  const q = turn('q_post_rope', qPreRope, numHeads, queryRope);
  const k = turn('k_post_rope', kPreRope, numKvHeads, keyRope);
  const core = push('attention_core', {
    ...reading('attention', numHeads * headDim, [q, k, v], [attention, precision.kvCache]),
    async run([queries, ...cache], { firstDecoded, disturb }) {
      const [keys, values] = precision.kvCache === 'f16' ? cache.map((part) => part.map(roundToF16)) : cache;
      return attendWithFaults(
        { q: queries, k: keys, v: values, firstDecoded, disturb },
        attention,
        network.spec,
        keyRope,
      );
    },
  });
  const attentionOutput = push('attention_output', project('o_proj', core));
  const residual = addBranch('attention_residual', layerInput, attentionOutput, 'post_attention_norm');

  const ffnInput = push('ffn_input', norm('ffn_norm', residual));
  const gate = ffn.gated ? [push('ffn_gate', project('gate_proj', ffnInput))] : [];
  const up = push('ffn_up', project('up_proj', ffnInput));
  const activated = push('ffn_activation', {
    ...reading('activation', intermediateSize, [...gate, up], ffn),
    run: async ([input, multiplier]) => activateFast(input, ffn.activation, multiplier ?? null),
  });
  const ffnOutput = push('ffn_output', project('down_proj', activated));
  addBranch('layer_output', residual, ffnOutput, 'post_ffn_norm');
  return stages;
}

/** The name of the logits before any soft cap. */
export const HEAD = 'lm_head';

export function headStages(network: Network): Stage[] {
  const { hiddenSize, layers, finalNorm, tiedHead, logitSoftcap } = network.spec;
  const stream = { name: residualBefore(layers.length), width: hiddenSize };
  const normed = place(network, 'final_norm', null, {
    ...normOperation(network, 'final_norm', finalNorm, stream),
    norm: 'final_norm',
  });
  const product = linear(network, tiedHead ? 'embed_tokens' : 'lm_head', normed.name);
  const head = { ...place(network, 'logits', null, product), name: HEAD, step: null };
  const logits = place(network, 'logits', null, {
    ...reading(logitSoftcap === null ? 'copy' : 'softcap', head.width, [head], logitSoftcap),
    run: async ([values]) => (logitSoftcap === null ? values : values.map((value) => softcap(value, logitSoftcap))),
  });
  return [normed, head, logits];
}

/** The name of what enters a layer. */
function residualBefore(layer: number): string {
  return layer === 0 ? 'embeddings' : stepName('layer_output', layer - 1);
}

/** Gives an operation its name, and rounds its output where the model runs in F16. */
function place(network: Network, step: Step, layer: number | null, operation: Operation): Stage {
  const stage = { ...operation, name: stepName(step, layer), step, layer };
  if (network.spec.precision.activations === 'f32') return stage;
  return {
    ...stage,
    inF16: true,
    run: async (inputs, context) => (await operation.run(inputs, context)).map(roundToF16),
  };
}

function reading(
  kind: StageKind,
  width: number,
  inputs: Pick<Stage, 'name'>[],
  settings: unknown = null,
): Omit<Operation, 'run'> {
  return { kind, width, inputs: inputs.map((input) => input.name), weights: [], settings };
}

function weightAndBias(network: Network, prefix: string): Weight[] {
  const weight = requireWeight(network.weights, `${prefix}.weight`);
  const bias = network.weights.get(`${prefix}.bias`);
  return bias ? [weight, bias] : [weight];
}

function linear(network: Network, prefix: string, input: string): Operation {
  const weights = weightAndBias(network, prefix);
  const [matrix, bias] = weights;
  return {
    ...reading('linear', matrix.rows, [{ name: input }]),
    weights,
    async run([values]) {
      const product = await matmul(values, matrix);
      return bias ? add(product, await readWhole(bias)) : product;
    },
  };
}

function normOperation(
  network: Network,
  prefix: string,
  norm: NormSpec | null,
  input: Pick<Stage, 'name' | 'width'>,
): Operation {
  if (!norm) return { ...reading('copy', input.width, [input]), run: async ([values]) => values };
  const weights = weightAndBias(network, prefix);
  const [weight, bias] = weights;
  return {
    ...reading('norm', input.width, [input], norm),
    weights,
    run: async ([values]) => normalize(values, norm, await readWhole(weight), bias ? await readWhole(bias) : null),
  };
}
