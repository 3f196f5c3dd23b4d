import { FaultlineError } from '../../errors.ts';
import {
  FULL_PRECISION,
  NATURAL_POSITIONS,
  type FfnSpec,
  type ModelSpec,
  type NormSpec,
  type RopeSpec,
} from '../spec.ts';
import type { Projection } from '../weight.ts';

type Sizes = Pick<
  ModelSpec,
  'vocabSize' | 'hiddenSize' | 'intermediateSize' | 'numHeads' | 'numKvHeads' | 'headDim' | 'maxPositions'
>;

/** A sound decoder, as the file formats describe one: what all layers share, and what differs between them. */
export interface Decoder
  extends Sizes, Pick<ModelSpec, 'embeddingScale' | 'tiedHead' | 'logitSoftcap' | 'eosTokenIds'> {
  norm: NormSpec;
  hasQkNorm: boolean;
  /** Whether attention and the FFN are each followed by a norm too. */
  hasSandwichNorms: boolean;
  hasLearnedPositions: boolean;
  biased: readonly Projection[];
  attentionSoftcap: number | null;
  ffn: FfnSpec;
  layers: DecoderLayer[];
}

interface DecoderLayer {
  rope: RopeSpec | null;
  scale: number;
  window: number | null;
}

/** What the reader of a format's settings gives. */
export interface StatedModel {
  family: string;
  decoder: Decoder;
}

export const QKV: readonly Projection[] = ['q_proj', 'k_proj', 'v_proj'];
export const ATTENTION_PROJECTIONS: readonly Projection[] = [...QKV, 'o_proj'];
export const FFN_PROJECTIONS: readonly Projection[] = ['gate_proj', 'up_proj', 'down_proj'];

export function buildSpec({ family, decoder }: StatedModel): ModelSpec {
  requireConsistent(decoder);
  const { vocabSize, hiddenSize, intermediateSize, numHeads, numKvHeads, headDim, maxPositions } = decoder;
  const norm = (exists = true): NormSpec | null => (exists ? { ...decoder.norm } : null);
  return {
    family,
    vocabSize,
    hiddenSize,
    intermediateSize,
    numHeads,
    numKvHeads,
    headDim,
    maxPositions,
    embeddingScale: decoder.embeddingScale,
    learnedPositions: decoder.hasLearnedPositions ? { ...NATURAL_POSITIONS } : null,
    layers: decoder.layers.map(({ rope, scale, window }) => ({
      norms: {
        input_norm: norm(),
        q_norm: norm(decoder.hasQkNorm),
        k_norm: norm(decoder.hasQkNorm),
        post_attention_norm: norm(decoder.hasSandwichNorms),
        ffn_norm: norm(),
        post_ffn_norm: norm(decoder.hasSandwichNorms),
      },
      rope: structuredClone(rope),
      attention: {
        scale,
        softcap: decoder.attentionSoftcap,
        causal: true,
        lookahead: 0,
        window,
        kvMapping: 'grouped',
        firstKey: 0,
      },
      ffn: { ...decoder.ffn },
    })),
    finalNorm: norm(),
    tiedHead: decoder.tiedHead,
    logitSoftcap: decoder.logitSoftcap,
    eosTokenIds: [...new Set(decoder.eosTokenIds)],
    precision: { ...FULL_PRECISION },
  };
}

function requireConsistent({ numHeads, numKvHeads, headDim, layers }: Decoder): void {
  if (numHeads % numKvHeads !== 0) {
    throw inconsistent(`${numHeads} query heads cannot share ${numKvHeads} KV heads evenly`);
  }
  for (const { rope, window } of layers) {
    if (rope && (rope.rotaryDim % 2 !== 0 || rope.rotaryDim > headDim)) {
      throw inconsistent(`RoPE cannot turn ${rope.rotaryDim} of a head's ${headDim} values in pairs`);
    }
    if (window !== null && !Number.isInteger(window)) {
      throw inconsistent(`a sliding window cannot hold ${window} tokens`);
    }
  }
}

function inconsistent(reason: string): FaultlineError {
  return new FaultlineError(
    'invalid-setting',
    `The model's settings contradict each other: ${reason}. Mend them, or get the model again.`,
  );
}
