// An alarm with no known cause may be the noise of a precision or a quantization that the trace does not state.
import { storageNoise } from '../../formats/dtypes.ts';
import type { Reference } from '../../reference/reference.ts';
import type { Task } from '../../task.ts';
import type { Gap } from '../../trace/trace.ts';
import type { TraceEvidence } from '../evidence.ts';
import type { JudgedStage } from '../judging/walk.ts';
import type { Walker } from '../judging/walker.ts';
import type { NoiseModel } from '../judging/noise.ts';
import { intendedInputRounding } from '../judging/runtime-noise.ts';
import { tooFewValuesGap, unstatedPrecisionGap, unstatedQuantizationGap } from '../report/gaps.ts';
import { fitQuantization, isHeadRight, type FittedQuantization } from './fit-quantization.ts';
import type { FittedTrace } from './fit-trace.ts';
import { readWeightsLabel, type StatedWeights } from './weights-label.ts';

/** The error of three-bit weights. More is a fault, unless it is stated. */
const MOST_UNSTATED_NOISE = 0.2;
/** With no stage to tell a product from the rest, only that of four bits: a fault in every layer looks much the same. */
const MOST_NOISE_IN_WHOLE_LAYERS = 0.13;
/** One scale for a whole matrix gives this many times a width's typical error. */
const MOST_OVER_STATED = 4;
/** For four bits or fewer that much would hide any fault, and groups have their own scales. */
const MOST_OVER_COARSE = 1.4;

/** No rounding singles out one expert. */
export function isUnexplained({ pattern, account, judgement }: JudgedStage): boolean {
  return pattern !== null && !account && !judgement?.drift?.of;
}

interface EstimateContext {
  evidence: TraceEvidence;
  fitted: FittedTrace;
  stated: StatedWeights | null;
  /** Whether only the embeddings tell that its file is quantized. A mix such as Q4_K_M holds most matrices more coarsely. */
  mayMixTypes: boolean;
  /** The reference, with the faults that were found before the alarm. */
  model: Reference;
  /** `causes` are those to try, where not all. */
  walkerFor(noise: NoiseModel, causes?: JudgedStage['cause'][]): Walker;
  task: Task;
}

interface Estimate extends Partial<FittedQuantization> {
  noise: NoiseModel;
  /** It may have gone part of its way. */
  walker: Walker;
  gaps: Gap[];
}

/** The last stage has no known cause. `coarse` is the noise of the narrowest precision, where none was stated. */
export async function estimateNoise(
  context: EstimateContext,
  judgedStages: JudgedStage[],
  first: NoiseModel,
  coarse: NoiseModel | null,
): Promise<Estimate | null> {
  const quantized = await estimateQuantization(context, judgedStages, first);
  if (!coarse || (quantized?.typical ?? 0) > 2 * storageNoise('BF16')) return quantized;

  const walker = context.walkerFor(coarse);
  const alarm = judgedStages[judgedStages.length - 1];
  if (quantized || showsAtOnce(judgedStages)) {
    const again = await walker.walk(({ name }) => name === alarm.name);
    // A wider tolerance lets a cause pass that is only nearly right, so the rest of the trace must bear it out.
    const needsCause = again.judgedStages.some(({ name, cause }) => name === alarm.name && cause);
    if (needsCause && (await isHeadRight(context.model, context.fitted, first, context.task))) return quantized;
    if (!again.judgedStages.some(isUnexplained)) return { noise: coarse, walker, gaps: [unstatedPrecisionGap()] };
  }
  return quantized ?? estimateQuantization(context, judgedStages, coarse);
}

/** The noise of a precision shows in the first layer. */
function showsAtOnce(judgedStages: JudgedStage[]): boolean {
  const passed = judgedStages.slice(0, -1).filter(({ step }) => step !== 'embeddings' && step !== 'input_norm');
  return passed.length < 3 || judgedStages[judgedStages.length - 1].layer === 0;
}

async function estimateQuantization(
  context: EstimateContext,
  judgedStages: JudgedStage[],
  noise: NoiseModel,
): Promise<Estimate | null> {
  const { evidence, fitted, stated, mayMixTypes, model, task } = context;
  const { matmulRounding } = evidence.trace.metadata;
  // With the weights known, only activations are left to explain the errors.
  const knowsWeights = evidence.files !== null || stated?.storage != null;
  // Unless llama.cpp loaded another quantization than the file that was named.
  const doubtsFile = evidence.files !== null && matmulRounding === 'ggml';
  if (knowsWeights && matmulRounding && !doubtsFile) return null;
  const seesProducts = [...fitted.recordings.keys()].some((name) => /\.(v|[qk]_pre_rope|[qk]_proj)$/.test(name));
  const mostUnstated = seesProducts ? MOST_UNSTATED_NOISE : MOST_NOISE_IN_WHOLE_LAYERS;
  const isNarrower = evidence.files !== null && intendedInputRounding(evidence.files.model) === 'narrower';
  const mostOfActivations = isNarrower ? mostUnstated : MOST_OVER_STATED * readWeightsLabel('int8').noise;
  const width = stated && !stated.storage ? stated.noise : 0;
  const mostOfWidth = Math.max(MOST_OVER_COARSE * width, Math.min(MOST_OVER_STATED * width, mostUnstated));
  const limits = {
    mostNoise: (knowsWeights || stated) && !doubtsFile ? Math.max(mostOfActivations, mostOfWidth) : mostUnstated,
    mayRoundActivations: !matmulRounding,
    mayMixTypes,
  };
  const found = await fitQuantization(model, fitted, noise, limits, task);
  if (!found || (doubtsFile && (found.isCircular || found.typical < storageNoise('Q8_0') / 2))) return null;

  const { typical, isCircular } = found;
  const roundsActivations = found.noise.products.activations !== noise.products.activations;
  const seen = { typical, knowsWeights, roundsActivations, loadsFile: matmulRounding === 'ggml' };
  const gap = unstatedQuantizationGap(seen);
  if (isCircular) {
    // Such a fit keeps a run from being red, and can neither clear it nor prove anything new.
    const causes = judgedStages.map(({ cause }) => cause);
    return { ...found, walker: context.walkerFor(found.noise, causes), gaps: [tooFewValuesGap(stated ? null : gap)] };
  }
  return { ...found, walker: context.walkerFor(found.noise), gaps: width > 0 ? [] : [gap] };
}
