// Each operation as one call: it finds the kernel, fills its bindings and dispatches it.
import type { KernelName } from '../config/kernels.ts';
import { VALUE_BYTES } from '../memory-budget.ts';
import {
  ACTIVATIONS,
  type ActivationSpec,
  type AttentionSpec,
  type ExpertsSpec,
  type NormSpec,
  type OperationSettings,
  type RopeSpec,
  type RouterSpec,
} from '../model/graph/settings.ts';
import { ropeAmplitude, ropeFrequencies } from '../model/rope.ts';
import type { Commands } from './commands.ts';
import { itemWorkgroups, productWorkgroups } from './geometry.ts';
import type { LayerCache } from './kv-cache.ts';
import type { Kernel, Pipelines } from './pipelines.ts';
import type { Specialization } from './shader.ts';
import type { GpuMatrix } from './weights.ts';

/** [rows, width] F32 values at the start of a buffer. */
export interface GpuTensor {
  buffer: GPUBuffer;
  rows: number;
  width: number;
}

/** Where in a model an operation runs, which decides its kernel and precision. */
export interface KernelSite {
  commands: Commands;
  pipelines: Pipelines;
  layer: number | null;
  roundToF16: boolean;
}

/** `matvec` takes one token. */
export type ProductKernel = 'matmul' | 'matvec';

/** An activation, with any clamp and offset as in experts. */
export type Gating = ActivationSpec | Pick<ExpertsSpec, 'activation' | 'limit' | 'upOffset'>;

/** In the order of their numbers in activation/bindings.wgsl. */
const ACTIVATION_KINDS: readonly Gating['activation'][] = [...ACTIVATIONS, 'sigmoid', 'identity'];
/** Further than any sequence, and safe to add to a position in an i32. */
const UNLIMITED = 2 ** 29;
/** The bits of `marks` in sample/bindings.wgsl. */
const MARK = { seen: 1, stops: 2 };

/** For the parts of a stage before its last: only a stage's output is rounded to F16. */
export function unrounded(site: KernelSite): KernelSite {
  return { ...site, roundToF16: false };
}

export function kernelFor(site: KernelSite, operation: KernelName, fixed: Partial<Specialization> = {}): Kernel {
  return site.pipelines.kernel(operation, site.layer, { roundToF16: site.roundToF16, ...fixed });
}

export function newTensor(site: KernelSite, rows: number, width: number): GpuTensor {
  return { buffer: site.commands.output(rows * width * VALUE_BYTES), rows, width };
}

export function readTensor(commands: Commands, tensor: GpuTensor, deliver: (values: Float32Array) => void): void {
  commands.read(tensor.buffer, tensor.rows * tensor.width * VALUE_BYTES, (data) => deliver(new Float32Array(data)));
}

export function sliceRows(site: KernelSite, input: GpuTensor, firstRow: number, rows: number): GpuTensor {
  if (rows === input.rows) return input;
  const output = newTensor(site, rows, input.width);
  const rowBytes = input.width * VALUE_BYTES;
  site.commands.copy(input.buffer, firstRow * rowBytes, output.buffer, 0, rows * rowBytes);
  return output;
}

/** `ids` holds `tokens` row numbers. */
export interface Lookup {
  ids: GPUBuffer;
  tokens: number;
  scale: number;
  base?: GpuTensor;
}

export function embed(
  site: KernelSite,
  table: GpuMatrix,
  lookup: Lookup,
  output = newTensor(site, lookup.tokens, table.columns),
): GpuTensor {
  const { ids, tokens, scale, base } = lookup;
  const { columns, rowWords } = table;
  const kernel = kernelFor(site, 'embed', { dtype: table.dtype });
  for (const { buffer, firstRow, rows } of table.parts) {
    site.commands.dispatch(
      kernel,
      itemWorkgroups(kernel.variant, tokens * columns),
      { tokens, columns, first_row: firstRow, rows, row_words: rowWords, scale, has_base: base ? 1 : 0 },
      { ids, weights: buffer, base: base?.buffer ?? ids, output: output.buffer },
    );
  }
  return output;
}

/** Normalizes each run of `width` values: a token's row, or one head of it. */
export function normalize(
  site: KernelSite,
  input: GpuTensor,
  norm: NormSpec,
  { weight, bias, width }: { weight: GPUBuffer; bias: GPUBuffer; width: number },
): GpuTensor {
  const kernel = kernelFor(site, 'norm');
  const output = newTensor(site, input.rows, input.width);
  const rows = (input.rows * input.width) / width;
  site.commands.dispatch(
    kernel,
    itemWorkgroups(kernel.variant, rows),
    { rows, width, centered: norm.kind === 'layer' ? 1 : 0, epsilon: norm.epsilon, weight_offset: norm.weightOffset },
    { input: input.buffer, weight, bias, output: output.buffer },
  );
  return output;
}

