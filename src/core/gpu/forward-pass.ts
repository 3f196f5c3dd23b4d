import { runsOf } from '../compute/arrays.ts';
import { VALUE_BYTES } from '../memory-budget.ts';
import { isOverVocabulary } from '../model/graph/head.ts';
import type { Network, Phase } from '../model/model.ts';
import { lastReads } from '../model/spec.ts';
import type { WeightedStage } from '../reference/operation.ts';
import { logitRowsFor, type Recorder } from '../runtime/engine.ts';
import type { Commands, Encoding } from './commands.ts';
import { encodeAnyStage, type Chunk, type StageCall } from './encode-stage.ts';
import type { KvCaches } from './kv-cache.ts';
import * as gpu from './operations.ts';
import type { KernelSite, ProductKernel, GpuTensor } from './operations.ts';
import type { GpuParameters } from './parameters.ts';
import type { Pipelines } from './pipelines.ts';
import type { States } from './recurrent.ts';
import { weightedStages } from './weight-needs.ts';

/** What lasts from one forward pass to the next. */
export interface EngineState {
  commands: Commands;
  pipelines: Pipelines;
  parameters: GpuParameters;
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

/** Encodes one walk of a graph: each of `parts`, then `head`. Only a stage with weights that are not on the GPU waits for it. */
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
  readonly #tokenCount: number;

  constructor(state: EngineState, input: PassInput) {
    this.#state = state;
    this.#input = input;
    const { network, tokens, firstToken } = input;
    const stages = weightedStages(network);
    this.#tokenCount = 'length' in tokens ? tokens.length : 1;
    const body = stages.filter(({ name }) => !isOverVocabulary(name));
    const widest = body.reduce((most, stage) => Math.max(most, widestIn(stage)), 0);
    const chunkTokens = state.commands.buffers.rowsPerBinding(widest * VALUE_BYTES, "One token's activations");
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
    const layers = runsOf(body, (stage, next) => stage.layer === next.layer);
    this.parts = layers.map((layer) => () => this.#walk(layer));
  }

  /** The last token's logits. They come from `matvec` whether or not the others are recorded, so probes change nothing. */
  *head(): Encoding<GpuTensor> {
    const { network, recorder, firstToken } = this.#input;
    const { buffers } = this.#state.commands;
    const most = buffers.rowsPerBinding(network.spec.vocabSize * VALUE_BYTES, "One token's logits");
    const firstWanted = firstToken + this.#tokenCount - logitRowsFor(recorder, this.#tokenCount);
    const last = this.#chunks[this.#chunks.length - 1];
    for (const chunk of this.#chunks) {
      const end = chunk === last ? chunk.rows - 1 : chunk.rows;
      for (let row = Math.max(0, firstWanted - chunk.firstToken); row < end; row += most) {
        yield* this.#logitsOf(chunk, row, Math.min(most, end - row), 'matmul');
        this.#reclaim();
        // The rows of a long prompt are read back some at a time.
        if (row + most < end || chunk !== last) yield () => recorder?.drain?.();
      }
    }
    return yield* this.#logitsOf(last, last.rows - 1, 1, 'matvec');
  }

  *#logitsOf(chunk: Chunk, firstRow: number, rows: number, product: ProductKernel): Encoding<GpuTensor> {
    const stages = weightedStages(this.#input.network).filter(({ name }) => isOverVocabulary(name));
    let values = gpu.sliceRows(this.#site(null), chunk.values.get(stages[0].inputs[0]) as GpuTensor, firstRow, rows);
    for (const stage of stages) {
      values = yield* encodeAnyStage(stage, [values], this.#call(stage, chunk, product));
      this.#record(stage, values);
    }
    return values;
  }

  *#walk(stages: WeightedStage[]): Encoding {
    // Every key is cached before any query attends, because a faulty mask lets a query see later chunks.
    for (const segment of runsOf(stages, (_, next) => next.operation !== 'attention')) {
      for (const chunk of this.#chunks) {
        for (const stage of segment) yield* this.#runStage(stage, chunk);
        this.#reclaim();
      }
    }
  }

  *#runStage(stage: WeightedStage, chunk: Chunk): Encoding {
    const { network, phase } = this.#input;
    const inputs = stage.inputs.map((name) => chunk.values.get(name) as GpuTensor);
    const call = this.#call(stage, chunk, phase === 'decode' && chunk.rows === 1 ? 'matvec' : 'matmul');
    const output = yield* encodeAnyStage(stage, inputs, call);
    this.#record(stage, output);
    for (const name of this.#freed.get(stage) ?? []) chunk.values.delete(name);
    if (this.#isRead.has(stage.name)) chunk.values.set(stage.name, output);
    const cached = this.#state.caches.holding(stage.name);
    if (!cached) return;
    const site = { ...call.site, roundToF16: network.spec.precision.kvCache === 'f16' };
    gpu.storeInCache(site, cached.cache, cached.part, output, chunk.firstToken);
  }

  #call({ layer }: WeightedStage, chunk: Chunk, product: ProductKernel): StageCall {
    const endToken = this.#input.firstToken + this.#tokenCount;
    return { ...this.#state, site: this.#site(layer), chunk, product, endToken };
  }

  #site(layer: number | null): KernelSite {
    const { commands, pipelines } = this.#state;
    return { commands, pipelines, layer, roundToF16: this.#input.network.spec.precision.activations === 'f16' };
  }

  /** Reads the next rows of a step back, if they are wanted. */
  #record({ name, step }: WeightedStage, tensor: GpuTensor): void {
    const { recorder } = this.#input;
    if (!step || !recorder?.wants(name)) return;
    gpu.readTensor(this.#state.commands, tensor, (rows) => recorder.record(name, rows, tensor.width));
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
