// Gated: down(activation(gate(x)) * up(x)). Otherwise: down(activation(up(x))).
import type { Block, Label } from '../graph/builder.ts';
import { FFN_ROLE } from '../graph/read-settings.ts';
import type { Activation } from '../graph/settings.ts';
import { COMMON_STEPS, defineSteps } from '../graph/steps.ts';
import type { Module } from '../weights/layout.ts';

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

/** What an FFN's stages and matrices are called. */
export interface FfnNames {
  labels: Record<'gate' | 'up' | 'activation' | 'down', Label>;
  module(part: 'gate' | 'up' | 'down'): Module;
}

/** Those of an FFN that is all that its layer has. */
export const PLAIN_FFN: FfnNames = {
  labels: {
    gate: FFN_STEPS.ffn_gate,
    up: FFN_STEPS.ffn_up,
    activation: FFN_STEPS.ffn_activation,
    down: COMMON_STEPS.ffn_output,
  },
  module: (part) => ({ name: `${part}_proj`, hf: `mlp.${part}_proj`, gguf: `ffn_${part}` }),
};

export function ffn(
  { size, activation, isGated, isBiased }: FfnBlock,
  { labels, module }: FfnNames = PLAIN_FFN,
): Block {
  return (graph, input) => {
    const gate = isGated ? [graph.linear(labels.gate, input, { ...module('gate'), rows: size, isBiased })] : [];
    const up = graph.linear(labels.up, input, { ...module('up'), rows: size, isBiased });
    const activate = { operation: 'activation', settings: { activation } } as const;
    const activated = graph.add(labels.activation, activate, [...gate, up], { role: FFN_ROLE });
    return graph.linear(labels.down, activated, { ...module('down'), rows: input.width, isBiased });
  };
}
