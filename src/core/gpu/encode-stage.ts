// Each operation of a graph, as dispatches of kernels.
import { FaultlineError } from '../errors.ts';
import type { Activation, RopeSpec } from '../model/graph/settings.ts';
import type { Network } from '../model/model.ts';
import { positionOf } from '../model/rope.ts';
import type { StageSpec } from '../model/spec.ts';
import { weightsOf } from '../model/weight.ts';
import type { KvCaches } from './kv-cache.ts';
import * as gpu from './operations.ts';
import type { KernelSite, Tensor } from './operations.ts';
import type { Parameters } from './parameters.ts';

/** As many consecutive tokens as fit in one binding at the model's widest stage. */
export interface Chunk {
  /** Their IDs; or a buffer with one, which the GPU has sampled. */
  ids: readonly number[] | GPUBuffer;
  rows: number;
  firstToken: number;
  /** The outputs that later stages will read, by name. */
  values: Map<string, Tensor>;
  /** RoPE tables, by the JSON of their settings. */
  turns: Map<string, GPUBuffer>;
}

export interface StageCall {
  site: KernelSite;
  network: Network;
  parameters: Parameters;
  caches: KvCaches;
  chunk: Chunk;
  /** The kernel that matrices are multiplied by. */
  product: 'matmul' | 'matvec';
  /** How long the sequence is, with this pass's tokens. */
  endToken: number;
}

export function encodeStage(stage: StageSpec, [input, second]: Tensor[], call: StageCall): Tensor {
  const { site, network, parameters, caches, chunk } = call;
  const [weight, bias] = weightsOf(stage, network.weights);
  switch (stage.operation) {
    case 'embed':
      return embed(stage, call);
    case 'norm': {
      const vectors = { weight: parameters.vector(weight), bias: parameters.bias(bias, weight.columns) };
      return gpu.normalize(site, input, stage.settings, { ...vectors, width: weight.columns });
    }
    case 'linear':
      return gpu.multiply(site, call.product, input, parameters.matrix(weight), parameters.bias(bias, weight.rows));
    case 'rope':
      return gpu.rotate(site, input, stage.settings, stage.headDim ?? stage.width, turnsOf(stage.settings, call));
    case 'attention': {
      const range = { firstToken: chunk.firstToken, keyCount: call.endToken };
      return gpu.attend(site, input, caches.readBy(stage), stage.settings, range);
    }
    case 'activation':
      return gpu.activate(site, input, stage.settings.activation as Activation, second ?? null);
    case 'sum':
      if (stage.settings.scale !== 1) throw noKernel('residualScale');
      return gpu.addResidual(site, input, second);
    case 'softcap':
      return gpu.softcap(site, input, stage.settings.cap);
    case 'copy':
      return input;
    default:
      throw noKernel(stage.operation);
  }
}

function embed(stage: StageSpec<'embed'>, { site, network, parameters, chunk }: StageCall): Tensor {
  const { scale, positions } = stage.settings;
  const [table, positionTable] = weightsOf(stage, network.weights).map((weight) => parameters.matrix(weight));
  const { rows: tokens, firstToken } = chunk;
  let base: Tensor | undefined;
  if (positions) {
    const rows = Uint32Array.from({ length: tokens }, (_, index) => {
      const position = Math.round(positionOf(firstToken + index, positions));
      return Math.min(Math.max(position, 0), positionTable.rows - 1);
    });
    base = gpu.embed({ ...site, roundToF16: false }, positionTable, {
      ids: site.commands.upload(rows),
      tokens,
      scale: 1,
    });
  }
  const ids = 'length' in chunk.ids ? site.commands.upload(Uint32Array.from(chunk.ids)) : chunk.ids;
  return gpu.embed(site, table, { ids, tokens, scale, base });
}

function turnsOf(rope: RopeSpec, { site, chunk, endToken }: StageCall): GPUBuffer {
  const key = JSON.stringify(rope);
  const turns =
    chunk.turns.get(key) ?? site.commands.upload(gpu.ropeTurns(rope, chunk.firstToken, chunk.rows, endToken));
  chunk.turns.set(key, turns);
  return turns;
}

export function noKernel(what: string): FaultlineError {
  return new FaultlineError('unsupported-setting', `The WebGPU engine has no ${what}. Run this patch on the CPU.`);
}
