// A ModelSpec in an RDRR manifest's terms. Doppler wants a null for each field that is not used.
import type { JsonObject } from '../../formats/json.ts';
import { hasTiedHead } from '../../model/graph/head.ts';
import { settingsOf } from '../../model/graph/read-settings.ts';
import type { RopeSpec } from '../../model/graph/settings.ts';
import type { Network } from '../../model/model.ts';
import { localRopeKey } from '../../model/settings/from-rdrr.ts';
import { denseLayers, type DenseLayer } from '../dense-layers.ts';

/** Doppler's `gelu` is the tanh form. It runs any other activation as SiLU, which the reading back then refuses. */
const ACTIVATIONS: Partial<Record<string, string>> = { silu: 'silu', gelu_tanh: 'gelu', relu: 'relu' };

/** Whether these say everything about the model is checked by reading them back. */
export function rdrrSettings({ spec, weights }: Network): JsonObject {
  const { layers, global, sliding } = denseLayers(spec);
  const { embeddingScale, finalNorm, logitSoftcap } = settingsOf(spec);
  const { numHeads, numKvHeads, headDim } = global.attention;
  const { attention, norms, ffn } = global;
  const hasSandwichNorms = norms.post_ffn_norm !== undefined;
  const isRootScale = embeddingScale === Math.sqrt(spec.hiddenSize);
  return {
    architecture: {
      numLayers: spec.layerCount,
      hiddenSize: spec.hiddenSize,
      intermediateSize: global.ffn.size,
      numAttentionHeads: numHeads,
      numKeyValueHeads: numKvHeads,
      headDim,
      vocabSize: spec.vocabSize,
      maxSeqLen: spec.maxPositions,
      ropeTheta: global.rope?.theta ?? null,
    },
    eos_token_id: spec.eosTokenIds.length === 1 ? spec.eosTokenIds[0] : spec.eosTokenIds,
    inference: {
      attention: {
        queryPreAttnScalar: Number((attention.scale ** -2).toPrecision(12)),
        slidingWindow: sliding?.attention.window ?? null,
        attnLogitSoftcapping: attention.softcap,
        attentionBias: weights.has('layers.0.q_proj.bias'),
        queryKeyNorm: norms.q_norm !== undefined,
        causal: true,
        valueNorm: false,
      },
      normalization: {
        rmsNormEps: finalNorm?.epsilon,
        rmsNormWeightOffset: finalNorm?.weightOffset === 1,
        postAttentionNorm: true,
        preFeedforwardNorm: hasSandwichNorms,
        postFeedforwardNorm: hasSandwichNorms,
      },
      ffn: { activation: ACTIVATIONS[ffn.activation] ?? 'silu', gatedActivation: ffn.gated },
      rope: { ...ropeFields(global.rope, headDim), ...localFields(ropeFields(sliding?.rope ?? null, headDim)) },
      output: {
        tieWordEmbeddings: hasTiedHead(spec),
        finalLogitSoftcapping: logitSoftcap,
        scaleEmbeddings: isRootScale,
        embeddingScale: isRootScale || embeddingScale === 1 ? null : embeddingScale,
        logitInputScale: 1,
        embeddingTranspose: false,
      },
      layerPattern: { ...layerPattern(layers), residualBranchScale: 1 },
      chatTemplate: { type: null, enabled: false },
    },
  };
}

function layerPattern(layers: DenseLayer[]): JsonObject {
  const layerTypes = layers.map(({ attention }) =>
    attention.window === null ? 'full_attention' : 'sliding_attention',
  );
  return new Set(layerTypes).size === 1 ? { type: 'uniform', layerTypes: null } : { type: 'custom', layerTypes };
}

function ropeFields(rope: RopeSpec | null, headDim: number): JsonObject {
  const scaling = rope?.scaling ?? { type: 'none' };
  const yarn = scaling.type === 'yarn' ? scaling : null;
  return {
    ropeTheta: rope?.theta ?? null,
    partialRotaryFactor: rope && rope.rotaryDim < headDim ? rope.rotaryDim / headDim : null,
    ropeScalingType: scaling.type === 'none' ? null : scaling.type,
    ropeScalingFactor: 'factor' in scaling ? scaling.factor : 1,
    yarnBetaFast: yarn?.betaFast ?? null,
    yarnBetaSlow: yarn?.betaSlow ?? null,
    yarnOriginalMaxPos: yarn?.originalMaxPositions ?? null,
    // The rest are Faultline's own: Doppler has no such fields.
    ...(yarn && { yarnAttentionFactor: yarn.attentionFactor, yarnTruncate: yarn.truncate }),
    ...(scaling.type === 'llama3' && {
      llama3LowFreqFactor: scaling.lowFreqFactor,
      llama3HighFreqFactor: scaling.highFreqFactor,
      llama3OriginalMaxPos: scaling.originalMaxPositions,
    }),
  };
}

function localFields(fields: JsonObject): JsonObject {
  return Object.fromEntries(Object.entries(fields).map(([key, value]) => [localRopeKey(key), value]));
}
