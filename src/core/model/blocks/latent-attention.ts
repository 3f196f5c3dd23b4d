// Multi-head latent attention. Keys and values are expanded from a small latent. RoPE turns only the end of each head,
// and in the keys all heads share that end.
import type { Block, GraphBuilder, Value } from '../graph/builder.ts';
import type { NormSpec, RopeSpec } from '../graph/settings.ts';
import { COMMON_STEPS, defineSteps } from '../graph/steps.ts';
import type { Module, FusedPart, Place } from '../weights/layout.ts';
import { attend, OUTPUT_PROJECTION, requireTurnable, turn } from './attention.ts';

// Runtimes lay the heads out in their own ways, and some never expand them, so only the latents can be compared.
export const LATENT_STEPS = defineSteps({
  q_latent: { heading: 'q-lat', label: 'project to the latent, norm', leadsTo: 'attention_output' },
  kv_latent: { heading: 'kv-lat', label: 'project to the latent, norm', leadsTo: 'attention_output' },
});

export const LATENT_NORMS = ['q_a_norm', 'kv_a_norm'];

/** The GGUF key of each config.json key. */
export const LATENT_KEYS = {
  q_lora_rank: 'attention.q_lora_rank',
  kv_lora_rank: 'attention.kv_lora_rank',
  qk_head_dim: 'attention.key_length_mla',
  v_head_dim: 'attention.value_length_mla',
  qk_rope_head_dim: 'rope.dimension_count',
} as const;

interface LatentAttentionBlock {
  numHeads: number;
  /** Null where the queries come straight from the input. */
  queryRank: number | null;
  kvRank: number;
  /** The part of a query or key head that is not turned. */
  plainDim: number;
  valueDim: number;
  /** Its `rotaryDim` values follow the plain ones. */
  rope: RopeSpec;
  scale: number;
  norm: NormSpec;
  isBiased: boolean;
}

function module(name: string, hf: string, gguf: string, part?: FusedPart): Module {
  return { name, hf: { name: `self_attn.${hf}`, part }, gguf: { name: gguf, part } };
}

export function latentAttention(block: LatentAttentionBlock): Block {
  const { numHeads, plainDim, scale, isBiased } = block;
  const headDim = plainDim + block.rope.rotaryDim;
  const rope = { ...block.rope, firstDim: plainDim };
  requireTurnable(rope, headDim);
  return (graph, input) => {
    const queries = turn(graph, 'turned_queries', 'queryRope', queriesOf(graph, input, headDim, block), rope);
    const { keys, values } = keysAndValues(graph, input, block);
    const settings = { numHeads, numKvHeads: numHeads, headDim, scale, window: null, softcap: null };
    const mixed = attend(graph, [queries, turn(graph, 'turned_keys', 'keyRope', keys, rope), values], settings);
    return graph.linear(COMMON_STEPS.attention_output, mixed, { ...OUTPUT_PROJECTION, rows: input.width, isBiased });
  };
}

function queriesOf(graph: GraphBuilder, input: Value, headDim: number, block: LatentAttentionBlock): Value {
  const { numHeads, queryRank, norm, isBiased } = block;
  const heads = { rows: numHeads * headDim, headDim };
  if (queryRank === null) return graph.linear('queries', input, { ...module('q_proj', 'q_proj', 'attn_q'), ...heads });
  const compressed = graph.linear('q_a_proj', input, {
    ...module('q_a_proj', 'q_a_proj', 'attn_q_a'),
    rows: queryRank,
    isBiased,
  });
  const latent = graph.norm(
    LATENT_STEPS.q_latent,
    compressed,
    norm,
    module('q_a_norm', 'q_a_layernorm', 'attn_q_a_norm'),
  );
  return graph.linear('queries', latent, { ...module('q_b_proj', 'q_b_proj', 'attn_q_b'), ...heads });
}

function keysAndValues(graph: GraphBuilder, input: Value, block: LatentAttentionBlock): { keys: Value; values: Value } {
  const { numHeads, kvRank, plainDim, valueDim, norm, isBiased } = block;
  const { rotaryDim } = block.rope;
  const compress = (name: string, first: number, rows: number): Value => {
    const part = { total: kvRank + rotaryDim, first };
    return graph.linear(name, input, { ...module(name, 'kv_a_proj_with_mqa', 'attn_kv_a_mqa', part), rows, isBiased });
  };
  const latentNorm = module('kv_a_norm', 'kv_a_layernorm', 'attn_kv_a_norm');
  const latent = graph.norm(LATENT_STEPS.kv_latent, compress('kv_a_proj', 0, kvRank), norm, latentNorm);
  const expand = (name: string, first: number, size: number, apart: Place): Value => {
    const period = plainDim + valueDim;
    const part = { total: numHeads * period, first, run: size, period };
    return graph.linear(name, latent, {
      ...module(name, 'kv_b_proj', 'attn_kv_b', part),
      // Only early GGUF files keep the two in one tensor.
      gguf: [
        { ...apart, heads: numHeads },
        { name: 'attn_kv_b', part },
      ],
      rows: numHeads * size,
      headDim: size,
    });
  };

  const plain = expand('k_b_proj', 0, plainDim, { name: 'attn_k_b', isTransposed: true });
  const shared = compress('k_rope_proj', kvRank, rotaryDim);
  const keys = graph.select('keys', numHeads, [
    [plain, { first: 0, size: plainDim, stride: plainDim }],
    [shared, { first: 0, size: rotaryDim, stride: 0 }],
  ]);
  return { keys, values: expand('v_b_proj', plainDim, valueDim, { name: 'attn_v_b' }) };
}
