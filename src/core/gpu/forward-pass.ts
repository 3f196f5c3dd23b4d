import { isOverVocabulary } from '../model/graph/head.ts';
import type { Network, Phase } from '../model/model.ts';
import { lastReads } from '../model/spec.ts';
import type { WeightedStage } from '../reference/operation.ts';
import type { Recorder } from '../runtime/engine.ts';
import { FLOAT_BYTES } from './buffers.ts';
import type { Commands, Encoding } from './commands.ts';
import { encodeExperts, encodeStage, type Chunk, type DirectStage, type StageCall } from './encode-stage.ts';
import type { KvCaches } from './kv-cache.ts';
import * as gpu from './operations.ts';
import type { KernelSite, Product, Tensor } from './operations.ts';
import type { Parameters } from './parameters.ts';
import type { Pipelines } from './pipelines.ts';
import type { States } from './recurrent.ts';
import { weightedStages } from './weight-needs.ts';

/** What lasts from one forward pass to the next. */
export interface EngineState {
  commands: Commands;
  pipelines: Pipelines;
  parameters: Parameters;
  caches: KvCaches;
  states: States;
}

interface PassInput {
  network: Network;
  phase: Phase;
  /** Token IDs; or a buffer with one, which the GPU has sampled. */
  tokens: readonly number[] | GPUBuffer;
  /** How many tokens are in the cache already. */
  firstToken: number;
  recorder?: Recorder;
}

/** Encodes one walk of a graph: each of `parts`, then `head`. Only a stage of experts waits for the GPU. */
export class ForwardPass {
  /** One for each layer, and for the stages before and after them. */
  readonly parts: (() => Encoding)[];
  readonly #state: EngineState;
  readonly #input: PassInput;
  readonly #chunks: Chunk[] = [];
  /** By stage: the values that nothing after it reads. */
  readonly #freed: Map<WeightedStage, string[]>;
  /** The values that some stage reads, other than from the cache. */
  readonly #isRead: Set<string>;
  /** The values of a step that have been read back, where it comes in several pieces. */
  readonly #pending = new Map<string, { values: Float32Array; filled: number }>();
  readonly #tokenCount: number;

