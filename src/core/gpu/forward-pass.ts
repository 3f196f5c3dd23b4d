import type { Network, Phase } from '../model/model.ts';
import type { LayerNormName, NormSpec, RopeSpec } from '../model/spec.ts';
import type { Projection } from '../model/weight.ts';
import type { Recorder } from '../runtime/engine.ts';
import { stepName, type Step } from '../trace/boundaries.ts';
import { FLOAT_BYTES } from './buffers.ts';
import type { Commands } from './commands.ts';
import type { LayerCache } from './kv-cache.ts';
import * as gpu from './operations.ts';
import type { Site, Tensor } from './operations.ts';
import type { Parameters } from './parameters.ts';
import type { Pipelines } from './pipelines.ts';

/** What lasts from one forward pass to the next. */
export interface EngineState {
  commands: Commands;
  pipelines: Pipelines;
  parameters: Parameters;
  caches: LayerCache[];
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

/** As many consecutive tokens as fit in one binding at the model's widest step. */
interface Chunk {
  firstToken: number;
  /** The residual stream, [tokens, hiddenSize]. */
  stream: Tensor;
  /** RoPE tables, by the JSON of their settings. */
  turns: Map<string, GPUBuffer>;
}

/** Encodes one forward pass: `embed`, then each `layer`, then `head`. Nothing here waits for the GPU. */
export class ForwardPass {
  readonly #state: EngineState;
  readonly #input: PassInput;
  readonly #chunks: Chunk[] = [];
  /** The values of a step that have been read back, where it comes in several pieces. */
  readonly #pending = new Map<string, { values: Float32Array; filled: number }>();
  readonly #tokenCount: number;

  constructor(state: EngineState, input: PassInput) {
    this.#state = state;
    this.#input = input;
    this.#tokenCount = 'length' in input.tokens ? input.tokens.length : 1;
  }

