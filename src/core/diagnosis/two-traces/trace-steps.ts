import { parseStepName, type Step } from '../../trace/boundaries.ts';
import type { Trace } from '../../trace/trace.ts';
import type { Observations } from '../observations.ts';

const ORDER_IN_LAYER: readonly Step[] = [
  'input_norm',
  'q_proj',
  'q_pre_rope',
  'k_proj',
  'k_pre_rope',
  'v',
  'q_post_rope',
  'k_post_rope',
  'attention_core',
  'attention_output',
  'attention_residual',
  'ffn_input',
  'ffn_gate',
  'ffn_up',
  'ffn_activation',
  'ffn_output',
  'layer_output',
];
const OUTSIDE_LAYERS: Partial<Record<Step, number>> = { embeddings: -1, final_norm: 1e9, logits: 2e9 };

/** The steps that any of the traces has, in ladder order. */
export function stepsOf(traces: Trace[]): Observations['steps'] {
  const widths = new Map(traces.flatMap(({ recordings }) => [...recordings].map(([name, { width }]) => [name, width])));
  const steps = [...widths].flatMap(([name, width]) => {
    const parsed = parseStepName(name);
    return parsed ? [{ name, width, ...parsed }] : [];
  });
  const rank = ({ step, layer }: (typeof steps)[number]): number =>
    OUTSIDE_LAYERS[step] ?? (layer ?? 0) * ORDER_IN_LAYER.length + ORDER_IN_LAYER.indexOf(step);
  return steps.sort((a, b) => rank(a) - rank(b));
}
