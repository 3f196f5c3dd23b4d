// Per-layer embeddings: each token has a small vector for each layer, which that layer gates into the residual stream.
import type { Block, GraphBuilder, Value } from '../graph/builder.ts';
import type { Activation, NormSpec } from '../graph/settings.ts';
import { defineSteps } from '../graph/steps.ts';

export const LAYER_EMBEDDING_STEPS = defineSteps({
  layer_embedding: { heading: 'embed', label: "this layer's embedding", leadsTo: 'layer_output' },
  layer_embedding_output: { label: 'gate, project, norm', leadsTo: 'layer_output', isFine: true },
});

/** The GGUF key of each config.json key. */
export const LAYER_EMBEDDING_KEYS = { hidden_size_per_layer_input: 'embedding_length_per_layer_input' } as const;

export interface LayerEmbeddingsBlock {
  vocabSize: number;
  layerCount: number;
  /** Of one layer's vector. */
  size: number;
  activation: Activation;
  norm: NormSpec;
}

const TABLE = { name: 'embed_tokens_per_layer', hf: 'embed_tokens_per_layer', gguf: 'per_layer_token_embd' };
const PROJECTION = { name: 'per_layer_model_proj', hf: 'per_layer_model_projection', gguf: 'per_layer_model_proj' };
const PROJECTION_NORM = {
  name: 'per_layer_projection_norm',
  hf: 'per_layer_projection_norm',
  gguf: 'per_layer_proj_norm',
};
const GATE = { name: 'per_layer_gate_proj', hf: 'per_layer_input_gate', gguf: 'inp_gate' };
const OUTPUT = { name: 'per_layer_out_proj', hf: 'per_layer_projection', gguf: 'proj' };
const OUTPUT_NORM = { name: 'post_per_layer_norm', hf: 'post_per_layer_input_norm', gguf: 'post_norm' };

export const LAYER_EMBEDDING_NORMS = [PROJECTION_NORM.name, OUTPUT_NORM.name];

const ALL_LAYERS = 'per_layer_inputs';

/** Adds every layer's vector, side by side: half from a table, and half projected from the embeddings. */
export function addLayerEmbeddings(graph: GraphBuilder, embeddings: Value, block: LayerEmbeddingsBlock): void {
  const { vocabSize, layerCount, size, norm } = block;
  const width = layerCount * size;
  const scaled = (name: string, input: Value, factor: number): Value =>
    graph.add(name, { operation: 'scale', settings: { factor } }, [input]);
  const lookUp = { operation: 'embed', settings: { scale: Math.sqrt(size), positions: null } } as const;
  const weights = [graph.weight(TABLE, 'weight', [vocabSize, width])];
  const lookedUp = graph.add('per_layer_embeddings', lookUp, [], { role: TABLE.name, width, headDim: size, weights });
  const projected = graph.linear('per_layer_projection', embeddings, { ...PROJECTION, rows: width, headDim: size });
  const shrunk = scaled('per_layer_scaled', projected, embeddings.width ** -0.5);
  const normed = graph.norm('per_layer_normed', shrunk, norm, PROJECTION_NORM, size);
  scaled(ALL_LAYERS, graph.sum('per_layer_sum', normed, lookedUp), Math.SQRT1_2);
}

/** Gives the residual stream with this layer's vector in it. */
export function layerEmbedding({ size, activation, norm }: LayerEmbeddingsBlock): Block {
  return (graph, stream) => {
    const run = { first: (graph.layer ?? 0) * size, size, stride: 0 };
    const own = graph.select(LAYER_EMBEDDING_STEPS.layer_embedding, 1, [[graph.find(ALL_LAYERS, null), run]]);
    const gated = graph.gate(
      'per_layer_gated',
      activation,
      graph.linear('per_layer_gate', stream, { ...GATE, rows: size }),
      own,
    );
    const projected = graph.linear('per_layer_output', gated, { ...OUTPUT, rows: stream.width });
    const normed = graph.norm(LAYER_EMBEDDING_STEPS.layer_embedding_output, projected, norm, OUTPUT_NORM);
    return graph.sum('per_layer_residual', stream, normed);
  };
}
