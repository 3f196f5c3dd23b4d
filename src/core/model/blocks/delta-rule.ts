// Linear attention by the gated delta rule: a convolution over Q, K and V, a recurrence, and a gated norm.
import type { Block, Value } from '../graph/builder.ts';
import type { Activation, DeltaRuleSpec, NormSpec } from '../graph/settings.ts';
import { COMMON_STEPS, defineSteps } from '../graph/steps.ts';
import { fused, type Module, type Tiling } from '../weights/layout.ts';
import { inconsistent } from './inconsistent.ts';
import { CONVOLUTION_STEPS, convolve } from './short-convolution.ts';

export const DELTA_RULE_STEPS = defineSteps({
  recurrence_output: { heading: 'state', label: 'convolution, gated delta rule', leadsTo: 'attention_output' },
  gated_norm: { label: 'norm, gate', leadsTo: 'attention_output', isFine: true },
});

export const DELTA_RULE_NORMS = ['gated_norm'];

interface DeltaRuleBlock extends Omit<DeltaRuleSpec, 'kvMapping'> {
  taps: number;
  activation: Activation;
  /** On each head of the recurrence's output. */
  norm: NormSpec;
}

/** The GGUF key of each config.json key. For the size of a value head, GGUF has that of them all. */
export const DELTA_RULE_KEYS = {
  linear_conv_kernel_dim: 'ssm.conv_kernel',
  linear_key_head_dim: 'ssm.state_size',
  linear_num_key_heads: 'ssm.group_count',
  linear_num_value_heads: 'ssm.time_step_rank',
  linear_value_dim: 'ssm.inner_size',
} as const;

const NORM = { name: 'gated_norm', hf: 'linear_attn.norm', gguf: 'ssm_norm' };

export function deltaRule({ taps, activation, norm, ...heads }: DeltaRuleBlock): Block {
  const { keyHeads, valueHeads, keyDim, valueDim } = heads;
  if (valueHeads % keyHeads !== 0) {
    throw inconsistent(`${valueHeads} value heads cannot share ${keyHeads} key heads evenly`);
  }
  const width = valueHeads * valueDim;
  const { qkv, gate, decayLogits, strength, kernel, decay, output } = modulesOf(heads);
  return (graph, input) => {
    const projected = graph.linear(CONVOLUTION_STEPS.conv_input, input, {
      ...qkv,
      rows: 2 * keyHeads * keyDim + width,
    });
    const convolved = convolve(graph, CONVOLUTION_STEPS.conv_output, projected, { ...kernel, taps, isBiased: false });
    const activated = graph.add('conv_activation', { operation: 'activation', settings: { activation } }, [convolved]);

    const project = (module: Module, rows: number): Value => graph.linear(module.name, input, { ...module, rows });
    const inputs = [activated, project(decayLogits, valueHeads), project(strength, valueHeads)];
    const weights = [graph.weight(decay, 'weight', [valueHeads]), graph.weight(decay, 'bias', [valueHeads])];
    const recurrence = { operation: 'delta_rule', settings: { ...heads, kvMapping: 'grouped' } } as const;
    const mixed = graph.add(DELTA_RULE_STEPS.recurrence_output, recurrence, inputs, {
      width,
      headDim: valueDim,
      weights,
    });

    const normed = graph.norm('recurrence_norm', mixed, norm, NORM, valueDim);
    const gated = graph.gate(DELTA_RULE_STEPS.gated_norm, 'silu', project(gate, width), normed);
    return graph.linear(COMMON_STEPS.attention_output, gated, { ...output, rows: input.width });
  };
}

type Role = 'qkv' | 'gate' | 'decayLogits' | 'strength' | 'kernel' | 'decay' | 'output';

/** GGUF files tile the value heads wherever they occur, and newer ones join two pairs of the projections. */
function modulesOf({ keyHeads, valueHeads, keyDim, valueDim }: Omit<DeltaRuleSpec, 'kvMapping'>): Record<Role, Module> {
  const tiling = (first: number, headDim: number): Tiling | undefined =>
    keyHeads === valueHeads ? undefined : { first, headDim, heads: valueHeads, groups: keyHeads };
  const [width, firstValue] = [valueHeads * valueDim, 2 * keyHeads * keyDim];
  const [afterKeys, alone, oneEach] = [tiling(firstValue, valueDim), tiling(0, valueDim), tiling(0, 1)];
  const joined = {
    ...fused('attn_qkv_gate', { attn_qkv: firstValue + width, attn_gate: width }),
    ...fused('ssm_beta_alpha', { ssm_beta: valueHeads, ssm_alpha: valueHeads }),
  };
  const projection = (name: string, gguf: string, tiledOutputs: Tiling | undefined): Module => ({
    name,
    hf: `linear_attn.${name}`,
    gguf: [
      { name: gguf, tiledOutputs },
      { ...joined[gguf], tiledOutputs },
    ],
  });
  return {
    qkv: projection('in_proj_qkv', 'attn_qkv', afterKeys),
    gate: projection('in_proj_z', 'attn_gate', alone),
    decayLogits: projection('in_proj_a', 'ssm_alpha', oneEach),
    strength: projection('in_proj_b', 'ssm_beta', oneEach),
    kernel: { name: 'conv', hf: 'linear_attn.conv1d', gguf: { name: 'ssm_conv1d', tiledOutputs: afterKeys } },
    decay: {
      name: 'decay',
      hf: { name: 'linear_attn', endings: { weight: '.A_log', bias: '.dt_bias' } },
      gguf: {
        name: 'ssm',
        endings: { weight: '_a', bias: '_dt.bias' },
        tiledOutputs: oneEach,
        isNegatedExponential: true,
      },
    },
    output: { name: 'out_proj', hf: 'linear_attn.out_proj', gguf: { name: 'ssm_out', tiledInputs: alone } },
  };
}
