// The shapes of published models, for random weights. Each takes its number of layers, so that a trial can be small.

export interface Tensor {
  name: string;
  shape: number[];
}

/** The keys of a config.json that decide which tensors there are. */
export interface ModelConfig extends Record<string, unknown> {
  model_type: 'llama' | 'gemma3_text' | 'qwen3' | 'qwen3_moe';
  num_hidden_layers: number;
  hidden_size: number;
  intermediate_size: number;
  num_attention_heads: number;
  num_key_value_heads: number;
  head_dim: number;
  vocab_size: number;
  num_experts?: number;
  moe_intermediate_size?: number;
}

/** The token IDs are those of the demo model, whose tokenizer every shape extends. */
const COMMON = { tie_word_embeddings: true, bos_token_id: 3, eos_token_id: 0, torch_dtype: 'bfloat16' };

const LLAMA = {
  ...COMMON,
  architectures: ['LlamaForCausalLM'],
  model_type: 'llama',
  hidden_size: 2048,
  num_attention_heads: 32,
  head_dim: 64,
  hidden_act: 'silu',
  rms_norm_eps: 1e-5,
} as const;

/** TinyLlama's layers are 88 MB each. */
const TINY_LLAMA = {
  ...LLAMA,
  intermediate_size: 5632,
  num_key_value_heads: 4,
  vocab_size: 32_000,
  max_position_embeddings: 2048,
  rope_theta: 10_000,
};

/** Qwen3-30B-A3B, with a tied head. The dense size is that of the eight experts that a token uses. */
const QWEN = {
  ...COMMON,
  num_hidden_layers: 6,
  hidden_size: 2048,
  intermediate_size: 8 * 768,
  num_attention_heads: 32,
  num_key_value_heads: 4,
  head_dim: 128,
  vocab_size: 151_936,
  max_position_embeddings: 40_960,
  hidden_act: 'silu',
  rms_norm_eps: 1e-6,
  rope_theta: 1_000_000,
};

const QWEN_EXPERTS = {
  ...QWEN,
  architectures: ['Qwen3MoeForCausalLM'],
  model_type: 'qwen3_moe',
  num_experts: 128,
  num_experts_per_tok: 8,
  moe_intermediate_size: 768,
  norm_topk_prob: true,
} as const;

export const MODEL_SHAPES = {
  'llama-1b': {
    ...LLAMA,
    num_hidden_layers: 16,
    intermediate_size: 8192,
    num_key_value_heads: 8,
    vocab_size: 128_256,
    max_position_embeddings: 8192,
    rope_theta: 500_000,
  },
  'llama-600mb': { ...TINY_LLAMA, num_hidden_layers: 6 },
  'llama-2gb': { ...TINY_LLAMA, num_hidden_layers: 22 },
  'llama-6gb': { ...TINY_LLAMA, num_hidden_layers: 67 },
  'gemma-4b': {
    ...COMMON,
    architectures: ['Gemma3ForCausalLM'],
    model_type: 'gemma3_text',
    num_hidden_layers: 34,
    hidden_size: 2560,
    intermediate_size: 10_240,
    num_attention_heads: 8,
    num_key_value_heads: 4,
    head_dim: 256,
    query_pre_attn_scalar: 256,
    vocab_size: 262_208,
    max_position_embeddings: 131_072,
    sliding_window: 1024,
    sliding_window_pattern: 6,
    hidden_activation: 'gelu_pytorch_tanh',
    rms_norm_eps: 1e-6,
    rope_theta: 1_000_000,
    rope_local_base_freq: 10_000,
  },
  'experts-8gb': QWEN_EXPERTS,
  'experts-dense': { ...QWEN, architectures: ['Qwen3ForCausalLM'], model_type: 'qwen3' },
  /** 1,545 tensors a layer, of 1 KB each. */
  'many-tensors': {
    ...QWEN_EXPERTS,
    num_hidden_layers: 65,
    hidden_size: 32,
    num_attention_heads: 2,
    num_key_value_heads: 1,
    head_dim: 16,
    vocab_size: 512,
    num_experts: 512,
    moe_intermediate_size: 16,
  },
} satisfies Record<string, ModelConfig>;

export type ShapeName = keyof typeof MODEL_SHAPES;

type Modules = [module: string, shape: number[]][];

function ffnModules(prefix: string, hidden: number, size: number): Modules {
  return [
    [`${prefix}.gate_proj`, [size, hidden]],
    [`${prefix}.up_proj`, [size, hidden]],
    [`${prefix}.down_proj`, [hidden, size]],
  ];
}

function layerModules(config: ModelConfig): Modules {
  const { hidden_size: hidden, head_dim: headDim, num_experts: experts, moe_intermediate_size: expertSize } = config;
  const [queryWidth, kvWidth] = [config.num_attention_heads * headDim, config.num_key_value_heads * headDim];
  const modules: Modules = [
    ['input_layernorm', [hidden]],
    ['self_attn.q_proj', [queryWidth, hidden]],
    ['self_attn.k_proj', [kvWidth, hidden]],
    ['self_attn.v_proj', [kvWidth, hidden]],
    ['self_attn.o_proj', [hidden, queryWidth]],
    ['post_attention_layernorm', [hidden]],
  ];
  if (config.model_type !== 'llama') modules.push(['self_attn.q_norm', [headDim]], ['self_attn.k_norm', [headDim]]);
  if (config.model_type === 'gemma3_text') {
    modules.push(['pre_feedforward_layernorm', [hidden]], ['post_feedforward_layernorm', [hidden]]);
  }
  if (!experts || !expertSize) return [...modules, ...ffnModules('mlp', hidden, config.intermediate_size)];
  modules.push(['mlp.gate', [experts, hidden]]);
  for (let expert = 0; expert < experts; expert++) {
    modules.push(...ffnModules(`mlp.experts.${expert}`, hidden, expertSize));
  }
  return modules;
}

/** First the tensors outside the layers, and then each layer's. */
export function tensorGroups(config: ModelConfig): Tensor[][] {
  const outside = [
    { name: 'model.embed_tokens.weight', shape: [config.vocab_size, config.hidden_size] },
    { name: 'model.norm.weight', shape: [config.hidden_size] },
  ];
  const modules = layerModules(config);
  const layers = Array.from({ length: config.num_hidden_layers }, (_, layer) =>
    modules.map(([module, shape]) => ({ name: `model.layers.${layer}.${module}.weight`, shape })),
  );
  return [outside, ...layers];
}
