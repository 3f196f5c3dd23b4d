import { attention, type AttentionBlock } from '../blocks/attention.ts';
import { EXPERT_KEYS, stackedExperts } from '../blocks/experts.ts';
import { ffn } from '../blocks/ffn.ts';
import {
  addLayerEmbeddings,
  LAYER_EMBEDDING_KEYS,
  layerEmbedding,
  type LayerEmbeddingsBlock,
} from '../blocks/layer-embeddings.ts';
import { sideExperts } from '../blocks/side-experts.ts';
import type { Block } from '../graph/builder.ts';
import type { RopeSpec } from '../graph/settings.ts';
import { COMMON_STEPS } from '../graph/steps.ts';
import { GGUF_KEYS } from '../settings/gguf-keys.ts';
import { plainRope, readRopeParameters } from '../settings/rope-config.ts';
import type { Settings } from '../settings/settings.ts';
import type { Checkpoint } from '../weights/layout.ts';
import type { Family, GgufDialect } from './family.ts';
import { GEMMA_DEFAULTS } from './gemma2.ts';
import { attentionBias, expertCount, readLlamaLike, slidingLayers, stack, type LlamaParts } from './llama-like.ts';

const DEFAULTS = {
  ...GEMMA_DEFAULTS,
  vocab_size: 262_144,
  num_hidden_layers: 30,
  max_position_embeddings: 131_072,
  sliding_window: 512,
  global_head_dim: 512,
  hidden_size_per_layer_input: 256,
  vocab_size_per_layer_input: 262_144,
  rope_parameters: {
    sliding_attention: { rope_theta: 10_000 },
    full_attention: { rope_type: 'proportional', partial_rotary_factor: 0.25, rope_theta: 1_000_000 },
  },
};

const LAYER_SCALAR = {
  name: 'layer_scalar',
  hf: { name: 'layer_scalar', endings: { weight: '' } },
  gguf: 'layer_output_scale',
};
/** A divisor that leaves a pair still, as GGUF stores it. */
const STILL = 1e30;

/** `proportional` turns only the fastest pairs, at the frequencies that they have in a whole head. */
function readRope(config: Settings, layerType: string, headDim: number): RopeSpec {
  const parameters = config.section('rope_parameters').section(layerType);
  const theta = parameters.positive('rope_theta');
  if (parameters.raw('rope_type') !== 'proportional') return readRopeParameters(parameters, config, headDim, theta);
  const turned = Math.floor((parameters.positive('partial_rotary_factor', 1) * headDim) / 2);
  const factor = parameters.positive('factor', 1);
  const divisors = Array.from({ length: headDim / 2 }, (_, pair) => (pair < turned ? factor : STILL));
  return plainRope(theta, headDim, { type: 'divisors', divisors });
}

function readAttention(config: Settings, parts: LlamaParts, slides: boolean): AttentionBlock {
  const common = {
    ...parts.attention,
    scale: 1,
    qkNorm: parts.norm,
    valueNorm: parts.norm,
    biased: attentionBias(config),
  };
  if (slides) return { ...common, window: config.positiveOrNull('sliding_window') };
  const headDim = config.count('global_head_dim', common.headDim);
  const hasNoValueMatrix = config.flag('attention_k_eq_v', false);
  const numKvHeads = hasNoValueMatrix ? config.count('num_global_key_value_heads') : common.numKvHeads;
  return { ...common, headDim, numKvHeads, hasNoValueMatrix, rope: readRope(config, 'full_attention', headDim) };
}

function readFfn(config: Settings, { ffn: plain, norm }: LlamaParts, isDoubled: boolean): Block {
  const settings = { ...plain, size: isDoubled ? 2 * plain.size : plain.size };
  if (!config.flag('enable_moe_block', false)) return ffn(settings);
  const router = { topK: config.count('top_k_experts'), normalize: true };
  const sizes = { count: expertCount(config, 'num_experts'), size: config.count('moe_intermediate_size') };
  return sideExperts(settings, { ...sizes, router, activation: plain.activation, hasExpertScales: true }, norm);
}

function checkpointOf(config: Settings, layerCount: number, firstSharing: number): Checkpoint {
  const size = config.number('moe_intermediate_size', 0);
  const parts = ['gate', 'up', 'down'] as const;
  const stacks = parts.map((part) => [`experts.*.${part}_proj`, stackedExperts('experts', part, size)]);
  // Published files keep the matrices and the norm that a layer with shared keys and values never uses.
  const sharing = Array.from({ length: layerCount }, (_, layer) => layer).filter((layer) => layer >= firstSharing);
  const spareTensors = sharing.flatMap((layer) =>
    ['k', 'v', 'k_norm'].map((part) => `blk.${layer}.attn_${part}.weight`),
  );
  return { hf: { router: 'router.proj', ...Object.fromEntries(stacks) }, spareTensors };
}

/** The layer's own embedding, where there are such, and then its scalar. */
function finishing(embeddings: LayerEmbeddingsBlock | null): Block {
  return (graph, stream) => {
    const whole = embeddings ? layerEmbedding(embeddings)(graph, stream, stream) : stream;
    const details = { role: LAYER_SCALAR.name, weights: [graph.weight(LAYER_SCALAR, 'weight', [1])] };
    return graph.add(COMMON_STEPS.layer_output, { operation: 'scale', settings: { factor: 1 } }, [whole], details);
  };
}