export function multiply(
  site: KernelSite,
  operation: ProductKernel,
  input: GpuTensor,
  matrix: GpuMatrix,
  bias: GPUBuffer,
  output = newTensor(site, input.rows, matrix.rows),
): GpuTensor {
  const { columns, rowWords } = matrix;
  const kernel = kernelFor(site, operation, { dtype: matrix.dtype });
  for (const { buffer, firstRow, rows } of matrix.parts) {
    site.commands.dispatch(
      kernel,
      productWorkgroups(kernel.variant, rows, input.rows),
      { tokens: input.rows, columns, first_row: firstRow, rows, row_words: rowWords, all_rows: matrix.rows },
      { input: input.buffer, weights: buffer, bias, output: output.buffer },
    );
  }
  return output;
}

/** The cosine and sine of each pair for `tokens` tokens from `firstToken` on: [tokens, pairs, 2]. */
export function ropeTurns(
  rope: RopeSpec,
  firstToken: number,
  tokens: number,
  endToken = firstToken + tokens,
): Float32Array {
  const frequencies = ropeFrequencies(rope, endToken);
  const turns = new Float32Array(2 * tokens * frequencies.length);
  let at = 0;
  for (let token = firstToken; token < firstToken + tokens; token++) {
    const position = token * rope.positions.stride + rope.positions.offset;
    const amplitude = ropeAmplitude(rope, position);
    for (const frequency of frequencies) {
      turns[at++] = amplitude * Math.cos(position * frequency);
      turns[at++] = amplitude * Math.sin(position * frequency);
    }
  }
  return turns;
}

export function rotate(
  site: KernelSite,
  input: GpuTensor,
  rope: RopeSpec,
  headDim: number,
  turns: GPUBuffer,
): GpuTensor {
  const { rows: tokens, width } = input;
  const pairing = { pairs: rope.rotaryDim / 2, adjacent: rope.pairing === 'adjacent' ? 1 : 0 };
  const params = { tokens, width, head_dim: headDim, first_dim: rope.firstDim ?? 0, ...pairing };
  return mapValues(site, 'rope', input, params, { turns });
}

/** Rounds to F16 where the site does. */
export function storeInCache(
  site: KernelSite,
  cache: LayerCache,
  which: 'keys' | 'values',
  input: GpuTensor,
  firstToken: number,
): void {
  const { kvHeads, capacity } = cache;
  const headDim = cache.headDims[which];
  const kernel = kernelFor(site, 'kv_store');
  const shape = { tokens: input.rows, first_token: firstToken, kv_heads: kvHeads, head_dim: headDim, capacity };
  for (const part of cache.parts) {
    site.commands.dispatch(
      kernel,
      itemWorkgroups(kernel.variant, input.rows * part.heads * headDim),
      { ...shape, first_head: part.firstHead, part_heads: part.heads },
      { input: input.buffer, cache: part[which] },
    );
  }
}

/** Head h is served by shared head floor(h / divisor) mod `sharedHeads`. */
export function kvDivisor(mapping: AttentionSpec['kvMapping'], heads: number, sharedHeads: number): number {
  return { grouped: heads / sharedHeads, remainder: 1, first: heads }[mapping];
}

/** The cache holds `keyCount` tokens, and the queries' first row belongs to token `firstToken`. */
export function attend(
  site: KernelSite,
  queries: GpuTensor,
  cache: LayerCache,
  attention: AttentionSpec,
  { firstToken, keyCount, sinks }: { firstToken: number; keyCount: number; sinks: GPUBuffer | null },
): GpuTensor {
  const { kvHeads, headDims, capacity } = cache;
  const heads = queries.width / headDims.keys;
  const limited = (count: number): number => Math.max(-UNLIMITED, Math.min(count, UNLIMITED));
  const params = {
    tokens: queries.rows,
    heads,
    first_token: firstToken,
    key_count: keyCount,
    kv_divisor: kvDivisor(attention.kvMapping, heads, kvHeads),
    kv_heads: kvHeads,
    capacity,
    first_key: limited(attention.firstKey),
    behind: limited((attention.window ?? Infinity) - 1),
    ahead: limited(attention.causal ? attention.lookahead : Infinity),
    scale: attention.scale,
    softcap: attention.softcap ?? 0,
    has_sinks: sinks ? 1 : 0,
  };
  const kernel = kernelFor(site, 'attention', { sizes: { HEAD_DIM: headDims.keys, VALUE_DIM: headDims.values } });
  const output = newTensor(site, queries.rows, heads * headDims.values);
  for (const { keys, values, firstHead, heads: partHeads } of cache.parts) {
    site.commands.dispatch(
      kernel,
      itemWorkgroups(kernel.variant, queries.rows * heads),
      { ...params, first_head: firstHead, part_heads: partHeads },
      { queries: queries.buffer, keys, values, sinks: sinks ?? queries.buffer, output: output.buffer },
    );
  }
  return output;
}

