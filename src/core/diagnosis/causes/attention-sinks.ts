import type { TensorCause } from '../search/hypothesis.ts';
import { weightsLabel } from './names.ts';
import { suspectsOf } from './sites.ts';

export const attentionSinks: TensorCause = {
  id: 'attention-sinks',
  inRuntime: 'A fused attention kernel, most of which take no sinks. Prefill and decode often use different ones.',
  inFiles: 'A converter that drops self_attn.sinks, which GGUF calls attn_sinks.',
  fix: "Give each head's softmax its sink as one more score, which has no value.",
  propose(site) {
    const sinks = suspectsOf(site, 'attention')[0]?.weights ?? [];
    if (sinks.length === 0) return [];
    const explain = (): string => `The softmax leaves out each head's sink, ${weightsLabel(sinks)}.`;
    return [{ patch: () => ({ attention: { sinks: false } }), explain }];
  },
};