const SLIDING_VALUE_LENGTH = 'attention.value_length_swa';

/** The usual keys are those of the global layers. Which of their pairs stay still is in the file's divisors. */
const GGUF: GgufDialect = {
  keys: {
    ...EXPERT_KEYS,
    ...LAYER_EMBEDDING_KEYS,
    sliding_head_dim: 'attention.key_length_swa',
    num_kv_shared_layers: 'attention.shared_kv_layers',
  },
  otherKeys: [SLIDING_VALUE_LENGTH],
  assume(stated, { keys, tensors }) {
    keys.refuse(SLIDING_VALUE_LENGTH, stated.count('sliding_head_dim'));
    const firstGlobal = ggufSlidingLayers(stated).indexOf(false);
    const [kvHeads, ffnSizes] = [GGUF_KEYS.num_key_value_heads, GGUF_KEYS.intermediate_size].map((key) =>
      [keys.raw(key)].flat(),
    );
    return {
      head_dim: stated.raw('sliding_head_dim'),
      global_head_dim: stated.raw('head_dim'),
      sliding_window: stated.number('sliding_window'),
      attention_k_eq_v: !['v', 'qkv'].some((part) => tensors.has(`blk.${firstGlobal}.attn_${part}.weight`)),
      num_global_key_value_heads: kvHeads[firstGlobal] ?? stated.raw('num_key_value_heads'),
      use_double_wide_mlp: ffnSizes.at(-1) !== ffnSizes[0],
      hidden_size_per_layer_input: stated.number('hidden_size_per_layer_input'),
      vocab_size_per_layer_input: stated.raw('vocab_size'),
      enable_moe_block: stated.number('num_experts', 0) > 0,
      top_k_experts: stated.raw('num_experts_per_tok'),
      rope_parameters: {
        sliding_attention: { rope_theta: stated.positive('rope_local_base_freq', 10_000) },
        full_attention: { ...(stated.raw('rope_scaling') as object | undefined), rope_theta: stated.raw('rope_theta') },
      },
    };
  },
};

/** llama.cpp lets the last layer slide, and shares from the last two layers that do not share, whatever their kinds. */
function ggufSlidingLayers(stated: Settings): boolean[] {
  const layerCount = stated.count('num_hidden_layers');
  const slides = slidingLayers(stated, layerCount, () => {
    throw stated.invalid('layer_types', `a list of ${layerCount} flags`);
  });
  if (slides.at(-1)) throw stated.unsupported('layer_types');
  const firstSharing = layerCount - stated.number('num_kv_shared_layers', 0);
  const sharesByKind = slides[firstSharing - 2] && !slides[firstSharing - 1];
  if (firstSharing < layerCount && !sharesByKind) throw stated.unsupported('num_kv_shared_layers');
  return slides;
}

/** The text model. Its last layers read the keys and values of the last earlier layer of their kind. */
export const gemma4: Family = {
  name: 'gemma4',
  title: 'Gemma 4',
  modelTypes: ['gemma4_text', 'gemma4'],
  configKeys: { 'router.topK': 'top_k_experts' },
  read(stated) {
    const config = stated.withDefaults(DEFAULTS);
    config.refuse('use_bidirectional_attention', 'vision');
    const localRope = (_: Settings, headDim: number): RopeSpec => readRope(config, 'sliding_attention', headDim);
    const parts = readLlamaLike(config, { activationKey: 'hidden_activation', rope: localRope });
    const { layerCount, norm, model } = parts;
    // Transformers makes the last layer a global one, whatever the list says.
    const slides = slidingLayers(config, layerCount, (layer) => (layer + 1) % 6 !== 0).with(-1, false);
    const firstSharing = layerCount - config.number('num_kv_shared_layers', 0);
    const size = config.number('hidden_size_per_layer_input', 0);
    if (size > 0) config.refuse('vocab_size_per_layer_input', model.vocabSize);
    const embeddings =
      size > 0 ? { vocabSize: model.vocabSize, layerCount, size, activation: parts.ffn.activation, norm } : null;
    const [local, global] = [true, false].map((isSliding) => readAttention(config, parts, isSliding));

    const decoder = stack(parts, (layer) => {
      const sharesWith =
        layer < firstSharing ? undefined : slides.slice(0, Math.max(firstSharing, 0)).lastIndexOf(slides[layer]);
      if (sharesWith === -1) throw config.invalid('num_kv_shared_layers', 'small enough to leave a layer of each kind');
      return {
        mixer: attention({ ...(slides[layer] ? local : global), sharesWith }),
        ffn: readFfn(config, parts, sharesWith !== undefined && config.flag('use_double_wide_mlp', false)),
        norms: 'both',
        finish: finishing(embeddings),
      };
    });
    return {
      ...decoder,
      embeddingScale: Math.sqrt(model.hiddenSize),
      logitSoftcap: config.positiveOrNull('final_logit_softcapping'),
      prelude: embeddings ? (graph, input) => addLayerEmbeddings(graph, input, embeddings) : undefined,
      checkpoint: checkpointOf(config, layerCount, firstSharing),
    };
  },
  gguf: GGUF,
};
