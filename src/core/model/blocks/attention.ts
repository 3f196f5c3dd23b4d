// Multi-head and grouped-query attention.
import { FaultlineError } from '../../errors.ts';
import type { Block, GraphBuilder, Label, Matrix, Value } from '../graph/builder.ts';
import type { AttentionSpec, Heads, NormSpec, RopeSpec } from '../graph/settings.ts';
import { COMMON_STEPS, defineSteps } from '../graph/steps.ts';

export const ATTENTION_STEPS = defineSteps({
  q_proj: { label: 'Q projection', leadsTo: 'q_pre_rope', isFine: true },
  k_proj: { label: 'K projection', leadsTo: 'k_pre_rope', isFine: true },
  attention_core: { label: 'scores, mask, softmax, weighted sum', leadsTo: 'attention_output', isFine: true },
});

export const ATTENTION_NORMS = ['q_norm', 'k_norm'];

export interface AttentionBlock extends Heads, Pick<AttentionSpec, 'scale' | 'window' | 'softcap'> {
  rope: RopeSpec | null;
  /** On each head of the queries and keys, before RoPE. */
  qkNorm: NormSpec | null;
  biased: 'none' | 'qkv' | 'all';
  /** Whether llama.cpp stores each head's Q and K rows in adjacent-pair order. */
  ggufPairsRows: boolean;
}

export const OUTPUT_PROJECTION = { name: 'o_proj', hf: 'self_attn.o_proj', gguf: 'attn_output' };

export function attention(block: AttentionBlock): Block {
  requireConsistent(block);
  return (graph, input) => {
    const queries = projectAndNorm(graph, input, 'q', block);
    const keys = projectAndNorm(graph, input, 'k', block);
    const values = graph.linear(COMMON_STEPS.v, input, projection('v', block));
    const turnedQueries = turn(graph, COMMON_STEPS.q_post_rope, 'queryRope', queries, block.rope);
    const turnedKeys = turn(graph, COMMON_STEPS.k_post_rope, 'keyRope', keys, block.rope);
    const core = attend(graph, [turnedQueries, turnedKeys, values], block);
    const output = { ...OUTPUT_PROJECTION, rows: input.width, isBiased: block.biased === 'all' };
    return graph.linear(COMMON_STEPS.attention_output, core, output);
  };
}

function projection(part: 'q' | 'k' | 'v', block: AttentionBlock): Matrix {
  const { numHeads, numKvHeads, headDim, biased, ggufPairsRows } = block;
  return {
    name: `${part}_proj`,
    hf: `self_attn.${part}_proj`,
    gguf: { name: `attn_${part}`, pairedHeadDim: ggufPairsRows && part !== 'v' ? headDim : undefined },
    rows: (part === 'q' ? numHeads : numKvHeads) * headDim,
    headDim,
    isBiased: biased !== 'none',
  };
}

function projectAndNorm(graph: GraphBuilder, input: Value, part: 'q' | 'k', block: AttentionBlock): Value {
  const projected = graph.linear(ATTENTION_STEPS[`${part}_proj`], input, projection(part, block));
  const norm = { name: `${part}_norm`, hf: `self_attn.${part}_norm`, gguf: `attn_${part}_norm` };
  return graph.norm(COMMON_STEPS[`${part}_pre_rope`], projected, block.qkNorm, norm, block.headDim);
}

export function turn(
  graph: GraphBuilder,
  label: Label,
  role: 'queryRope' | 'keyRope',
  input: Value,
  rope: RopeSpec | null,
): Value {
  return rope ? graph.add(label, { operation: 'rope', settings: rope }, [input], { role }) : input;
}

/** Causal attention over the queries, keys and values. */
export function attend(
  graph: GraphBuilder,
  inputs: Value[],
  {
    numHeads,
    numKvHeads,
    headDim,
    scale,
    window,
    softcap,
  }: Heads & Pick<AttentionSpec, 'scale' | 'window' | 'softcap'>,
): Value {
  const mask = { causal: true, lookahead: 0, firstKey: 0, window };
  const settings = { numHeads, numKvHeads, headDim, scale, softcap, ...mask, kvMapping: 'grouped' as const };
  return graph.add(ATTENTION_STEPS.attention_core, { operation: 'attention', settings }, inputs);
}

function requireConsistent({ numHeads, numKvHeads, headDim, rope, window }: AttentionBlock): void {
  if (numHeads % numKvHeads !== 0) {
    throw inconsistent(`${numHeads} query heads cannot share ${numKvHeads} KV heads evenly`);
  }
  if (rope) requireTurnable(rope, headDim);
  if (window !== null && !Number.isInteger(window)) throw inconsistent(`a sliding window cannot hold ${window} tokens`);
}

export function requireTurnable({ rotaryDim }: RopeSpec, headDim: number): void {
  if (rotaryDim % 2 !== 0 || rotaryDim > headDim) {
    throw inconsistent(`RoPE cannot turn ${rotaryDim} of a head's ${headDim} values in pairs`);
  }
}

export function inconsistent(reason: string): FaultlineError {
  const message = `The model's settings contradict each other: ${reason}. Mend them, or get the model again.`;
  return new FaultlineError('invalid-setting', message);
}
