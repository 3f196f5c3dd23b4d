import { stagesOf, type ModelSpec, type StageSpec } from '../model/spec.ts';
import { FLOAT_BYTES } from './buffers.ts';
import type { Commands } from './commands.ts';

const FIRST_CAPACITY = 64;

/** Some KV heads of one layer. Both buffers are [heads, capacity, headDim]. */
interface CachePart {
  keys: GPUBuffer;
  values: GPUBuffer;
  firstHead: number;
  heads: number;
}

/** One layer's keys and values, split by head where they are above the binding limit. */
export class LayerCache {
  readonly kvHeads: number;
  readonly headDim: number;
  capacity = 0;
  parts: CachePart[] = [];
  readonly #commands: Commands;

  constructor(commands: Commands, kvHeads: number, headDim: number) {
    this.#commands = commands;
    this.kvHeads = kvHeads;
    this.headDim = headDim;
  }

  /** The bytes that this many tokens take. */
  bytesFor(tokens: number): number {
    return 2 * this.kvHeads * tokens * this.headDim * FLOAT_BYTES;
  }

  /** Makes room for `tokens`, keeping the first `kept`. It at least doubles, so growing costs little in all. */
  async reserve(tokens: number, kept: number): Promise<void> {
    if (tokens <= this.capacity) return;
    const commands = this.#commands;
    const { buffers } = commands;
    const tokenBytes = this.headDim * FLOAT_BYTES;
    buffers.rowsPerBinding(tokens * tokenBytes, `One head's cache of ${tokens} tokens`);
    const wanted = Math.max(tokens, 2 * this.capacity, FIRST_CAPACITY);
    const capacity = Math.min(wanted, buffers.rowsPerBinding(tokenBytes, 'One key'));
    const partHeads = buffers.rowsPerBinding(capacity * tokenBytes, "One head's cache");

    const parts: CachePart[] = [];
    await commands.run(() => {
      for (let firstHead = 0; firstHead < this.kvHeads; firstHead += partHeads) {
        const heads = Math.min(partHeads, this.kvHeads - firstHead);
        const create = (label: string): GPUBuffer => buffers.create('storage', heads * capacity * tokenBytes, label);
        parts.push({ keys: create('cached keys'), values: create('cached values'), firstHead, heads });
      }
      for (const from of kept > 0 ? this.parts : []) {
        for (let head = 0; head < from.heads; head++) {
          const to = parts[Math.floor((from.firstHead + head) / partHeads)];
          const source = head * this.capacity * tokenBytes;
          const target = (from.firstHead + head - to.firstHead) * capacity * tokenBytes;
          commands.copy(from.keys, source, to.keys, target, kept * tokenBytes);
          commands.copy(from.values, source, to.values, target, kept * tokenBytes);
        }
      }
    });
    for (const { keys, values } of this.parts) {
      buffers.destroy(keys);
      buffers.destroy(values);
    }
    this.parts = parts;
    this.capacity = capacity;
  }
}

/** The caches of a graph. Attention stages that read the same keys share one. */
export class KvCaches {
  readonly all: LayerCache[] = [];
  readonly #byStage = new Map<string, { cache: LayerCache; part: 'keys' | 'values' }>();

  constructor(commands: Commands, { stages }: ModelSpec) {
    for (const { inputs, settings } of stagesOf(stages, 'attention')) {
      const [, keys, values] = inputs;
      if (this.#byStage.has(keys)) continue;
      const cache = new LayerCache(commands, settings.numKvHeads, settings.headDim);
      this.all.push(cache);
      this.#byStage.set(keys, { cache, part: 'keys' }).set(values, { cache, part: 'values' });
    }
  }

  /** Where a stage's output is cached, if it is. */
  holding(name: string): { cache: LayerCache; part: 'keys' | 'values' } | undefined {
    return this.#byStage.get(name);
  }

  readBy({ inputs: [, keys] }: StageSpec<'attention'>): LayerCache {
    return this.#byStage.get(keys)?.cache as LayerCache;
  }

  /** Makes room for `tokens` in each, keeping the first `kept`. */
  async reserve(tokens: number, kept: number): Promise<void> {
    for (const cache of this.all) await cache.reserve(tokens, kept);
  }
}
