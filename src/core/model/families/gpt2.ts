import { ATTENTION_PROJECTIONS } from '../settings/decoder.ts';
import type { Projection } from '../weight.ts';
import { HF_ACTIVATIONS, type Family } from './family.ts';

export const GPT2_BIASED: readonly Projection[] = [...ATTENTION_PROJECTIONS, 'up_proj', 'down_proj'];

export const gpt2: Family = {
  name: 'gpt2',
  modelTypes: ['gpt2'],
  read(stated) {
    const config = stated.withDefaults({ eos_token_id: 50_256 });
    config.refuse('add_cross_attention', false);
    // Transformers accepts the usual names too, and lets them win.
    const hiddenSize = config.count('hidden_size', config.count('n_embd', 768));
    const numHeads = config.count('num_attention_heads', config.count('n_head', 12));
    const layerCount = config.count('num_hidden_layers', config.count('n_layer', 12, 'layerCount'), 'layerCount');
    if (hiddenSize % numHeads !== 0) throw config.invalid('n_head', `a divisor of the hidden size, ${hiddenSize}`);
    const headDim = hiddenSize / numHeads;
    const scale = config.flag('scale_attn_weights', true) ? headDim ** -0.5 : 1;
    const shrinksWithDepth = config.flag('scale_attn_by_inverse_layer_idx', false);
    return {
      vocabSize: config.count('vocab_size', 50_257),
      hiddenSize,
      intermediateSize: config.count('n_inner', 4 * hiddenSize),
      numHeads,
      numKvHeads: numHeads,
      headDim,
      maxPositions: config.count('max_position_embeddings', config.count('n_positions', 1024)),
      embeddingScale: 1,
      tiedHead: config.flag('tie_word_embeddings', true),
      logitSoftcap: null,
      eosTokenIds: config.tokenIds('eos_token_id'),
      norm: { kind: 'layer', epsilon: config.number('layer_norm_epsilon', 1e-5), weightOffset: 0 },
      hasQkNorm: false,
      hasSandwichNorms: false,
      hasLearnedPositions: true,
      biased: GPT2_BIASED,
      attentionSoftcap: null,
      ffn: { activation: config.choice('activation_function', HF_ACTIVATIONS, 'gelu_new'), gated: false },
      layers: Array.from({ length: layerCount }, (_, layer) => ({
        rope: null,
        scale: shrinksWithDepth ? scale / (layer + 1) : scale,
        window: null,
      })),
    };
  },
  ggufPairsRows: false,
  ggufAssumptions: (stated) => ({ n_inner: stated.raw('intermediate_size') }),
};
