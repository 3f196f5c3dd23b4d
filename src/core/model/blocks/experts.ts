// A mixture of experts: a router chooses a few gated FFNs for each token. A shared one may serve every token too.
import type { Block, GraphBuilder, Label, Value } from '../graph/builder.ts';
import type { ExpertsSpec, RouterSpec } from '../graph/settings.ts';
import { COMMON_STEPS, defineSteps } from '../graph/steps.ts';
import type { Module, Place } from '../weights/layout.ts';
import { ffn, type FfnBlock, type FfnNames } from './ffn.ts';
import { inconsistent } from './inconsistent.ts';

export const EXPERT_STEPS = defineSteps({
  router_logits: { label: "each expert's logit", leadsTo: 'ffn_output', isFine: true },
  expert_weights: { heading: 'router', label: 'score, choose and weigh the experts', leadsTo: 'ffn_output' },
  routed_output: { label: 'the chosen experts, by their weights', leadsTo: 'ffn_output', isFine: true },
  shared_output: { label: 'the shared expert', leadsTo: 'ffn_output', isFine: true },
});

/** The GGUF key of each config.json key: in every mixture, with a shared expert's size, and where the router varies. */
export const EXPERT_KEYS = {
  num_experts: 'expert_count',
  num_experts_per_tok: 'expert_used_count',
  moe_intermediate_size: 'expert_feed_forward_length',
} as const;
export const SHARED_EXPERT_KEYS = { shared_expert_intermediate_size: 'expert_shared_feed_forward_length' } as const;
export const ROUTER_KEYS = {
  scoring_func: 'expert_gating_func',
  n_group: 'expert_group_count',
  topk_group: 'expert_group_used_count',
  norm_topk_prob: 'expert_weights_norm',
  routed_scaling_factor: 'expert_weights_scale',
} as const;

export interface ExpertsBlock
  extends Pick<ExpertsSpec, 'count' | 'size' | 'activation'>, Partial<Pick<ExpertsSpec, 'limit' | 'upOffset'>> {
  router: Pick<RouterSpec, 'topK' | 'normalize'> & Partial<RouterSpec>;
  /** Whether the router and each expert's matrices have biases. */
  isBiased?: boolean;
  hasSelectionBias?: boolean;
  hasExpertScales?: boolean;
  /** With `isScaled`, its output is multiplied by the sigmoid of one more product. */
  shared?: { size: number; isScaled?: boolean };
}

const ROUTER = { name: 'router', hf: 'mlp.gate', gguf: 'ffn_gate_inp' };
const SELECTION = {
  name: 'selection',
  hf: { name: 'mlp.gate.e_score_correction', endings: { bias: '_bias' } },
  gguf: 'exp_probs_b',
};
const EXPERT_SCALES = {
  name: 'expert_scales',
  hf: { name: 'router.per_expert_scale', endings: { weight: '' } },
  gguf: { name: 'ffn_down_exps', endings: { weight: '.scale' } },
};
const SHARED_SCALE = { name: 'shared_expert_gate', hf: 'mlp.shared_expert_gate', gguf: 'ffn_gate_inp_shexp', rows: 1 };

export function experts(block: ExpertsBlock): Block {
  return (graph, input) => {
    const { shared } = block;
    const mix = route(graph, input, block);
    const routed = routedExperts(
      graph,
      shared ? EXPERT_STEPS.routed_output : COMMON_STEPS.ffn_output,
      [input, mix],
      block,
    );
    if (!shared) return routed;
    const settings = { size: shared.size, activation: block.activation, isGated: true, isBiased: false };
    const output = shared.isScaled
      ? scaledSharedExpert(graph, input, settings)
      : ffn(settings, sharedNames())(graph, input, input);
    return graph.sum(COMMON_STEPS.ffn_output, routed, output);
  };
}

