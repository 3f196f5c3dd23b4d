// Each operation of a graph, as dispatches of kernels.
import type { Operation, RopeSpec } from '../model/graph/settings.ts';
import { positionOf } from '../model/rope.ts';
import { matricesOfExpert } from '../model/weight.ts';
import { onceFor } from '../once.ts';
import type { WeightedStage } from '../reference/operation.ts';
import type { Encoding } from './commands.ts';
import { ExpertMix, usesOf, type UsedExpert } from './expert-mix.ts';
import type { GpuExpert } from './expert-store.ts';
import type { KvCaches } from './kv-cache.ts';
import * as gpu from './operations.ts';
import type { KernelSite, ProductKernel, GpuTensor } from './operations.ts';
import type { GpuParameters } from './parameters.ts';
import { applyDeltaRule, convolve, type States } from './recurrent.ts';

/** As many consecutive tokens as fit in one binding at the model's widest stage. */
export interface Chunk {
  /** Their IDs; or a buffer with one, which the GPU has sampled. */
  ids: readonly number[] | GPUBuffer;
  rows: number;
  firstToken: number;
  /** The outputs that later stages will read, by name. */
  values: Map<string, GpuTensor>;
  /** RoPE tables, by the JSON of their settings. */
  turns: Map<string, GPUBuffer>;
}

export interface StageCall {
  site: KernelSite;
  parameters: GpuParameters;
  caches: KvCaches;
  states: States;
  chunk: Chunk;
  /** The kernel that matrices are multiplied by. */
  product: ProductKernel;
  /** How long the sequence is, with this pass's tokens. */
  endToken: number;
}

/** A stage that can be encoded without waiting for the GPU. */
export type DirectStage = WeightedStage<Exclude<Operation, 'experts'>>;

/** It waits for the GPU only where the stage has weights that are not there. */
export function* encodeAnyStage(stage: WeightedStage, inputs: GpuTensor[], call: StageCall): Encoding<GpuTensor> {
  const { site, parameters, chunk, product } = call;
  const [weight, biasWeight] = stage.weights;
  if (stage.operation === 'experts') return yield* encodeExperts(stage, inputs, call);
  if (stage.operation === 'linear' && parameters.isStreamed(weight)) {
    const output = gpu.newTensor(site, inputs[0].rows, weight.rows);
    const bias = parameters.bias(biasWeight, weight.rows);
    yield* parameters.stream(weight, (part) => gpu.multiply(site, product, inputs[0], part, bias, output));
    return output;
  }
  if (stage.operation === 'embed' && parameters.isStreamed(weight)) {
    const output = gpu.newTensor(site, chunk.rows, weight.columns);
    const lookup = lookupOf(stage, call);
    const { ids } = chunk;
    const isLookedUp = (first: number, end: number): boolean =>
      !('length' in ids) || ids.some((id) => id >= first && id < end);
    yield* parameters.stream(weight, (part) => gpu.embed(site, part, lookup, output), isLookedUp);
    return output;
  }
  return encodeStage(stage, inputs, call);
}

