import { parseStepName, stepName, type Step } from '../../trace/boundaries.ts';

/** Each step's `stageName` in a timeline, its name among the .npy files, and its ID in a boundary capture. */
const STAGES: readonly [step: Step, ...names: string[]][] = [
  ['embeddings', 'embed.out', 'model.embedding.output'],
  ['input_norm', 'attn.post_input_norm', 'post_rmsnorm'],
  ['q_proj', 'attn.q_proj', 'post_qproj'],
  ['k_proj', 'attn.k_proj', 'post_kproj'],
  ['v', 'attn.v_proj', 'post_vproj'],
  ['q_pre_rope', 'attn.q_norm', 'post_qnorm', 'attention.q.pre_rope'],
  ['k_pre_rope', 'attn.k_norm', 'post_knorm', 'attention.k.pre_rope'],
  ['q_post_rope', 'attn.q_rope', 'attention.q.post_rope'],
  ['k_post_rope', 'attn.k_rope', 'attention.k.post_rope'],
  ['attention_core', 'attn.core_out', 'attn_core_out'],
  ['attention_output', 'attn.out', 'post_oproj', 'attention.output'],
  ['attention_residual', 'attn.post_attn', 'post_attn'],
  ['ffn_input', 'ffn.in', 'pre_ffn'],
  ['ffn_gate', 'ffn.gate'],
  ['ffn_up', 'ffn.up'],
  ['ffn_activation', 'ffn.act'],
  ['ffn_output', 'ffn.out', 'ffn_mlp_out', 'ffn.output'],
  ['layer_output', 'layer.out', 'post_ffn'],
  ['final_norm', 'final_norm.out'],
  ['logits', 'logits.out', 'logits.final', 'model.logits'],
];

const STEP_OF = new Map(STAGES.flatMap(([step, ...names]) => names.map((name) => [name, step] as const)));

/** The step's name in a trace. Null for a stage that is none of ours. */
export function dopplerStep(stage: unknown, layer: unknown): string | null {
  const step = STEP_OF.get(String(stage));
  if (!step) return null;
  return [step, stepName(step, Number(layer ?? NaN))].find((name) => parseStepName(name)) ?? null;
}
