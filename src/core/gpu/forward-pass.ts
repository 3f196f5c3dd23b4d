import { isOverVocabulary } from '../model/graph/head.ts';
import type { Network, Phase } from '../model/model.ts';
import { lastReads, type StageSpec } from '../model/spec.ts';
import type { Recorder } from '../runtime/engine.ts';
import { FLOAT_BYTES } from './buffers.ts';
import type { Commands } from './commands.ts';
import { encodeStage, type Chunk, type StageCall } from './encode-stage.ts';
import type { KvCaches } from './kv-cache.ts';
import * as gpu from './operations.ts';
import type { KernelSite, Tensor } from './operations.ts';
import type { Parameters } from './parameters.ts';
import type { Pipelines } from './pipelines.ts';

/** What lasts from one forward pass to the next. */
export interface EngineState {
  commands: Commands;
  pipelines: Pipelines;
  parameters: Parameters;
  caches: KvCaches;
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

/** Encodes one walk of a graph: each of `parts`, then `head`. Nothing here waits for the GPU. */
export class ForwardPass {
  /** One for each layer, and for the stages before and after them. */
  readonly parts: (() => void)[];
  readonly #state: EngineState;
  readonly #input: PassInput;
  readonly #chunks: Chunk[] = [];
  /** By stage: the values that nothing after it reads. */
  readonly #freed: Map<StageSpec, string[]>;
  /** The values of a step that have been read back, where it comes in several pieces. */
  readonly #pending = new Map<string, { values: Float32Array; filled: number }>();
  readonly #tokenCount: number;

  constructor(state: EngineState, input: PassInput) {
    this.#state = state;
    this.#input = input;
    const { network, tokens, firstToken } = input;
    const { stages } = network.spec;
    this.#tokenCount = 'length' in tokens ? tokens.length : 1;
    const body = stages.filter(({ name }) => !isOverVocabulary(name));
    const widest = body.reduce((most, { width }) => Math.max(most, width), 0);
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
    const layers = splitBefore(body, (stage, previous) => stage.layer !== previous.layer);
    this.parts = layers.map((layer) => () => this.#walk(layer));
  }

  /** The last token's logits. They come from `matvec` whether or not the others are recorded, so probes change nothing. */
  head(): Tensor {
    const { network, recorder } = this.#input;
    const stages = network.spec.stages.filter(({ name }) => isOverVocabulary(name));
    const site = this.#site(null);
    const logitRows = site.commands.buffers.rowsPerBinding(network.spec.vocabSize * FLOAT_BYTES, "One token's logits");
    const inputOf = ({ values }: Chunk): Tensor => values.get(stages[0].inputs[0]) as Tensor;
    const logitsOf = (chunk: Chunk, firstRow: number, rows: number, product: StageCall['product']): Tensor =>
      stages.reduce(
        (input, stage) => this.#encode(stage, [input], chunk, product),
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

  #walk(stages: StageSpec[]): void {
    // Every key is cached before any query attends, because a faulty mask lets a query see later chunks.
    for (const segment of splitBefore(stages, ({ operation }) => operation === 'attention')) {
      for (const chunk of this.#chunks) {
        for (const stage of segment) this.#runStage(stage, chunk);
        this.#reclaim();
      }
    }
  }

  #runStage(stage: StageSpec, chunk: Chunk): void {
    const { network, phase } = this.#input;
    const inputs = stage.inputs.map((name) => chunk.values.get(name) as Tensor);
    const output = this.#encode(stage, inputs, chunk, phase === 'decode' && chunk.rows === 1 ? 'matvec' : 'matmul');
    for (const name of this.#freed.get(stage) ?? []) chunk.values.delete(name);
    const cached = this.#state.caches.holding(stage.name);
    if (!cached) return void chunk.values.set(stage.name, output);
    const site = { ...this.#site(stage.layer), roundToF16: network.spec.precision.kvCache === 'f16' };
    gpu.storeInCache(site, cached.cache, cached.part, output, chunk.firstToken);
  }

  #encode(stage: StageSpec, inputs: Tensor[], chunk: Chunk, product: StageCall['product']): Tensor {
    const { network, firstToken } = this.#input;
    const site = this.#site(stage.layer);
    const endToken = firstToken + this.#tokenCount;
    const output = encodeStage(stage, inputs, { ...this.#state, site, network, chunk, product, endToken });
    if (stage.step) this.#record(stage.name, output);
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

function splitBefore(stages: StageSpec[], begins: (stage: StageSpec, previous: StageSpec) => boolean): StageSpec[][] {
  const runs: StageSpec[][] = [];
  for (const [index, stage] of stages.entries()) {
    if (index === 0 || begins(stage, stages[index - 1])) runs.push([]);
    runs[runs.length - 1].push(stage);
  }
  return runs;
}