  embed(): void {
    const { commands, parameters } = this.#state;
    const { network, tokens, firstToken } = this.#input;
    const { hiddenSize, intermediateSize, numHeads, headDim, embeddingScale, learnedPositions } = network.spec;
    const widest = Math.max(hiddenSize, intermediateSize, numHeads * headDim);
    const chunkTokens = commands.buffers.rowsPerBinding(widest * FLOAT_BYTES, "One token's activations");
    const site = this.#site(null);

    for (let start = 0; start < this.#tokenCount; start += chunkTokens) {
      const count = Math.min(chunkTokens, this.#tokenCount - start);
      let base: Tensor | undefined;
      if (learnedPositions) {
        const table = parameters.matrix(network, 'embed_positions');
        const rows = Uint32Array.from({ length: count }, (_, index) => {
          const position = Math.round((firstToken + start + index) * learnedPositions.stride + learnedPositions.offset);
          return Math.min(Math.max(position, 0), table.rows - 1);
        });
        base = gpu.embed({ ...site, roundToF16: false }, table, {
          ids: commands.upload(rows),
          tokens: count,
          scale: 1,
        });
      }
      const ids = 'length' in tokens ? commands.upload(Uint32Array.from(tokens.slice(start, start + count))) : tokens;
      const table = parameters.matrix(network, 'embed_tokens');
      const stream = gpu.embed(site, table, { ids, tokens: count, scale: embeddingScale, base });
      this.#chunks.push({ firstToken: firstToken + start, stream, turns: new Map() });
      this.#record(site, 'embeddings', stream);
    }
  }

  layer(layer: number): void {
    // Every key is cached before any query attends, because a faulty mask lets a query see later chunks.
    const queries: Tensor[] = [];
    for (const chunk of this.#chunks) {
      queries.push(this.#projectAndCache(layer, chunk));
      this.#reclaimExcept(queries);
    }
    for (const [index, chunk] of this.#chunks.entries()) {
      chunk.stream = this.#feedForward(layer, this.#attend(layer, chunk, queries[index]));
      this.#reclaimExcept(queries.slice(index + 1));
    }
  }

  /** The last token's logits. They come from `matvec` whether or not the others are recorded, so probes change nothing. */
  head(): Tensor {
    const { network, recorder } = this.#input;
    const { finalNorm, tiedHead, logitSoftcap, vocabSize, hiddenSize } = network.spec;
    const site = this.#site(null);
    const logitRows = this.#state.commands.buffers.rowsPerBinding(vocabSize * FLOAT_BYTES, "One token's logits");
    const logitsOf = (input: Tensor, operation: 'matmul' | 'matvec'): Tensor => {
      const product = this.#linear(site, tiedHead ? 'embed_tokens' : 'lm_head', input, operation);
      return this.#record(site, 'logits', logitSoftcap === null ? product : gpu.softcap(site, product, logitSoftcap));
    };

    for (const chunk of this.#chunks) {
      chunk.stream = this.#norm(site, 'final_norm', finalNorm, chunk.stream, hiddenSize);
      this.#record(site, 'final_norm', chunk.stream);
    }
    const last = this.#chunks[this.#chunks.length - 1].stream;
    for (const { stream } of recorder?.wants('logits') ? this.#chunks : []) {
      const end = stream === last ? stream.rows - 1 : stream.rows;
      for (let row = 0; row < end; row += logitRows) {
        logitsOf(gpu.sliceRows(site, stream, row, Math.min(logitRows, end - row)), 'matmul');
        this.#reclaimExcept([]);
      }
    }
    return logitsOf(gpu.sliceRows(site, last, last.rows - 1, 1), 'matvec');
  }

  /** Gives the chunk's queries. */
  #projectAndCache(layer: number, chunk: Chunk): Tensor {
    const { layers, precision, headDim } = this.#input.network.spec;
    const site = this.#site(layer);
    const normed = this.#record(site, 'input_norm', this.#layerNorm(layer, 'input_norm', chunk.stream));
    const [queries, keys] = (['q', 'k'] as const).map((name) => {
      const projected = this.#record(site, `${name}_proj`, this.#project(layer, `${name}_proj`, normed));
      const preRope = this.#record(site, `${name}_pre_rope`, this.#layerNorm(layer, `${name}_norm`, projected));
      const rope = layers[layer][name === 'q' ? 'queryRope' : 'keyRope'] ?? layers[layer].rope;
      if (!rope) return preRope;
      const rotated = gpu.rotate(site, preRope, rope, headDim, this.#turns(chunk, rope));
      return this.#record(site, `${name}_post_rope`, rotated);
    });
    const values = this.#record(site, 'v', this.#project(layer, 'v_proj', normed));

    const cacheSite = { ...site, roundToF16: precision.kvCache === 'f16' };
    gpu.storeInCache(cacheSite, this.#state.caches[layer], 'keys', keys, chunk.firstToken);
    gpu.storeInCache(cacheSite, this.#state.caches[layer], 'values', values, chunk.firstToken);
    return queries;
  }

  /** Gives the residual stream after attention. */
  #attend(layer: number, chunk: Chunk, queries: Tensor): Tensor {
    const { attention } = this.#input.network.spec.layers[layer];
    const site = this.#site(layer);
    const range = { firstToken: chunk.firstToken, keyCount: this.#input.firstToken + this.#tokenCount };
    const core = gpu.attend(site, queries, this.#state.caches[layer], attention, range);
    this.#record(site, 'attention_core', core);
    const output = this.#record(site, 'attention_output', this.#project(layer, 'o_proj', core));
    const branch = this.#layerNorm(layer, 'post_attention_norm', output);
    return this.#record(site, 'attention_residual', gpu.addResidual(site, chunk.stream, branch));
  }

  #feedForward(layer: number, stream: Tensor): Tensor {
    const { activation, gated } = this.#input.network.spec.layers[layer].ffn;
    const site = this.#site(layer);
    const input = this.#record(site, 'ffn_input', this.#layerNorm(layer, 'ffn_norm', stream));
    const gate = gated ? this.#record(site, 'ffn_gate', this.#project(layer, 'gate_proj', input)) : null;
    const up = this.#record(site, 'ffn_up', this.#project(layer, 'up_proj', input));
    const activated = this.#record(site, 'ffn_activation', gpu.activate(site, gate ?? up, activation, gate && up));
    const output = this.#record(site, 'ffn_output', this.#project(layer, 'down_proj', activated));
    const branch = this.#layerNorm(layer, 'post_ffn_norm', output);
    return this.#record(site, 'layer_output', gpu.addResidual(site, stream, branch));
  }

  #site(layer: number | null): Site {
    const { commands, pipelines } = this.#state;
    return { commands, pipelines, layer, roundToF16: this.#input.network.spec.precision.activations === 'f16' };
  }

  #project(layer: number, name: Projection, input: Tensor): Tensor {
    const operation = this.#input.phase === 'decode' && input.rows === 1 ? 'matvec' : 'matmul';
    return this.#linear(this.#site(layer), `layers.${layer}.${name}`, input, operation);
  }

  #linear(site: Site, prefix: string, input: Tensor, operation: 'matmul' | 'matvec'): Tensor {
    const { parameters } = this.#state;
    const matrix = parameters.matrix(this.#input.network, prefix);
    return gpu.multiply(site, operation, input, matrix, parameters.bias(this.#input.network, prefix, matrix.rows));
  }

  #layerNorm(layer: number, name: LayerNormName, input: Tensor): Tensor {
    const { layers, headDim } = this.#input.network.spec;
    const width = name === 'q_norm' || name === 'k_norm' ? headDim : input.width;
    return this.#norm(this.#site(layer), `layers.${layer}.${name}`, layers[layer].norms[name], input, width);
  }

  #norm(site: Site, prefix: string, norm: NormSpec | null, input: Tensor, width: number): Tensor {
    if (!norm) return input;
    const { parameters } = this.#state;
    const { network } = this.#input;
    const weights = {
      weight: parameters.vector(network, prefix),
      bias: parameters.bias(network, prefix, width),
      width,
    };
    return gpu.normalize(site, input, norm, weights);
  }

  #turns(chunk: Chunk, rope: RopeSpec): GPUBuffer {
    const key = JSON.stringify(rope);
    const turns =
      chunk.turns.get(key) ?? this.#state.commands.upload(gpu.ropeTurns(rope, chunk.firstToken, chunk.stream.rows));
    chunk.turns.set(key, turns);
    return turns;
  }

  /** Reads the next rows of a step back, if they are wanted. The recorder gets the step once it is whole. */
  #record(site: Site, step: Step, tensor: Tensor): Tensor {
    const { recorder } = this.#input;
    const name = stepName(step, site.layer);
    if (!recorder?.wants(name)) return tensor;
    gpu.readTensor(site.commands, tensor, (rows) => {
      if (tensor.rows === this.#tokenCount) return recorder.record(name, rows, tensor.width);
      const whole = this.#pending.get(name) ?? { values: new Float32Array(this.#tokenCount * tensor.width), filled: 0 };
      whole.values.set(rows, whole.filled);
      whole.filled += rows.length;
      this.#pending.set(name, whole);
      if (whole.filled < whole.values.length) return;
      this.#pending.delete(name);
      recorder.record(name, whole.values, tensor.width);
    });
    return tensor;
  }

  #reclaimExcept(live: Tensor[]): void {
    const kept = [...live, ...this.#chunks.map(({ stream }) => stream)].map(({ buffer }) => buffer);
    this.#state.commands.buffers.reclaim('storage', kept);
  }
}
