// What llama.cpp's converter calls a checkpoint's tensors, in any architecture. Names that mean different things in
// different architectures, as those of most norms do, are left out: their values pair them.

/** By the GGUF module, or by several that one tensor is cut into. */
const RULES: [gguf: string, source: RegExp][] = [
  ['token_embd', /(^|\.)(embed_tokens|tok_embeddings|word_embeddings|embed_in|wte|embeddings?)$/],
  ['output', /(^|\.)(lm_head|embed_out)$/],
  ['output_norm', /^(\w+\.)+(norm|ln_f|norm_f|final_layer_?norm)$/],
  ['attn_norm', /\*\.(input_layernorm|ln_1)$/],
  ['attn_q', /\.(q_proj|query|wq)$/],
  ['attn_k', /\.(k_proj|key|wk)$/],
  ['attn_v', /\.(v_proj|value|wv)$/],
  ['attn_qkv', /\.(query_key_value|c_attn|qkv_proj|Wqkv)$/],
  ['attn_q+attn_k+attn_v', /\.(query_key_value|qkv_proj)$/],
  ['attn_output', /\.o_proj$|(attn|attention)\.(dense|c_proj|out_proj|wo|output\.dense)$/],
  ['attn_k_b+attn_v_b', /\.kv_b_proj$/],
  ['attn_q_norm', /\.q_(layer)?norm(\.norms\.\*)?$/],
  ['attn_k_norm', /\.k_(layer)?norm(\.norms\.\*)?$/],
  ['ffn_gate_exps', /\.experts\.\*\.(gate_proj|w1)$/],
  ['ffn_up_exps', /\.experts\.\*\.(up_proj|w3)$/],
  ['ffn_down_exps', /\.experts\.\*\.(down_proj|w2)$/],
  ['ffn_gate_exps+ffn_up_exps', /\.(experts\.gate_up_proj|block_sparse_moe\.input_linear)$/],
  ['ffn_gate_shexp+ffn_up_shexp', /\.shared_mlp\.input_linear$/],
  ['ffn_gate_shexp', /\.shared_experts?\.gate_proj$/],
  ['ffn_up_shexp', /\.shared_experts?\.up_proj$/],
  ['ffn_down_shexp', /\.shared_experts?\.down_proj$/],
  ['ffn_gate', /\.(mlp|feed_forward)\.gate_proj$/],
  ['ffn_gate+ffn_up', /\.((mlp|feed_forward)\.gate_up_proj|shared_mlp\.input_linear)$/],
  ['ffn_up', /\.(mlp|feed_forward)\.(up_proj|gate_up_proj|fc1|c_fc|dense_h_to_4h)$/],
  ['ffn_down', /\.(mlp|feed_forward)\.(down_proj|fc2|c_proj|dense_4h_to_h)$/],
];

/** The kinds of GGUF tensor that may hold a kind of source tensor, the likeliest first. */
export function namedKinds(sourceKind: string): string[] {
  const module = sourceKind.replace(/\.(weight|bias)$/, '');
  const ending = sourceKind.endsWith('.bias') ? '.bias' : '.weight';
  const ggufKind = (gguf: string): string => gguf.replaceAll('+', `${ending}+`) + ending;
  return RULES.filter(([, source]) => source.test(module)).map(([gguf]) => ggufKind(gguf));
}

export interface TensorName {
  /** The name without the two numbers below. */
  kind: string;
  layer: number | null;
  /** Of an expert, or of a head's own norm. A GGUF stacks these in one tensor. */
  index: number | null;
}

const LAYER = /(?<=(?:^|\.)(?:layers?|h|blocks?)\.)\d+(?=\.)/;
const INDEX = /(?<=\.(?:experts|norms)\.)\d+(?=\.)/;

export function parseSourceName(name: string): TensorName {
  const [layer, index] = [LAYER, INDEX].map((pattern) => pattern.exec(name)).map((found) => found && Number(found[0]));
  return { kind: name.replace(LAYER, '*').replace(INDEX, '*'), layer, index };
}

export function parseGgufName(name: string): TensorName {
  const [, layer, kind] = /^blk\.(\d+)\.(.*)$/.exec(name) ?? [];
  return kind ? { kind, layer: Number(layer), index: null } : { kind: name, layer: null, index: null };
}

/** The parts of a checkpoint that the GGUF of its text model does not hold. */
export function isBesideTextModel(name: string): boolean {
  return /(^|[._])(vision|visual|audio|image|video|mm_projector|multi_modal_projector|mtp|pooler)([._]|$)/.test(name);
}
