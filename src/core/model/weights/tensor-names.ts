import type { ModelSpec } from '../spec.ts';

/** What decides a model's tensor names. */
export interface Naming {
  hasSandwichNorms: boolean;
  /** GPT-2, whose names are its own, and whose Q, K and V are one tensor. */
  hasLearnedPositions: boolean;
}

export function namingOf(spec: ModelSpec): Naming {
  return {
    hasSandwichNorms: spec.layers[0].norms.post_ffn_norm !== null,
    hasLearnedPositions: spec.learnedPositions !== null,
  };
}

type Names = readonly [llama: string, gpt2: string, gguf: string];

const NAMES: Readonly<Record<string, Names>> = {
  embed_tokens: ['embed_tokens', 'wte', 'token_embd'],
  embed_positions: ['embed_positions', 'wpe', 'position_embd'],
  final_norm: ['norm', 'ln_f', 'output_norm'],
  lm_head: ['lm_head', 'lm_head', 'output'],
  input_norm: ['input_layernorm', 'ln_1', 'attn_norm'],
  q_proj: ['self_attn.q_proj', 'attn.c_attn', 'attn_q'],
  k_proj: ['self_attn.k_proj', 'attn.c_attn', 'attn_k'],
  v_proj: ['self_attn.v_proj', 'attn.c_attn', 'attn_v'],
  o_proj: ['self_attn.o_proj', 'attn.c_proj', 'attn_output'],
  q_norm: ['self_attn.q_norm', 'attn.q_norm', 'attn_q_norm'],
  k_norm: ['self_attn.k_norm', 'attn.k_norm', 'attn_k_norm'],
  post_attention_norm: ['post_attention_layernorm', 'post_attention_norm', 'post_attention_norm'],
  ffn_norm: ['post_attention_layernorm', 'ln_2', 'ffn_norm'],
  post_ffn_norm: ['post_feedforward_layernorm', 'post_ffn_norm', 'post_ffw_norm'],
  gate_proj: ['mlp.gate_proj', 'mlp.c_gate', 'ffn_gate'],
  up_proj: ['mlp.up_proj', 'mlp.c_fc', 'ffn_up'],
  down_proj: ['mlp.down_proj', 'mlp.c_proj', 'ffn_down'],
};

/** The bare decoder has no prefix. A multimodal model keeps it under `language_model`, in two spellings. */
const BODY_PREFIXES = ['model.', '', 'language_model.model.', 'model.language_model.'];
const GPT2_PREFIXES = ['transformer.', ''];
const HEAD_PREFIXES = ['', 'language_model.'];

/** `layers.3.q_proj.bias` is layer 3, module `q_proj`, kind `bias`. */
export function splitWeightName(weight: string): { layer: number | null; module: string; kind: string } {
  const parts = weight.split('.');
  const [module, kind] = parts.slice(-2);
  return { layer: parts.length > 2 ? Number(parts[1]) : null, module, kind };
}

/** The names that a Hugging Face or RDRR file may give a weight's tensor, the usual one first. */
export function hfTensorNames(weight: string, naming: Naming): string[] {
  const { layer, module, kind } = splitWeightName(weight);
  const isGpt2 = naming.hasLearnedPositions;
  const [llamaName, gpt2Name] = NAMES[module];
  let name = isGpt2 ? gpt2Name : llamaName;
  // Gemma took Llama's name of the norm before the FFN for its norm after attention.
  if (module === 'ffn_norm' && naming.hasSandwichNorms) name = 'pre_feedforward_layernorm';
  const path = layer === null ? name : `${isGpt2 ? 'h' : 'layers'}.${layer}.${name}`;
  const bodyPrefixes = isGpt2 ? GPT2_PREFIXES : BODY_PREFIXES;
  const prefixes = module === 'lm_head' ? HEAD_PREFIXES : bodyPrefixes;
  return prefixes.map((prefix) => `${prefix}${path}.${kind}`);
}

export function ggufTensorName(weight: string, naming: Naming): string {
  const { layer, module, kind } = splitWeightName(weight);
  const [, , ggufName] = NAMES[module];
  const name = naming.hasLearnedPositions && /^[qkv]_proj$/.test(module) ? 'attn_qkv' : ggufName;
  return `${layer === null ? '' : `blk.${layer}.`}${name}.${kind}`;
}