  constructor(state: EngineState, input: PassInput) {
    this.#state = state;
    this.#input = input;
    const { network, tokens, firstToken } = input;
    const stages = weightedStages(network);
    this.#tokenCount = 'length' in tokens ? tokens.length : 1;
    const body = stages.filter(({ name }) => !isOverVocabulary(name));
    const widest = body.reduce((most, stage) => Math.max(most, widestIn(stage)), 0);
    const chunkTokens = state.commands.buffers.rowsPerBinding(widest * FLOAT_BYTES, "One token's activations");
    for (let start = 0; start < this.#tokenCount; start += chunkTokens) {
      const rows = Math.min(chunkTokens, this.#tokenCount - start);
      const ids = 'length' in tokens ? tokens.slice(start, start + rows) : tokens;
      this.#chunks.push({ ids, rows, firstToken: firstToken + start, values: new Map(), turns: new Map() });
    }
    // Attention reads its keys and values from the cache.
    const reads = stages.map(({ name, operation, inputs }) => ({
      name,
      inputs: operation === 'attention' ? inputs.slice(0, 1) : inputs,
    }));
    this.#freed = new Map(lastReads(reads).map((names, index) => [stages[index], names]));
    this.#isRead = new Set(reads.flatMap(({ inputs }) => inputs));
    const layers = splitBefore(body, (stage, previous) => stage.layer !== previous.layer);
    this.parts = layers.map((layer) => () => this.#walk(layer));
  }

  /** The last token's logits. They come from `matvec` whether or not the others are recorded, so probes change nothing. */
  head(): Tensor {
    const { network, recorder } = this.#input;
    const stages = weightedStages(network).filter((stage): stage is DirectStage => isOverVocabulary(stage.name));
    const site = this.#site(null);
    const logitRows = site.commands.buffers.rowsPerBinding(network.spec.vocabSize * FLOAT_BYTES, "One token's logits");
    const inputOf = ({ values }: Chunk): Tensor => values.get(stages[0].inputs[0]) as Tensor;
    const logitsOf = (chunk: Chunk, firstRow: number, rows: number, product: Product): Tensor =>
      stages.reduce(
        (input, stage) => this.#recorded(stage, encodeStage(stage, [input], this.#call(stage, chunk, product))),
        gpu.sliceRows(site, inputOf(chunk), firstRow, rows),
      );

    const last = this.#chunks[this.#chunks.length - 1];
    for (const chunk of recorder?.wants('logits') ? this.#chunks : []) {
      const end = chunk === last ? chunk.rows - 1 : chunk.rows;
      for (let row = 0; row < end; row += logitRows) {
        logitsOf(chunk, row, Math.min(logitRows, end - row), 'matmul');
        this.#reclaim();
      }
    }
    return logitsOf(last, last.rows - 1, 1, 'matvec');
  }

  *#walk(stages: WeightedStage[]): Encoding {
    // Every key is cached before any query attends, because a faulty mask lets a query see later chunks.
    for (const segment of splitBefore(stages, ({ operation }) => operation === 'attention')) {
      for (const chunk of this.#chunks) {
        for (const stage of segment) yield* this.#runStage(stage, chunk);
        this.#reclaim();
      }
    }
  }

  *#runStage(stage: WeightedStage, chunk: Chunk): Encoding {
    const { network, phase } = this.#input;
    const inputs = stage.inputs.map((name) => chunk.values.get(name) as Tensor);
    const call = this.#call(stage, chunk, phase === 'decode' && chunk.rows === 1 ? 'matvec' : 'matmul');
    const output =
      stage.operation === 'experts' ? yield* encodeExperts(stage, inputs, call) : encodeStage(stage, inputs, call);
    this.#recorded(stage, output);
    for (const name of this.#freed.get(stage) ?? []) chunk.values.delete(name);
    if (this.#isRead.has(stage.name)) chunk.values.set(stage.name, output);
    const cached = this.#state.caches.holding(stage.name);
    if (!cached) return;
    const site = { ...call.site, roundToF16: network.spec.precision.kvCache === 'f16' };
    gpu.storeInCache(site, cached.cache, cached.part, output, chunk.firstToken);
  }

  #call({ layer }: WeightedStage, chunk: Chunk, product: Product): StageCall {
    const endToken = this.#input.firstToken + this.#tokenCount;
    return { ...this.#state, site: this.#site(layer), chunk, product, endToken };
  }

  #recorded({ name, step }: WeightedStage, output: Tensor): Tensor {
    if (step) this.#record(name, output);
    return output;
  }

  #site(layer: number | null): KernelSite {
    const { commands, pipelines } = this.#state;
    return { commands, pipelines, layer, roundToF16: this.#input.network.spec.precision.activations === 'f16' };
  }

  /** Reads the next rows of a step back, if they are wanted. The recorder gets the step once it is whole. */
  #record(name: string, tensor: Tensor): void {
    const { recorder } = this.#input;
    if (!recorder?.wants(name)) return;
    gpu.readTensor(this.#state.commands, tensor, (rows) => {
      if (tensor.rows === this.#tokenCount) return recorder.record(name, rows, tensor.width);
      const whole = this.#pending.get(name) ?? { values: new Float32Array(this.#tokenCount * tensor.width), filled: 0 };
      whole.values.set(rows, whole.filled);
      whole.filled += rows.length;
      this.#pending.set(name, whole);
      if (whole.filled < whole.values.length) return;
      this.#pending.delete(name);
      recorder.record(name, whole.values, tensor.width);
    });
  }

  #reclaim(): void {
    const live = this.#chunks.flatMap(({ values, ids }) => [
      ...[...values.values()].map(({ buffer }) => buffer),
      ...('length' in ids ? [] : [ids]),
    ]);
    this.#state.commands.buffers.reclaim('storage', live);
  }
}

function widestIn(stage: WeightedStage): number {
  return stage.operation === 'experts' ? Math.max(stage.width, stage.settings.size) : stage.width;
}

function splitBefore<Stage>(stages: Stage[], begins: (stage: Stage, previous: Stage) => boolean): Stage[][] {
  const runs: Stage[][] = [];
  for (const [index, stage] of stages.entries()) {
    if (index === 0 || begins(stage, stages[index - 1])) runs.push([]);
    runs[runs.length - 1].push(stage);
  }
  return runs;
}
