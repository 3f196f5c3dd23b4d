// Experts beside a plain FFN. They read the residual stream through norms of their own, and each side is normed again.
import type { Block } from '../graph/builder.ts';
import type { NormSpec } from '../graph/settings.ts';
import { COMMON_STEPS } from '../graph/steps.ts';
import { EXPERT_STEPS, route, routedExperts, type ExpertsBlock } from './experts.ts';
import { ffn, PLAIN_FFN, type FfnBlock } from './ffn.ts';

const ROUTER_SCALE = {
  name: 'router_scale',
  hf: { name: 'router.scale', endings: { weight: '' } },
  gguf: { name: 'ffn_gate_inp', endings: { weight: '.scale' } },
};
const BEFORE_EXPERTS = { name: 'experts_norm', hf: 'pre_feedforward_layernorm_2', gguf: 'pre_ffw_norm_2' };
const AFTER_EXPERTS = { name: 'post_experts_norm', hf: 'post_feedforward_layernorm_2', gguf: 'post_ffw_norm_2' };
const AFTER_FFN = { name: 'post_shared_norm', hf: 'post_feedforward_layernorm_1', gguf: 'post_ffw_norm_1' };

export const SIDE_EXPERT_NORMS = ['router_norm', BEFORE_EXPERTS.name, AFTER_EXPERTS.name, AFTER_FFN.name];

export function sideExperts(plain: FfnBlock, experts: ExpertsBlock, norm: NormSpec): Block {
  const plainFfn = ffn(plain, { ...PLAIN_FFN, labels: { ...PLAIN_FFN.labels, down: 'ffn_down' } });
  return (graph, input, stream) => {
    const shared = graph.norm(EXPERT_STEPS.shared_output, plainFfn(graph, input, stream), norm, AFTER_FFN);
    const normed = graph.add('router_norm', { operation: 'norm', settings: norm }, [stream], { role: 'router_norm' });
    const weights = [graph.weight(ROUTER_SCALE, 'weight', [stream.width])];
    const scaled = graph.add(
      'router_input',
      { operation: 'scale', settings: { factor: stream.width ** -0.5 } },
      [normed],
      { weights },
    );
    const mix = route(graph, scaled, experts);
    const inputs = [graph.norm('experts_input', stream, norm, BEFORE_EXPERTS), mix];
    const routed = routedExperts(graph, EXPERT_STEPS.routed_output, inputs, experts);
    return graph.sum(COMMON_STEPS.ffn_output, shared, graph.norm('routed_normed', routed, norm, AFTER_EXPERTS));
  };
}
