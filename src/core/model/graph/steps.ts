/** A stage that traces can record, whatever its layer. */
export interface StepKind {
  name: string;
  /** What it computes, in a few words. */
  label: string;
  /** A boundary's name in a narrow column. */
  heading?: string;
  /** The common boundary that a divergence here is reported at. Absent in those boundaries themselves. */
  leadsTo?: string;
  /** Whether it is recorded only on request. The other steps are boundaries. */
  isFine?: boolean;
}

/** Each step under its own name. Their order is that of running. */
export function defineSteps<Name extends string>(steps: Record<Name, Omit<StepKind, 'name'>>): Record<Name, StepKind> {
  const named = Object.entries<Omit<StepKind, 'name'>>(steps).map(([name, step]) => [name, { name, ...step }]);
  return Object.fromEntries(named) as Record<Name, StepKind>;
}

/** The boundaries that runtimes have in common. Only layers with ordinary attention have those from Q to its RoPE. */
export const COMMON_STEPS = defineSteps({
  embeddings: { label: 'look up, scale, add any learned position' },
  input_norm: { heading: 'norm', label: 'norm' },
  q_pre_rope: { heading: 'q', label: 'Q projection, bias, any Q norm' },
  k_pre_rope: { heading: 'k', label: 'K projection, bias, any K norm' },
  v: { heading: 'v', label: 'V projection, bias' },
  q_post_rope: { heading: 'rope-q', label: 'RoPE' },
  k_post_rope: { heading: 'rope-k', label: 'RoPE' },
  attention_output: { heading: 'attn', label: 'mix the tokens, output projection' },
  ffn_input: { heading: 'ffn-in', label: 'add the residual, norm' },
  ffn_output: { heading: 'ffn', label: 'FFN' },
  layer_output: { heading: 'out', label: 'add the residual' },
  final_norm: { label: 'norm' },
  logits: { label: 'output head' },
  pooled: { label: 'one vector for all the tokens' },
  normalized: { label: 'bring to unit length' },
});

/** A tensor's name in a trace: `logits`, `layers.3.v`. */
export function stepName(step: string, layer: number | null): string {
  return layer === null ? step : `layers.${layer}.${step}`;
}
