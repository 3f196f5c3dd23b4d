import { moduleRunnerOf } from '../../model/modules/module-graph.ts';
import type { ModelSpec } from '../../model/spec.ts';
import type { CauseId } from '../cause-ids.ts';
import type { SamplingCause } from '../sampling/sampling-cause.ts';
import type { TensorCause } from '../search/hypothesis.ts';
import type { TokenCause } from '../tokens/token-cause.ts';
import { activation } from './activation.ts';
import { adapterMerge } from './adapter-merge.ts';
import { adapterMissing, adapterScale } from './adapter.ts';
import { attentionScale } from './attention-scale.ts';
import { attentionSinks } from './attention-sinks.ts';
import { biasMissing } from './bias-missing.ts';
import { bosDoubled } from './bos-doubled.ts';
import { bosMissing } from './bos-missing.ts';
import { causalMask } from './causal-mask.ts';
import { chatTemplate } from './chat-template.ts';
import { convolutionOrder } from './convolution-order.ts';
import { dtypeMisread } from './dtype-misread.ts';
import { embeddingScale } from './embedding-scale.ts';
import { expertClamp } from './expert-clamp.ts';
import { expertWrong } from './expert-wrong.ts';
import { expertsExchanged } from './experts-exchanged.ts';
import { f16Overflow } from './f16-overflow.ts';
import { fusedHalves } from './fused-halves.ts';
import { gqaMapping } from './gqa-mapping.ts';
import { kvCache } from './kv-cache.ts';
import { layerEmbeddings } from './layer-embeddings.ts';
import { MODULE_CAUSES } from './modules/index.ts';
import { logitScale, multiplierLost, residualScale } from './multipliers.ts';
import { normEpsilon } from './norm-epsilon.ts';
import { normOffset } from './norm-offset.ts';
import { normSkipped } from './norm-skipped.ts';
import { outputHead } from './output-head.ts';
import { positionOffset } from './position-offset.ts';
import { qkPermutation } from './qk-permutation.ts';
import { quantLayout } from './quant-layout.ts';
import { recurrenceHeads } from './recurrence-heads.ts';
import { repetitionPenalty } from './repetition-penalty.ts';
import { ropeLayers } from './rope-layers.ts';
import { ropePairing } from './rope-pairing.ts';
import { ropePartial } from './rope-partial.ts';
import { ropeScaling } from './rope-scaling.ts';
import { ropeTheta } from './rope-theta.ts';
import { routerBias, routerGroups, routerNormalization, routerScale, routerScoring, routerTopK } from './router.ts';
import { sampler } from './sampler.ts';
import { sharedExpert } from './shared-expert.ts';
import { slidingWindow } from './sliding-window.ts';
import { softcap } from './softcap.ts';
import { specialTokens } from './special-tokens.ts';
import { stateLost } from './state-lost.ts';
import { tokenizerRules } from './tokenizer-rules.ts';
import { sampledPadding, vocabPadding } from './vocab-padding.ts';
import { weightCorrupt } from './weight-corrupt.ts';
import { weightSwapped } from './weight-swapped.ts';
import { weightTransposed } from './weight-transposed.ts';

// In each list, where two fit a trace equally well, the earlier is named first.

export const BOS_CAUSES: readonly TokenCause[] = [bosMissing, bosDoubled];
export const TEXT_CAUSES: readonly TokenCause[] = [chatTemplate, specialTokens, tokenizerRules];
export const SAMPLING_CAUSES: readonly SamplingCause[] = [sampledPadding, repetitionPenalty, sampler];

export const TENSOR_CAUSES: readonly TensorCause[] = [
  adapterMissing,
  adapterScale,
  routerNormalization,
  routerScale,
  routerScoring,
  routerTopK,
  routerGroups,
  routerBias,
  sharedExpert,
  layerEmbeddings,
  multiplierLost,
  residualScale,
  logitScale,
  attentionSinks,
  stateLost,
  recurrenceHeads,
  convolutionOrder,
  ropeLayers,
  fusedHalves,
  weightTransposed,
  weightSwapped,
  ropePairing,
  qkPermutation,
  biasMissing,
  dtypeMisread,
  quantLayout,
  embeddingScale,
  normOffset,
  normEpsilon,
  normSkipped,
  ropeTheta,
  ropeScaling,
  ropePartial,
  positionOffset,
  attentionScale,
  gqaMapping,
  causalMask,
  slidingWindow,
  kvCache,
  softcap,
  activation,
  expertClamp,
  expertsExchanged,
  expertWrong,
  f16Overflow,
  outputHead,
  vocabPadding,
  adapterMerge,
  weightCorrupt,
];

export function tensorCausesFor(spec: ModelSpec): readonly TensorCause[] {
  return moduleRunnerOf(spec) ? MODULE_CAUSES : TENSOR_CAUSES;
}

/** The causes that cannot be tried on this kind of reference. */
export function untriedCauses(spec: ModelSpec): CauseId[] {
  const tried = new Set(tensorCausesFor(spec).map(({ id }) => id));
  return TENSOR_CAUSES.map(({ id }) => id).filter((id) => !tried.has(id));
}
