// Multi-head and grouped-query attention.
import type { Block, GraphBuilder, Label, Matrix, Value } from '../graph/builder.ts';
import type { AttentionSpec, Heads, NormSpec, RopeSpec } from '../graph/settings.ts';
import { COMMON_STEPS, defineSteps } from '../graph/steps.ts';
import { fused, type Place } from '../weights/layout.ts';
import { inconsistent } from './inconsistent.ts';

export const ATTENTION_STEPS = defineSteps({
  q_proj: { label: 'Q projection', leadsTo: 'q_pre_rope', isFine: true },
  k_proj: { label: 'K projection', leadsTo: 'k_pre_rope', isFine: true },
  v_proj: { label: 'V projection', leadsTo: 'v', isFine: true },
  attention_core: { label: 'scores, mask, softmax, weighted sum', leadsTo: 'attention_output', isFine: true },
  attention_gate: { label: 'gate projection', leadsTo: 'attention_output', isFine: true },
  attention_gated: { label: 'gate', leadsTo: 'attention_output', isFine: true },
});

export const ATTENTION_NORMS = ['q_norm', 'k_norm', 'v_norm'];

/** What a family decides of how queries meet keys. */
type Scoring = Heads & Pick<AttentionSpec, 'scale' | 'window' | 'softcap'>;

export interface AttentionBlock extends Scoring {
  rope: RopeSpec | null;
  /** Before RoPE: on each head of the queries and keys, or on all of them together. */
  qkNorm: NormSpec | null;
  normsAllHeads?: boolean;
  /** On each head of the values. It has no weight. */
  valueNorm?: NormSpec;
  /** Whether the values come from the keys' projection. */
  hasNoValueMatrix?: boolean;
  /** An earlier layer, whose keys and values this one reads in place of its own. */
  sharesWith?: number;
  hasSinks?: boolean;
  /** Whether q_proj gives each head a gate after its query, whose sigmoid multiplies the head's output. */
  hasOutputGate?: boolean;
  biased: 'none' | 'qkv' | 'all';
  /** Whether llama.cpp stores each head's Q and K rows in adjacent-pair order. */
  ggufPairsRows: boolean;
}

export const OUTPUT_PROJECTION = { name: 'o_proj', hf: 'self_attn.o_proj', gguf: 'attn_output' };

const SINKS = { name: 'sinks', hf: { name: 'self_attn.sinks', endings: { weight: '' } }, gguf: 'attn_sinks' };

export function attention(block: AttentionBlock): Block {
  requireConsistent(block);
  const { rope, sharesWith, numHeads } = block;
  return (graph, input) => {
    const queries = projectAndNorm(graph, input, 'q', block);
    const own = sharesWith === undefined ? keysAndValues(graph, input, block) : null;
    const turnedQueries = turn(graph, COMMON_STEPS.q_post_rope, 'queryRope', queries, rope);
    const cached = own
      ? [
          turn(graph, COMMON_STEPS.k_post_rope, 'keyRope', own.keys, rope && { ...rope, temperature: undefined }),
          own.values,
        ]
      : [COMMON_STEPS.k_post_rope, COMMON_STEPS.v].map((step) => graph.find(step, sharesWith ?? null));
    const sinks = block.hasSinks ? [graph.weight(SINKS, 'weight', [numHeads])] : [];
    let mixed = attend(graph, [turnedQueries, ...cached], block, sinks);
    if (block.hasOutputGate) {
      const gate = graph.linear(ATTENTION_STEPS.attention_gate, input, besideQueries('output_gate_proj', 1, block));
      mixed = graph.gate(ATTENTION_STEPS.attention_gated, 'sigmoid', gate, mixed);
    }
    const output = { ...OUTPUT_PROJECTION, rows: input.width, isBiased: block.biased === 'all' };
    return graph.linear(COMMON_STEPS.attention_output, mixed, output);
  };
}

function projection(part: 'q' | 'k' | 'v', block: AttentionBlock): Matrix {
  const { numHeads, numKvHeads, headDim, biased } = block;
  return {
    name: `${part}_proj`,
    hf: `self_attn.${part}_proj`,
    gguf: ggufPlaces(part, block),
    rows: (part === 'q' ? numHeads : numKvHeads) * headDim,
    headDim,
    isBiased: biased !== 'none',
  };
}

/** A tensor of its own, or its part of one that the converter fused on request. */
function ggufPlaces(part: 'q' | 'k' | 'v', block: AttentionBlock): Place[] {
  const { numHeads, numKvHeads, headDim, hasOutputGate, ggufPairsRows } = block;
  const pairedHeadDim = ggufPairsRows && part !== 'v' ? headDim : undefined;
  const sizes = { q: (hasOutputGate ? 2 : 1) * numHeads * headDim, k: numKvHeads * headDim, v: numKvHeads * headDim };
  return [{ name: `attn_${part}` }, fused('attn_qkv', sizes)[part]].map((place) => ({ ...place, pairedHeadDim }));
}

/** The first or the second half of each head's rows, in a q_proj that also holds the gates. */
function besideQueries(name: string, half: 0 | 1, block: AttentionBlock): Matrix {
  const queries = projection('q', block);
  const part = { total: 2 * queries.rows, first: half * block.headDim, run: block.headDim, period: 2 * block.headDim };
  const gguf = ggufPlaces('q', block).map((place) => ({
    ...place,
    part: { ...part, total: place.part?.total ?? part.total },
  }));
  return { ...queries, name, hf: { name: 'self_attn.q_proj', part }, gguf };
}

function projectAndNorm(graph: GraphBuilder, input: Value, part: 'q' | 'k', block: AttentionBlock): Value {
  const matrix = part === 'q' && block.hasOutputGate ? besideQueries('q_proj', 0, block) : projection(part, block);
  const projected = graph.linear(ATTENTION_STEPS[`${part}_proj`], input, matrix);
  const norm = { name: `${part}_norm`, hf: `self_attn.${part}_norm`, gguf: `attn_${part}_norm` };
  const size = block.normsAllHeads ? projected.width : block.headDim;
  return graph.norm(COMMON_STEPS[`${part}_pre_rope`], projected, block.qkNorm, norm, size);
}

function keysAndValues(graph: GraphBuilder, input: Value, block: AttentionBlock): { keys: Value; values: Value } {
  const keys = projectAndNorm(graph, input, 'k', block);
  const { valueNorm, hasNoValueMatrix } = block;
  if (!valueNorm) return { keys, values: graph.linear(COMMON_STEPS.v, input, projection('v', block)) };
  const projected = hasNoValueMatrix
    ? graph.find(ATTENTION_STEPS.k_proj, graph.layer)
    : graph.linear(ATTENTION_STEPS.v_proj, input, projection('v', block));
  return {
    keys,
    values: graph.add(COMMON_STEPS.v, { operation: 'norm', settings: valueNorm }, [projected], { role: 'v_norm' }),
  };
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
  { numHeads, numKvHeads, headDim, scale, window, softcap }: Scoring,
  sinks: string[] = [],
): Value {
  const mask = { causal: true, lookahead: 0, firstKey: 0, window };
  const settings = { numHeads, numKvHeads, headDim, scale, softcap, ...mask, kvMapping: 'grouped' as const };
  const valueDim = inputs[2].width / numKvHeads;
  const details = { width: numHeads * valueDim, headDim: valueDim, weights: sinks };
  return graph.add(ATTENTION_STEPS.attention_core, { operation: 'attention', settings }, inputs, details);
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
