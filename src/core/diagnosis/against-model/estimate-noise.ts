// An alarm with no known cause may be the noise of a precision or a quantization that the trace does not state.
import { storageNoise } from '../../formats/dtypes.ts';
import type { Model } from '../../model/model.ts';
import type { Task } from '../../task.ts';
import type { Gap } from '../../trace/trace.ts';
import type { Evidence } from '../examine.ts';
import type { Ladder, Rung } from '../ladder/ladder.ts';
import type { NoiseModel } from '../ladder/noise.ts';
import { unstatedPrecisionGap, unstatedQuantizationGap } from '../report/gaps.ts';
import { fitQuantization, type FittedQuantization } from './fit-quantization.ts';
import type { FittedTrace } from './fit-trace.ts';
import { readWeightsLabel, type StatedWeights } from './weights-label.ts';

/** The error of three-bit weights. More is a fault, unless it is stated. */
const MOST_UNSTATED_NOISE = 0.2;
/** With no stage to tell a product from the rest, only that of four bits: a fault in every layer looks much the same. */
const MOST_NOISE_IN_WHOLE_LAYERS = 0.13;
/** One scale for a whole matrix gives this many times a width's typical error. */
const MOST_OVER_STATED = 4;

export function isUnexplained({ pattern }: Rung): boolean {
  return pattern !== null;
}

interface EstimateContext {
  evidence: Evidence;
  fitted: FittedTrace;
  stated: StatedWeights | null;
  /** The reference, with the faults that were found before the alarm. */
  model: Model;
  ladderFor(noise: NoiseModel): Ladder;
  task: Task;
}

interface Estimate extends Partial<FittedQuantization> {
  noise: NoiseModel;
  /** It may have gone part of its way. */
  ladder: Ladder;
  gaps: Gap[];
}

/** The last of `rungs` has no known cause. `coarse` is the noise of the narrowest precision, where none was stated. */
export async function estimateNoise(
  context: EstimateContext,
  rungs: Rung[],
  first: NoiseModel,
  coarse: NoiseModel | null,
): Promise<Estimate | null> {
  const quantized = await estimateQuantization(context, first);
  if (!coarse || (quantized?.typical ?? 0) > 2 * storageNoise('BF16')) return quantized;

  const ladder = context.ladderFor(coarse);
  const alarm = rungs[rungs.length - 1];
  if (quantized || showsAtOnce(rungs)) {
    const again = await ladder.walk(({ name }) => name === alarm.name);
    if (!again.rungs.some(isUnexplained)) return { noise: coarse, ladder, gaps: [unstatedPrecisionGap()] };
  }
  return quantized ?? estimateQuantization(context, coarse);
}

/** The noise of a precision shows in the first layer. */
function showsAtOnce(rungs: Rung[]): boolean {
  const passed = rungs.slice(0, -1).filter(({ step }) => step !== 'embeddings' && step !== 'input_norm');
  return passed.length < 3 || rungs[rungs.length - 1].layer === 0;
}

async function estimateQuantization(context: EstimateContext, noise: NoiseModel): Promise<Estimate | null> {
  const { evidence, fitted, stated, model, task } = context;
  const { matmulRounding } = evidence.trace.metadata;
  // With the weights known, only activations are left to explain the errors.
  const knowsWeights = evidence.files !== null || stated?.storage != null;
  if (knowsWeights && matmulRounding) return null;
  const seesProducts = [...fitted.recordings.keys()].some((name) => /\.(v|[qk]_pre_rope|[qk]_proj)$/.test(name));
  const mostUnstated = seesProducts ? MOST_UNSTATED_NOISE : MOST_NOISE_IN_WHOLE_LAYERS;
  const mostOfActivations = MOST_OVER_STATED * readWeightsLabel('int8').noise;
  const mostStated = Math.max(mostOfActivations, stated && !stated.storage ? MOST_OVER_STATED * stated.noise : 0);
  const limits = {
    mostNoise: knowsWeights || stated ? mostStated : mostUnstated,
    mayRoundActivations: !matmulRounding,
  };
  const found = await fitQuantization(model, fitted, noise, limits, task);
  if (!found) return null;

  const roundsActivations = found.noise.products.activations !== noise.products.activations;
  const isAsStated = stated !== null && !stated.storage;
  const seen = { typical: found.typical, knowsWeights, roundsActivations, loadsFile: matmulRounding === 'ggml' };
  return { ...found, ladder: context.ladderFor(found.noise), gaps: isAsStated ? [] : [unstatedQuantizationGap(seen)] };
}
