// A decoder layer: a block that mixes tokens and an FFN, each on a branch off the residual stream.
import type { Block, GraphBuilder, Label, Value } from '../graph/builder.ts';
import { RESIDUAL_ROLE } from '../graph/read-settings.ts';
import type { NormSpec } from '../graph/settings.ts';
import { COMMON_STEPS, defineSteps } from '../graph/steps.ts';
import type { Module } from '../weights/layout.ts';

export const RESIDUAL_STEPS = defineSteps({
  attention_residual: { label: 'add the residual', leadsTo: 'ffn_input', isFine: true },
  ffn_residual: { label: 'add the residual', leadsTo: 'layer_output', isFine: true },
});

/**
 * h = x + scale * post_attention_norm(mixer(input_norm(x)))
 * y = h + scale * post_ffn_norm(ffn(ffn_norm(h)))
 */
export interface LayerBlock {
  mixer: Block;
  ffn: Block;
  norm: NormSpec;
  /** Where each branch has a norm. Default: before it. */
  norms?: 'before' | 'after' | 'both';
  residualScale?: number;
  /** Where y is not yet the layer's output: what gives that. */
  finish?: Block;
}

const INPUT_NORM = { name: 'input_norm', hf: 'input_layernorm', gguf: 'attn_norm' };
const POST_MIXER_NORM = { name: 'post_attention_norm', hf: 'post_attention_layernorm', gguf: 'post_attention_norm' };
const POST_FFN_NORM = { name: 'post_ffn_norm', hf: 'post_feedforward_layernorm', gguf: 'post_ffw_norm' };

export const LAYER_NORMS = [INPUT_NORM.name, POST_MIXER_NORM.name, 'ffn_norm', POST_FFN_NORM.name];

export function residualLayer({ mixer, ffn, norm, norms = 'before', residualScale = 1, finish }: LayerBlock): Block {
  const [before, after] = [norms === 'after' ? null : norm, norms === 'before' ? null : norm];
  // Llama names the norm before its FFN for what it follows. Families that have both norms took that name for the other.
  const ffnNorm = { name: 'ffn_norm', hf: after ? 'pre_feedforward_layernorm' : POST_MIXER_NORM.hf, gguf: 'ffn_norm' };

  function addBranch(graph: GraphBuilder, label: Label, stream: Value, branch: Value, module: Module): Value {
    const normed = graph.norm(module.name, branch, after, module);
    return graph.add(label, { operation: 'sum', settings: { scale: residualScale } }, [stream, normed], {
      role: RESIDUAL_ROLE,
    });
  }

  return (graph, input) => {
    const mixerInput = graph.norm(COMMON_STEPS.input_norm, input, before, INPUT_NORM);
    const mixed = mixer(graph, mixerInput, input);
    const stream = addBranch(graph, RESIDUAL_STEPS.attention_residual, input, mixed, POST_MIXER_NORM);
    const ffnInput = graph.norm(COMMON_STEPS.ffn_input, stream, before, ffnNorm);
    const fed = ffn(graph, ffnInput, stream);
    const output = addBranch(
      graph,
      finish ? RESIDUAL_STEPS.ffn_residual : COMMON_STEPS.layer_output,
      stream,
      fed,
      POST_FFN_NORM,
    );
    return finish?.(graph, output, output) ?? output;
  };
}