export function encodeStage(stage: DirectStage, inputs: GpuTensor[], call: StageCall): GpuTensor {
  const { site, parameters, caches, states, chunk } = call;
  const [input, second] = inputs;
  const [weight, bias] = stage.weights;
  switch (stage.operation) {
    case 'module':
    case 'pool':
      throw new RangeError(`${stage.name} is a stage of Transformers, and has no kernel.`);
    case 'embed':
      return gpu.embed(site, parameters.matrix(weight), lookupOf(stage, call));
    case 'norm': {
      const width = weight?.columns ?? stage.headDim ?? stage.width;
      const vectors = { weight: parameters.factors(weight, width), bias: parameters.bias(bias, width) };
      return gpu.normalize(site, input, stage.settings, { ...vectors, width });
    }
    case 'linear':
      return gpu.multiply(site, call.product, input, parameters.matrix(weight), parameters.bias(bias, weight.rows));
    case 'rope':
      return gpu.rotate(site, input, stage.settings, stage.headDim ?? stage.width, turnsOf(stage.settings, call));
    case 'attention': {
      const range = { firstToken: chunk.firstToken, keyCount: call.endToken };
      const sinks = weight ? parameters.vector(weight) : null;
      return gpu.attend(site, input, caches.readBy(stage), stage.settings, { ...range, sinks });
    }
    case 'activation':
      return gpu.activate(site, input, stage.settings, second ?? null);
    case 'sum':
      return gpu.addResidual(site, input, scaledOnTheWay(site, second, stage.settings.scale));
    case 'softcap':
      return gpu.softcap(site, scaledOnTheWay(site, input, stage.settings.factor), stage.settings.cap);
    case 'scale': {
      const factors = weight && { buffer: parameters.vector(weight), period: weight.columns };
      return gpu.scale(site, input, stage.settings.factor, factors);
    }
    case 'select':
      return gpu.selectColumns(site, inputs, stage.settings);
    case 'router': {
      const ending = (kind: string): typeof weight | undefined => stage.weights.find(({ name }) => name.endsWith(kind));
      return gpu.route(site, input, stage.settings, {
        bias: parameters.bias(ending('.bias'), stage.width),
        scales: parameters.factors(ending('.weight'), stage.width),
      });
    }
    case 'convolution': {
      const taps = weight.columns;
      // A binding cannot be empty, so a single tap has a row of history that it never reads.
      const [history] = states.before(chunk.firstToken, stage.name, 1, Math.max(taps - 1, 1) * stage.width);
      const vectors = { factors: parameters.vector(weight), bias: parameters.bias(bias, stage.width) };
      return convolve(site, input, { ...vectors, taps, history: history.buffer });
    }
    case 'delta_rule': {
      const { valueHeads, keyDim, valueDim } = stage.settings;
      const state = states.before(chunk.firstToken, stage.name, valueHeads, keyDim * valueDim);
      const vectors = { logRates: parameters.vector(weight), bias: parameters.bias(bias, valueHeads) };
      return applyDeltaRule(site, inputs, stage.settings, { ...vectors, state });
    }
    case 'copy':
      return input;
  }
}

/** Waits to learn which experts were chosen, and then for each of them that is not on the GPU. */
function* encodeExperts(
  { settings, weights }: WeightedStage<'experts'>,
  [input, shares]: GpuTensor[],
  { site, parameters: { experts }, product }: StageCall,
): Encoding<GpuTensor> {
  let uses: UsedExpert[] = [];
  gpu.readTensor(site.commands, shares, (values) => (uses = usesOf(values, settings.count)));
  yield;
  const mix = new ExpertMix(site, { settings, product, input, shares, uses });
  for (const use of uses) {
    const matrices = matricesOfExpert(weights, use.expert);
    if (!experts.find(matrices)) yield () => experts.upload(matrices);
    mix.add(use, experts.find(matrices) as GpuExpert);
  }
  return mix.finish();
}

/** A factor inside a stage, whose product is not rounded by itself. */
function scaledOnTheWay(site: KernelSite, input: GpuTensor, factor: number): GpuTensor {
  return factor === 1 ? input : gpu.scale(gpu.unrounded(site), input, factor);
}

function lookupOf(stage: WeightedStage<'embed'>, { site, parameters, chunk }: StageCall): gpu.Lookup {
  const { scale, positions } = stage.settings;
  const { rows: tokens, firstToken } = chunk;
  let base: GpuTensor | undefined;
  if (positions) {
    const positionTable = parameters.matrix(stage.weights[1]);
    const rows = Uint32Array.from({ length: tokens }, (_, index) => {
      const position = Math.round(positionOf(firstToken + index, positions));
      return Math.min(Math.max(position, 0), positionTable.rows - 1);
    });
    base = gpu.embed(gpu.unrounded(site), positionTable, { ids: site.commands.upload(rows), tokens, scale: 1 });
  }
  const ids = 'length' in chunk.ids ? site.commands.upload(Uint32Array.from(chunk.ids)) : chunk.ids;
  return { ids, tokens, scale, base };
}

function turnsOf(rope: RopeSpec, { site, chunk, endToken }: StageCall): GPUBuffer {
  const upload = (): GPUBuffer => site.commands.upload(gpu.ropeTurns(rope, chunk.firstToken, chunk.rows, endToken));
  return onceFor(chunk.turns, JSON.stringify(rope), upload);
}
