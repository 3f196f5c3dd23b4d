import { attention } from '../blocks/attention.ts';
import { ffn } from '../blocks/ffn.ts';
import type { NormSpec } from '../graph/settings.ts';
import { fused, type Checkpoint, type Place } from '../weights/layout.ts';
import type { Family } from './family.ts';
import { HF_ACTIVATIONS, stack } from './llama-like.ts';

/** Q, K and V are one tensor, and Transformers' Conv1D layers store [in, out]. */
export function gpt2Checkpoint(hiddenSize: number): Checkpoint {
  const conv1d = (name: string): Place => ({ name, isTransposed: true });
  const thirds = { q_proj: hiddenSize, k_proj: hiddenSize, v_proj: hiddenSize };
  return {
    prefixes: ['transformer.', '', 'model.'],
    layers: 'h',
    hf: {
      embed_tokens: 'wte',
      embed_positions: 'wpe',
      input_norm: 'ln_1',
      ...fused(conv1d('attn.c_attn'), thirds),
      o_proj: conv1d('attn.c_proj'),
      ffn_norm: 'ln_2',
      up_proj: conv1d('mlp.c_fc'),
      down_proj: conv1d('mlp.c_proj'),
      final_norm: 'ln_f',
    },
    gguf: fused('attn_qkv', thirds),
  };
}

export const gpt2: Family = {
  name: 'gpt2',
  title: 'GPT-2',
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
    const norm: NormSpec = { kind: 'layer', epsilon: config.number('layer_norm_epsilon', 1e-5), weightOffset: 0 };
    const model = {
      vocabSize: config.count('vocab_size', 50_257),
      hiddenSize,
      maxPositions: config.count('max_position_embeddings', config.count('n_positions', 1024)),
      eosTokenIds: config.tokenIds('eos_token_id'),
      embeddingScale: 1,
      hasLearnedPositions: true,
      finalNorm: norm,
      tiedHead: config.flag('tie_word_embeddings', true),
      logitScale: 1,
      logitSoftcap: null,
      checkpoint: gpt2Checkpoint(hiddenSize),
    };
    const heads = { numHeads, numKvHeads: numHeads, headDim };
    const plain = { window: null, softcap: null, rope: null, qkNorm: null, ggufPairsRows: false };
    const activation = config.choice('activation_function', HF_ACTIVATIONS, 'gelu_new');
    return stack({ model, layerCount, norm }, (layer) => ({
      mixer: attention({ ...heads, ...plain, biased: 'all', scale: shrinksWithDepth ? scale / (layer + 1) : scale }),
      ffn: ffn({ size: config.count('n_inner', 4 * hiddenSize), activation, isGated: false, isBiased: true }),
    }));
  },
  gguf: { assume: (stated) => ({ n_inner: stated.raw('intermediate_size') }) },
};