export function activate(site: KernelSite, input: GpuTensor, gating: Gating, up: GpuTensor | null): GpuTensor {
  const { activation, limit, upOffset } = { limit: null, upOffset: 0, ...gating };
  const params = {
    kind: ACTIVATION_KINDS.indexOf(activation),
    gated: up ? 1 : 0,
    limit: limit ?? 0,
    up_offset: upOffset,
  };
  return mapValues(site, 'activation', input, params, { up: (up ?? input).buffer });
}

export function addResidual(site: KernelSite, stream: GpuTensor, branch: GpuTensor): GpuTensor {
  return mapValues(site, 'residual', stream, {}, { stream: stream.buffer, branch: branch.buffer });
}

export function softcap(site: KernelSite, input: GpuTensor, cap: number): GpuTensor {
  return mapValues(site, 'softcap', input, { cap }, {});
}

/** `factors` has `period` values: one, or one for each column. */
export function scale(
  site: KernelSite,
  input: GpuTensor,
  factor: number,
  factors = { buffer: site.commands.filled(1, 1), period: 1 },
): GpuTensor {
  return mapValues(site, 'scale', input, { factor, period: factors.period }, { factors: factors.buffer });
}

export function selectColumns(
  site: KernelSite,
  inputs: GpuTensor[],
  { repeats, runs }: OperationSettings['select'],
): GpuTensor {
  const kernel = kernelFor(site, 'select');
  const tokens = inputs[0].rows;
  const groupWidth = runs.reduce((sum, { size }) => sum + size, 0);
  const output = newTensor(site, tokens, repeats * groupWidth);
  let offset = 0;
  for (const [index, run] of runs.entries()) {
    site.commands.dispatch(
      kernel,
      itemWorkgroups(kernel.variant, tokens * repeats * run.size),
      { ...run, tokens, input_width: inputs[index].width, repeats, group_width: groupWidth, offset },
      { input: inputs[index].buffer, output: output.buffer },
    );
    offset += run.size;
  }
  return output;
}

export function route(
  site: KernelSite,
  logits: GpuTensor,
  router: RouterSpec,
  vectors: { bias: GPUBuffer; scales: GPUBuffer },
): GpuTensor {
  const kernel = kernelFor(site, 'router', { sizes: { EXPERTS: logits.width } });
  const output = newTensor(site, logits.rows, logits.width);
  const params = {
    tokens: logits.rows,
    by_sigmoid: router.scoring === 'sigmoid' ? 1 : 0,
    top_k: router.topK,
    groups: router.groups,
    top_groups: router.topGroups,
    normalized: router.normalize ? 1 : 0,
    scale: router.scale,
  };
  const storage = { ...vectors, logits: logits.buffer, output: output.buffer };
  site.commands.dispatch(kernel, itemWorkgroups(kernel.variant, logits.rows), params, storage);
  return output;
}

/** One entry a token, for `sample`. IDs outside the vocabulary are left out. */
export function tokenMarks(vocabSize: number, seen: readonly number[], stops: readonly number[]): Uint32Array {
  const marks = new Uint32Array(vocabSize);
  for (const token of seen) marks[token] |= MARK.seen;
  for (const token of stops) marks[token] |= MARK.stops;
  return marks;
}

/** A buffer of two u32: the greedy token, and its stop flag. The token is marked as seen. */
export function sample(site: KernelSite, logits: GpuTensor, marks: GPUBuffer, penalty: number): GPUBuffer {
  const choice = site.commands.output(2 * Uint32Array.BYTES_PER_ELEMENT);
  const params = { count: logits.width, penalty };
  site.commands.dispatch(kernelFor(site, 'sample'), 1, params, { logits: logits.buffer, marks, choice });
  return choice;
}

/** Runs a kernel that has one thread for each value of its input. */
export function mapValues(
  site: KernelSite,
  operation: KernelName,
  input: GpuTensor,
  params: Record<string, number>,
  storage: Record<string, GPUBuffer>,
): GpuTensor {
  const kernel = kernelFor(site, operation);
  const output = newTensor(site, input.rows, input.width);
  const count = input.rows * input.width;
  site.commands.dispatch(
    kernel,
    itemWorkgroups(kernel.variant, count),
    { count, ...params },
    { input: input.buffer, output: output.buffer, ...storage },
  );
  return output;
}
