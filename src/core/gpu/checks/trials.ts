// One operation on given inputs, once on the CPU reference and once on the GPU. The checks and the lab both use these.
import { VALUE_BYTES } from '../../memory-budget.ts';
import type { AttentionSpec, NormSpec, RopeSpec } from '../../model/graph/settings.ts';
import type { Weight } from '../../model/weight.ts';
import { matmul } from '../../reference/matmul.ts';
import { activate } from '../../reference/operations/activation.ts';
import { activateClamped } from '../../reference/operations/experts.ts';
import { normalize } from '../../reference/operations/norm.ts';
import { attend } from '../../reference/operations/plain-attention.ts';
import { rotate } from '../../reference/operations/rope.ts';
import { capped } from '../../reference/operations/softcap.ts';
import { add } from '../../reference/operations/sum.ts';
import { argmax, penalize } from '../../runtime/sampling.ts';
import { LayerCache } from '../kv-cache.ts';
import * as gpu from '../operations.ts';
import type { Gating, KernelSite, ProductKernel, GpuTensor } from '../operations.ts';
import { uploadMatrix } from '../weights.ts';

/** [values.length / width, width] on the host. */
export interface HostRows {
  values: Float32Array;
  width: number;
}

export interface KernelTrial {
  /** Of the output. */
  width: number;
  /** The output, before any rounding to F16. */
  onCpu(): Promise<Float32Array>;
  /** Uploads the inputs. What it gives encodes the operation, and may be called again to time it. */
  onGpu(site: KernelSite): Promise<() => GpuTensor>;
  /** Where the output is not F32 values. */
  decode?: (values: Float32Array) => Float32Array;
}

export function rowCount({ values, width }: HostRows): number {
  return values.length / width;
}

function upload({ commands }: KernelSite, data: Float32Array | Uint32Array): Promise<GPUBuffer> {
  return commands.run(() => commands.upload(data));
}

export async function uploadRows(site: KernelSite, rows: HostRows): Promise<GpuTensor> {
  return { buffer: await upload(site, rows.values), rows: rowCount(rows), width: rows.width };
}

export function embedTrial(table: Weight, ids: readonly number[], scale: number, base: HostRows | null): KernelTrial {
  return {
    width: table.columns,
    async onCpu() {
      const output = new Float32Array(ids.length * table.columns);
      for (const [row, id] of ids.entries()) output.set(await table.readRows(id, 1), row * table.columns);
      return output.map((value, index) => value * scale + (base?.values[index] ?? 0));
    },
    async onGpu(site) {
      const matrix = await uploadMatrix(site.commands, table);
      const lookup = { ids: await upload(site, Uint32Array.from(ids)), tokens: ids.length, scale };
      const uploadedBase = base ? await uploadRows(site, base) : undefined;
      return () => gpu.embed(site, matrix, { ...lookup, base: uploadedBase });
    },
  };
}

export function normTrial(
  input: HostRows,
  norm: NormSpec,
  weight: Float32Array,
  bias: Float32Array | null,
): KernelTrial {
  return {
    width: input.width,
    onCpu: async () => normalize(input.values, norm, weight, bias),
    async onGpu(site) {
      const width = weight.length;
      const weights = { weight: await upload(site, weight), bias: await upload(site, bias ?? new Float32Array(width)) };
      const tensor = await uploadRows(site, input);
      return () => gpu.normalize(site, tensor, norm, { ...weights, width });
    },
  };
}

export function productTrial(
  operation: ProductKernel,
  input: Float32Array,
  weight: Weight,
  bias: Float32Array | null,
): KernelTrial {
  return {
    width: weight.rows,
    async onCpu() {
      const product = await matmul(input, weight);
      return bias ? add(product, bias) : product;
    },
    async onGpu(site) {
      const matrix = await uploadMatrix(site.commands, weight);
      const tensor = await uploadRows(site, { values: input, width: weight.columns });
      const addend = await upload(site, bias ?? new Float32Array(weight.rows));
      return () => gpu.multiply(site, operation, tensor, matrix, addend);
    },
  };
}

export function ropeTrial(input: HostRows, rope: RopeSpec, headDim: number, firstToken: number): KernelTrial {
  return {
    width: input.width,
    onCpu: async () => rotate(input.values, rope, input.width / headDim, headDim, firstToken),
    async onGpu(site) {
      const tensor = await uploadRows(site, input);
      const turns = await upload(site, gpu.ropeTurns(rope, firstToken, tensor.rows));
      return () => gpu.rotate(site, tensor, rope, headDim, turns);
    },
  };
}

