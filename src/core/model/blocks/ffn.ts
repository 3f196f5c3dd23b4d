// Gated: down(activation(gate(x)) * up(x)). Otherwise: down(activation(up(x))).
import type { Block, Matrix } from '../graph/builder.ts';
import { FFN_ROLE } from '../graph/read-settings.ts';
import type { Activation } from '../graph/settings.ts';
import { COMMON_STEPS, defineSteps } from '../graph/steps.ts';

export const FFN_STEPS = defineSteps({
  ffn_gate: { label: 'gate projection', leadsTo: 'ffn_output', isFine: true },
  ffn_up: { label: 'up projection', leadsTo: 'ffn_output', isFine: true },
  ffn_activation: { label: 'activation', leadsTo: 'ffn_output', isFine: true },
});

export interface FfnBlock {
  size: number;
  activation: Activation;
  isGated: boolean;
  isBiased: boolean;
}

export function ffn({ size, activation, isGated, isBiased }: FfnBlock): Block {
  const matrix = (part: string, rows: number): Matrix => {
    return { name: `${part}_proj`, hf: `mlp.${part}_proj`, gguf: `ffn_${part}`, rows, isBiased };
  };
  return (graph, input) => {
    const gate = isGated ? [graph.linear(FFN_STEPS.ffn_gate, input, matrix('gate', size))] : [];
    const up = graph.linear(FFN_STEPS.ffn_up, input, matrix('up', size));
    const activate = { operation: 'activation', settings: { activation } } as const;
    const activated = graph.add(FFN_STEPS.ffn_activation, activate, [...gate, up], { role: FFN_ROLE });
    return graph.linear(COMMON_STEPS.ffn_output, activated, matrix('down', input.width));
  };
}
