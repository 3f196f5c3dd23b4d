// Linear attention by the gated delta rule: a convolution over Q, K and V, a recurrence, and a gated norm.
import type { Block, Value } from '../graph/builder.ts';
import type { Activation, DeltaRuleSpec, NormSpec } from '../graph/settings.ts';
import { COMMON_STEPS, defineSteps } from '../graph/steps.ts';
import { inconsistent } from './attention.ts';
import { CONVOLUTION_STEPS, convolve } from './short-convolution.ts';

export const DELTA_RULE_STEPS = defineSteps({
  recurrence_output: { heading: 'state', label: 'convolution, gated delta rule', leadsTo: 'attention_output' },
  gated_norm: { label: 'norm, gate', leadsTo: 'attention_output', isFine: true },
});

export const DELTA_RULE_NORMS = ['gated_norm'];

export interface DeltaRuleBlock extends Omit<DeltaRuleSpec, 'kvMapping'> {
  taps: number;
  activation: Activation;
  /** On each head of the recurrence's output. */
  norm: NormSpec;
}

const KERNEL = { name: 'conv', hf: 'linear_attn.conv1d', gguf: 'ssm_conv1d' };
const DECAY = {
  name: 'decay',
  hf: { name: 'linear_attn', endings: { weight: '.A_log', bias: '.dt_bias' } },
  gguf: { name: 'ssm', endings: { weight: '_a', bias: '_dt.bias' } },
};
const NORM = { name: 'gated_norm', hf: 'linear_attn.norm', gguf: 'ssm_norm' };

export function deltaRule({ taps, activation, norm, ...heads }: DeltaRuleBlock): Block {
  const { keyHeads, valueHeads, keyDim, valueDim } = heads;
  if (valueHeads % keyHeads !== 0)
    throw inconsistent(`${valueHeads} value heads cannot share ${keyHeads} key heads evenly`);
  const width = valueHeads * valueDim;
  return (graph, input) => {
    const project = (name: string, gguf: string, rows: number): Value =>
      graph.linear(name, input, { name, hf: `linear_attn.${name}`, gguf, rows });
    const qkv = {
      name: 'in_proj_qkv',
      hf: 'linear_attn.in_proj_qkv',
      gguf: 'attn_qkv',
      rows: 2 * keyHeads * keyDim + width,
    };
    const projected = graph.linear(CONVOLUTION_STEPS.conv_input, input, qkv);
    const convolved = convolve(graph, CONVOLUTION_STEPS.conv_output, projected, { ...KERNEL, taps, isBiased: false });
    const activated = graph.add('conv_activation', { operation: 'activation', settings: { activation } }, [convolved]);

    const inputs = [
      activated,
      project('in_proj_a', 'ssm_alpha', valueHeads),
      project('in_proj_b', 'ssm_beta', valueHeads),
    ];
    const weights = [graph.weight(DECAY, 'weight', [valueHeads]), graph.weight(DECAY, 'bias', [valueHeads])];
    const recurrence = { operation: 'delta_rule', settings: { ...heads, kvMapping: 'grouped' } } as const;
    const mixed = graph.add(DELTA_RULE_STEPS.recurrence_output, recurrence, inputs, {
      width,
      headDim: valueDim,
      weights,
    });

    const normed = graph.norm('recurrence_norm', mixed, norm, NORM, valueDim);
    const gated = graph.gate(DELTA_RULE_STEPS.gated_norm, 'silu', project('in_proj_z', 'attn_gate', width), normed);
    const output = { name: 'out_proj', hf: 'linear_attn.out_proj', gguf: 'ssm_out', rows: input.width };
    return graph.linear(COMMON_STEPS.attention_output, gated, output);
  };
}
