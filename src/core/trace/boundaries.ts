/** The boundaries of each layer that traces promise, in ladder order. */
export const LAYER_BOUNDARIES = [
  'input_norm',
  'q_pre_rope',
  'k_pre_rope',
  'v',
  'q_post_rope',
  'k_post_rope',
  'attention_output',
  'ffn_input',
  'ffn_output',
  'layer_output',
] as const;

export type Boundary =
  'tokens' | 'embeddings' | (typeof LAYER_BOUNDARIES)[number] | 'final_norm' | 'logits' | 'sampling';

/** Finer steps of a layer that some runtimes record, each with the boundary that it leads to. */
export const FINER_STEPS = {
  /** After the bias, before any Q/K norm. */
  q_proj: 'q_pre_rope',
  k_proj: 'k_pre_rope',
  /** The heads' outputs side by side, before the output projection. */
  attention_core: 'attention_output',
  /** The residual stream after attention. */
  attention_residual: 'ffn_input',
  ffn_gate: 'ffn_output',
  ffn_up: 'ffn_output',
  /** What the down projection receives. */
  ffn_activation: 'ffn_output',
} as const satisfies Record<string, Boundary>;

export type Step = Exclude<Boundary, 'tokens' | 'sampling'> | keyof typeof FINER_STEPS;

/** A tensor's name in a trace: `logits`, `layers.3.v`. */
export function stepName(step: Step, layer: number | null): string {
  return layer === null ? step : `layers.${layer}.${step}`;
}

const MODEL_STEPS: readonly string[] = ['embeddings', 'final_norm', 'logits'];
const LAYER_STEPS: readonly string[] = [...LAYER_BOUNDARIES, ...Object.keys(FINER_STEPS)];

/** Null where the name is not that of a step. */
export function parseStepName(name: string): { step: Step; layer: number | null } | null {
  if (MODEL_STEPS.includes(name)) return { step: name as Step, layer: null };
  const match = /^layers\.(0|[1-9]\d{0,3})\.(\w+)$/.exec(name);
  return match && LAYER_STEPS.includes(match[2]) ? { step: match[2] as Step, layer: Number(match[1]) } : null;
}

export function isBoundary(step: Step): boolean {
  return !(step in FINER_STEPS);
}

/** Whether a row of the step is its heads' values side by side. */
export function hasHeads(step: Step): boolean {
  return /^([qk]_|v$|attention_core$)/.test(step);
}

export function boundaryOf(step: Step): Boundary {
  return step in FINER_STEPS ? FINER_STEPS[step as keyof typeof FINER_STEPS] : (step as Boundary);
}
