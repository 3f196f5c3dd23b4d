import { VALUE_BYTES } from '../memory-budget.ts';
import { stagesOf, type StageOutline } from '../model/spec.ts';
import type { Commands } from './commands.ts';

const FIRST_CAPACITY = 64;
/** The capacity doubles up to this, so that a few decode steps do not double a long prompt's cache. */
const LONGEST_STEP = 256;

const HALVES = ['keys', 'values'] as const;
type Half = (typeof HALVES)[number];

/** Some KV heads of one layer. Each buffer is [heads, capacity, the size of its heads]. */
interface CachePart {
  keys: GPUBuffer;
  values: GPUBuffer;
  firstHead: number;
  heads: number;
}

/** One layer's keys and values, split by head where they are above the binding limit. */
export class LayerCache {
  readonly kvHeads: number;
  readonly headDims: Record<Half, number>;
  capacity = 0;
  parts: CachePart[] = [];
  readonly #commands: Commands;

  constructor(commands: Commands, kvHeads: number, headDim: number, valueDim = headDim) {
    this.#commands = commands;
    this.kvHeads = kvHeads;
    this.headDims = { keys: headDim, values: valueDim };
  }

  /** The bytes that this many tokens take. */
  bytesFor(tokens: number): number {
    return this.kvHeads * tokens * (this.headDims.keys + this.headDims.values) * VALUE_BYTES;
  }

  /** Makes room for `tokens`, keeping the first `kept`. It grows in steps, so that growing costs little in all. */
  async reserve(tokens: number, kept: number): Promise<void> {
    if (tokens <= this.capacity) return;
    const commands = this.#commands;
    const { buffers } = commands;
    const slotBytes = (half: Half): number => this.headDims[half] * VALUE_BYTES;
    const tokenBytes = Math.max(...HALVES.map(slotBytes));
    buffers.rowsPerBinding(tokens * tokenBytes, `One head's cache of ${tokens} tokens`);
    const wanted = Math.max(tokens, this.capacity + Math.min(this.capacity, LONGEST_STEP), FIRST_CAPACITY);
    const capacity = Math.min(wanted, buffers.rowsPerBinding(tokenBytes, 'One key'));
    const partHeads = buffers.rowsPerBinding(capacity * tokenBytes, "One head's cache");

    const parts: CachePart[] = [];
    await commands.run(() => {
      for (let firstHead = 0; firstHead < this.kvHeads; firstHead += partHeads) {
        const heads = Math.min(partHeads, this.kvHeads - firstHead);
        const create = (half: Half): GPUBuffer =>
          buffers.create('storage', heads * capacity * slotBytes(half), `cached ${half}`);
        parts.push({ keys: create('keys'), values: create('values'), firstHead, heads });
      }
      for (const from of kept > 0 ? this.parts : []) {
        for (let head = 0; head < from.heads; head++) {
          const to = parts[Math.floor((from.firstHead + head) / partHeads)];
          const [source, target] = [head * this.capacity, (from.firstHead + head - to.firstHead) * capacity];
          for (const half of HALVES) {
            const bytes = slotBytes(half);
            commands.copy(from[half], source * bytes, to[half], target * bytes, kept * bytes);
          }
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
  readonly #byStage = new Map<string, { cache: LayerCache; part: Half }>();

  constructor(commands: Commands, stages: readonly StageOutline[]) {
    for (const { inputs, settings, width } of stagesOf(stages, 'attention')) {
      const [, keys, values] = inputs;
      if (this.#byStage.has(keys)) continue;
      const cache = new LayerCache(commands, settings.numKvHeads, settings.headDim, width / settings.numHeads);
      this.all.push(cache);
      this.#byStage.set(keys, { cache, part: 'keys' }).set(values, { cache, part: 'values' });
    }
  }

  /** Where a stage's output is cached, if it is. */
  holding(name: string): { cache: LayerCache; part: Half } | undefined {
    return this.#byStage.get(name);
  }

  readBy({ inputs: [, keys] }: StageOutline<'attention'>): LayerCache {
    return this.#byStage.get(keys)?.cache as LayerCache;
  }

  /** Makes room for `tokens` in each, keeping the first `kept`. */
  async reserve(tokens: number, kept: number): Promise<void> {
    for (const cache of this.all) await cache.reserve(tokens, kept);
  }
}