/** Stores keys after `firstToken` others, and reads them back out of the cache: [heads, tokens * headDim]. */
export function cacheTrial(input: HostRows, headDim: number, firstToken: number): KernelTrial {
  const [tokens, heads] = [rowCount(input), input.width / headDim];
  const width = tokens * headDim;
  return {
    width,
    async onCpu() {
      return input.values.map((_, index) => {
        const [head, token] = [Math.floor(index / width), Math.floor((index % width) / headDim)];
        return input.values[(token * heads + head) * headDim + (index % headDim)];
      });
    },
    async onGpu(site) {
      const { commands } = site;
      const cache = new LayerCache(commands, heads, headDim);
      await cache.reserve(firstToken + tokens, 0);
      const tensor = await uploadRows(site, input);
      return () => {
        gpu.storeInCache(site, cache, 'keys', tensor, firstToken);
        const buffer = commands.output(input.values.byteLength);
        const headBytes = width * VALUE_BYTES;
        for (const part of cache.parts) {
          for (let head = 0; head < part.heads; head++) {
            const from = (head * cache.capacity + firstToken) * headDim * VALUE_BYTES;
            commands.copy(part.keys, from, buffer, (part.firstHead + head) * headBytes, headBytes);
          }
        }
        return { buffer, rows: heads, width };
      };
    },
  };
}

/** The queries belong to the last tokens of the sequence that the keys and values cover. */
export function attentionTrial(
  [q, k, v]: HostRows[],
  attention: AttentionSpec,
  headDim: number,
  sinks?: Float32Array,
): KernelTrial {
  const heads = { numHeads: q.width / headDim, numKvHeads: k.width / headDim, headDim };
  const [keyCount, valueDim] = [rowCount(k), v.width / heads.numKvHeads];
  return {
    width: heads.numHeads * valueDim,
    onCpu: async () => attend({ q: q.values, k: k.values, v: v.values, sinks }, attention, heads),
    async onGpu(site) {
      const { commands } = site;
      const cache = new LayerCache(commands, heads.numKvHeads, headDim, valueDim);
      await cache.reserve(keyCount, 0);
      const partTokens = commands.buffers.rowsPerBinding(Math.max(k.width, v.width) * VALUE_BYTES, "One token's keys");
      const exactSite = gpu.unrounded(site);
      for (const [which, { values, width }] of [['keys', k] as const, ['values', v] as const]) {
        for (let first = 0; first < keyCount; first += partTokens) {
          const part = await uploadRows(site, {
            values: values.subarray(first * width, (first + partTokens) * width),
            width,
          });
          await commands.run(() => gpu.storeInCache(exactSite, cache, which, part, first));
        }
      }
      const queries = await uploadRows(site, q);
      const seen = { firstToken: keyCount - queries.rows, keyCount, sinks: sinks ? await upload(site, sinks) : null };
      return () => gpu.attend(site, queries, cache, attention, seen);
    },
  };
}

export function activationTrial(input: HostRows, gating: Gating, up: HostRows | null): KernelTrial {
  return {
    width: input.width,
    async onCpu() {
      if (up && 'limit' in gating) return activateClamped(input.values, up.values, gating);
      return activate(input.values, gating.activation, up?.values ?? null);
    },
    async onGpu(site) {
      const [tensor, multiplier] = [await uploadRows(site, input), up && (await uploadRows(site, up))];
      return () => gpu.activate(site, tensor, gating, multiplier);
    },
  };
}

export function residualTrial(stream: HostRows, branch: HostRows): KernelTrial {
  return {
    width: stream.width,
    onCpu: async () => add(stream.values, branch.values),
    async onGpu(site) {
      const [first, second] = [await uploadRows(site, stream), await uploadRows(site, branch)];
      return () => gpu.addResidual(site, first, second);
    },
  };
}

export function softcapTrial(input: HostRows, cap: number): KernelTrial {
  return {
    width: input.width,
    onCpu: async () => input.values.map((value) => capped(value, cap)),
    async onGpu(site) {
      const tensor = await uploadRows(site, input);
      return () => gpu.softcap(site, tensor, cap);
    },
  };
}

/** Samples twice from the same logits, the second time with the first token seen: [2, (token, stop flag)]. */
export function sampleTrial(logits: Float32Array, seen: number[], stops: number[], penalty: number): KernelTrial {
  return {
    width: 2,
    async onCpu() {
      const first = argmax(penalize(logits, seen, penalty));
      const second = argmax(penalize(logits, [...seen, first], penalty));
      return Float32Array.from([first, second].flatMap((token) => [token, Number(stops.includes(token))]));
    },
    async onGpu(site) {
      const { commands } = site;
      const tensor = await uploadRows(site, { values: logits, width: logits.length });
      const firstMarks = await upload(site, gpu.tokenMarks(logits.length, seen, stops));
      return () => {
        const [marks, buffer] = [commands.output(logits.byteLength), commands.output(16)];
        commands.copy(firstMarks, 0, marks, 0, logits.byteLength);
        for (const offset of [0, 8]) commands.copy(gpu.sample(site, tensor, marks, penalty), 0, buffer, offset, 8);
        return { buffer, rows: 2, width: 2 };
      };
    },
    decode: (values) => Float32Array.from(new Uint32Array(values.buffer)),
  };
}