/** Gives each expert's share, [tokens, experts]. */
export function route(graph: GraphBuilder, input: Value, block: ExpertsBlock): Value {
  const { count, isBiased, hasSelectionBias, hasExpertScales } = block;
  const settings: RouterSpec = { scoring: 'softmax', groups: 1, topGroups: 1, scale: 1, ...block.router };
  const problem = routingProblem(settings, count);
  if (problem) throw inconsistent(problem);
  const logits = graph.linear(EXPERT_STEPS.router_logits, input, { ...ROUTER, rows: count, isBiased });
  const weights = [
    graph.weight(SELECTION, 'bias', [count], { isOptional: !hasSelectionBias }),
    ...(hasExpertScales ? [graph.weight(EXPERT_SCALES, 'weight', [count])] : []),
  ];
  return graph.add(EXPERT_STEPS.expert_weights, { operation: 'router', settings }, [logits], { weights });
}

/** Why a router cannot choose among `count` experts in this way. Null where it can. */
export function routingProblem({ topK, groups, topGroups }: RouterSpec, count: number): string | null {
  if (count % groups !== 0) return `${count} experts cannot form ${groups} equal groups`;
  if (topGroups > groups) return `${topGroups} of ${groups} groups of experts cannot be chosen`;
  const eligible = (count / groups) * topGroups;
  return topK > eligible ? `${topK} of ${eligible} experts cannot be chosen` : null;
}

/** `inputs` are the tokens' values and each expert's share. */
export function routedExperts(graph: GraphBuilder, label: Label, inputs: Value[], block: ExpertsBlock): Value {
  const { count, size, activation, limit = null, upOffset = 0, isBiased } = block;
  const [{ width }] = inputs;
  const matrices = [
    { module: expertModule('gate', size), shape: [size, width] },
    { module: expertModule('up', size), shape: [size, width] },
    { module: expertModule('down', size), shape: [width, size] },
  ];
  const weights = Array.from({ length: count }, (_, index) => ({ expert: { index, count } })).flatMap((expert) =>
    matrices.flatMap(({ module, shape }) => [
      graph.weight(module, 'weight', shape, expert),
      ...(isBiased ? [graph.weight(module, 'bias', [shape[0]], expert)] : []),
    ]),
  );
  const settings = { count, size, activation, limit, upOffset };
  return graph.add(label, { operation: 'experts', settings }, inputs, { role: 'experts', weights });
}

/** Files hold a tensor for each expert, or a stack of them, in which the gate may lie above the up projection. */
function expertModule(part: 'gate' | 'up' | 'down', size: number): Module {
  return {
    name: `experts.*.${part}_proj`,
    hf: [`mlp.experts.*.${part}_proj`, stackedExperts('mlp.experts', part, size)],
    gguf: [
      { name: `ffn_${part}_exps`, isStacked: true },
      ...(part === 'down' ? [] : [{ name: 'ffn_gate_up_exps', isStacked: true, part: halfFor(part, size) }]),
    ],
  };
}

/** As Transformers holds them in memory, and some checkpoints on disk. */
export function stackedExperts(prefix: string, part: 'gate' | 'up' | 'down', size: number): Place {
  const stack = { endings: { weight: '' }, isStacked: true };
  if (part === 'down') return { ...stack, name: `${prefix}.down_proj` };
  return { ...stack, name: `${prefix}.gate_up_proj`, part: halfFor(part, size) };
}

function halfFor(part: 'gate' | 'up', size: number): Place['part'] {
  return { total: 2 * size, first: part === 'gate' ? 0 : size };
}

function sharedNames(down: Label = EXPERT_STEPS.shared_output): FfnNames {
  return {
    labels: { gate: 'shared_gate', up: 'shared_up', activation: 'shared_activation', down },
    module: (part) => ({
      name: `shared_expert.${part}_proj`,
      hf: [`mlp.shared_experts.${part}_proj`, `mlp.shared_expert.${part}_proj`],
      gguf: `ffn_${part}_shexp`,
    }),
  };
}

function scaledSharedExpert(graph: GraphBuilder, input: Value, settings: FfnBlock): Value {
  const unscaled = ffn(settings, sharedNames('shared_down'))(graph, input, input);
  const logit = graph.linear('shared_logit', input, SHARED_SCALE);
  const repeated = graph.select('shared_logits', input.width, [[logit, { first: 0, size: 1, stride: 0 }]]);
  return graph.gate(EXPERT_STEPS.shared_output, 'sigmoid', repeated, unscaled);
}
