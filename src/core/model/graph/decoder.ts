import { FULL_PRECISION, type ModelSpec } from '../spec.ts';
import type { Checkpoint, Layout } from '../weights/layout.ts';
import { GraphBuilder, type Block, type Value } from './builder.ts';
import { headStages, type HeadSettings } from './head.ts';
import { NATURAL_POSITIONS, type NormSpec } from './settings.ts';
import { COMMON_STEPS } from './steps.ts';

/** What a family makes of a config: embeddings, a block for each layer, a norm and a head. */
export interface Decoder
  extends HeadSettings, Pick<ModelSpec, 'vocabSize' | 'hiddenSize' | 'maxPositions' | 'eosTokenIds'> {
  embeddingScale: number;
  hasLearnedPositions: boolean;
  /** Adds what the layers read beside the residual stream. */
  prelude?(graph: GraphBuilder, embeddings: Value): void;
  layers: Block[];
  finalNorm: NormSpec;
  checkpoint?: Checkpoint;
}

/** A model's graph, and where files keep its weights. */
export interface Blueprint {
  spec: ModelSpec;
  layout: Layout;
}

const EMBEDDINGS = { name: 'embed_tokens', hf: 'embed_tokens', gguf: 'token_embd' };
const POSITIONS = { name: 'embed_positions', hf: 'embed_positions', gguf: 'position_embd' };
const FINAL_NORM = { name: 'final_norm', hf: 'norm', gguf: 'output_norm' };
const OUTPUT_HEAD = { name: 'lm_head', hf: 'lm_head', gguf: 'output' };

export function buildModel(family: string, decoder: Decoder): Blueprint {
  const { vocabSize, hiddenSize, maxPositions, layers, checkpoint = {} } = decoder;
  const graph = new GraphBuilder();
  let stream = embed(graph, decoder);
  decoder.prelude?.(graph, stream);
  for (const [layer, block] of layers.entries()) stream = block(new GraphBuilder(layer, graph), stream, stream);
  graph.norm(COMMON_STEPS.final_norm, stream, decoder.finalNorm, FINAL_NORM);
  graph.weight(OUTPUT_HEAD, 'weight', [vocabSize, hiddenSize]);
  const spec = {
    family,
    vocabSize,
    hiddenSize,
    maxPositions,
    layerCount: layers.length,
    eosTokenIds: [...new Set(decoder.eosTokenIds)],
    precision: FULL_PRECISION,
    stages: [...graph.stages.values(), ...headStages(decoder, vocabSize)],
  };
  return { spec, layout: { weights: graph.layout, checkpoint } };
}

function embed(graph: GraphBuilder, decoder: Decoder): Value {
  const { vocabSize, hiddenSize, maxPositions, embeddingScale: scale, hasLearnedPositions } = decoder;
  const weights = [graph.weight(EMBEDDINGS, 'weight', [vocabSize, hiddenSize])];
  if (hasLearnedPositions) weights.push(graph.weight(POSITIONS, 'weight', [maxPositions, hiddenSize]));
  const settings = { scale, positions: hasLearnedPositions ? NATURAL_POSITIONS : null };
  const details = { role: EMBEDDINGS.name, width: hiddenSize, weights };
  return graph.add(COMMON_STEPS.embeddings, { operation: 'embed', settings }, [], details);
}
