// A gated short convolution: out(C * convolve(B * x)), where B, C and x are projections of the input.
import type { Block, GraphBuilder, Label, Value } from '../graph/builder.ts';
import { COMMON_STEPS, defineSteps } from '../graph/steps.ts';
import type { Module } from '../weights/layout.ts';

export const CONVOLUTION_STEPS = defineSteps({
  conv_input: { heading: 'conv-in', label: "the convolution's input", leadsTo: 'attention_output' },
  conv_output: { heading: 'conv', label: 'causal convolution', leadsTo: 'attention_output', isFine: true },
});

/** The GGUF key of each config.json key. */
export const CONVOLUTION_KEYS = { conv_L_cache: 'shortconv.l_cache' } as const;

interface ShortConvolutionBlock {
  taps: number;
  isBiased: boolean;
}

export function shortConvolution({ taps, isBiased }: ShortConvolutionBlock): Block {
  return (graph, input) => {
    const rows = input.width;
    const [inputGate, outputGate, values] = ['conv_b_proj', 'conv_c_proj', 'conv_x_proj'].map((name, third) => {
      const part = { total: 3 * rows, first: third * rows };
      const places = { hf: { name: 'conv.in_proj', part }, gguf: { name: 'shortconv.in_proj', part } };
      return graph.linear(name, input, { name, ...places, rows, isBiased });
    });
    const gated = graph.gate(CONVOLUTION_STEPS.conv_input, 'identity', inputGate, values);
    const kernel = { name: 'conv', hf: 'conv.conv', gguf: 'shortconv.conv' };
    const convolved = convolve(graph, CONVOLUTION_STEPS.conv_output, gated, { ...kernel, taps, isBiased });
    const output = { name: 'conv_out_proj', hf: 'conv.out_proj', gguf: 'shortconv.out_proj', rows, isBiased };
    return graph.linear(
      COMMON_STEPS.attention_output,
      graph.gate('conv_gated', 'identity', outputGate, convolved),
      output,
    );
  };
}

export function convolve(
  graph: GraphBuilder,
  label: Label,
  input: Value,
  kernel: Module & ShortConvolutionBlock,
): Value {
  const weights = [graph.weight(kernel, 'weight', [input.width, kernel.taps])];
  if (kernel.isBiased) weights.push(graph.weight(kernel, 'bias', [input.width]));
  return graph.add(label, { operation: 'convolution', settings: null }, [input], { role: kernel.name, weights });
}
