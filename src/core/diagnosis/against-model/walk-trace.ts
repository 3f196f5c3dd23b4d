// Walks a trace's stages with what is stated of how its runtime rounds, and with an estimate of the rest.
import { isQuantized, storageNoise } from '../../formats/dtypes.ts';
import type { Model } from '../../model/model.ts';
import { referenceOf } from '../../reference/reference.ts';
import type { Task } from '../../task.ts';
import { denseRecording, type Gap, type Precision } from '../../trace/trace.ts';
import { tensorCausesFor } from '../causes/catalogue.ts';
import { KINDS } from '../causes/kinds/index.ts';
import type { TraceEvidence } from '../evidence.ts';
import type { JudgedStage, Walk } from '../judging/walk.ts';
import { relativeError } from '../labels.ts';
import { distanceBetween } from '../judging/distance.ts';
import { Walker, type WalkOptions } from '../judging/walker.ts';
import type { NoiseModel } from '../judging/noise.ts';
import { isLongRun } from '../judging/quiet-verdict.ts';
import { Replay } from '../judging/replay.ts';
import {
  commonestStorage,
  noiseModel,
  precisionOfValues,
  withAssumedWeights,
  withCandidateWeights,
  type ReplayWeights,
} from '../judging/runtime-noise.ts';
import { estimateNoise, isUnexplained } from './estimate-noise.ts';
import type { FittedTrace } from './fit-trace.ts';
import { refuseAnotherQuantization } from './same-model.ts';
import { readWeightsLabel, type StatedWeights } from './weights-label.ts';

export interface AssumedWalk {
  walk: Walk;
  /** What the stages were replayed with. */
  model: Model;
  noise: NoiseModel;
  isQuantized: boolean;
  /** Whether tolerances take in the noise of weights that were not at hand. */
  lacksWeights: boolean;
  /** What was assumed to silence an alarm. */
  gaps: Gap[];
  warnings: string[];
}

/** The noisiest storage in common use. */
const COARSEST_STORAGE = 'Q4_0';
/** Runtimes that load a converted model, and whose dumps do not say how it is stored. */
const CONVERTING_RUNTIMES = /llama\.cpp|doppler/i;

export async function walkWithAssumptions(
  evidence: TraceEvidence,
  fitted: FittedTrace,
  task: Task,
  keeps?: WalkOptions['keeps'],
): Promise<AssumedWalk> {
  const { trace, files, tokenizer, reference } = evidence;
  const { metadata } = trace;
  const stated = !files && metadata.weights ? readWeightsLabel(metadata.weights) : null;
  const isGuessed = !files && !stated && CONVERTING_RUNTIMES.test(metadata.runtime ?? '');
  const storage = isGuessed ? await storageOfEmbeddings(fitted, reference) : (stated?.storage ?? null);
  const weights = replayWeights(evidence, storage);
  const statedNoise = stated && !stated.storage ? stated.noise : 0;
  const noiseAt = (precision: Precision): NoiseModel => ({
    ...noiseModel(trace, precision, weights),
    matrixNoise: statedNoise,
  });
  const ranOnCpu = evidence.ranOnCpu ? referenceOf(evidence.ranOnCpu) : null;
  const shortcuts = isLongRun(reference, fitted.sequence.tokens.length) ? { ranOnCpu } : undefined;
  // Until the noise is known, and where it is an estimate, an alarm without a cause may turn out to be rounding.
  let isNoiseKnown = (evidence.isOurRun ?? false) && statedNoise === 0;
  function onFirstWrong(judged: JudgedStage): void {
    if (judged.cause ?? isNoiseKnown) evidence.onFirstWrong?.(judged);
  }
  const walkerFor = (noise: NoiseModel, only?: (string | null)[]): Walker =>
    new Walker(
      {
        reference: referenceOf(weights.model),
        recordings: fitted.recordings,
        files,
        task,
        causes: tensorCausesFor(reference.spec).filter(({ id }) => only?.includes(id) ?? true),
        // A trusted trace makes no such mistakes.
        kinds: evidence.referenceIsCopy ? undefined : KINDS.filter(({ id }) => only?.includes(id) ?? true),
        replay: new Replay(fitted.sequence, noise),
        tokenizerSize: tokenizer?.size ?? reference.spec.vocabSize,
      },
      { shortcuts, keeps, fingerprintOf: evidence.fingerprintOf, onFirstWrong },
    );

  const claimed = metadata.precision ?? precisionOfValues(trace);
  const first = noiseAt(claimed);
  const walker = walkerFor(first);
  const { judgedStages } = await walker.walk(isUnexplained);
  if (files && metadata.matmulRounding === 'ggml') refuseAnotherQuantization(files, judgedStages);
  const mayBeNoise = !evidence.isOurRun && judgedStages.some(isUnexplained);
  const coarse = metadata.precision || claimed === 'bf16' ? null : noiseAt('bf16');
  const mayMixTypes = isGuessed && isQuantized(storage ?? 'F32');
  const context = { evidence, fitted, stated, mayMixTypes, task, model: walker.model, walkerFor };
  const estimate = mayBeNoise ? await estimateNoise(context, judgedStages, first, coarse) : null;

  const noise = estimate?.noise ?? first;
  isNoiseKnown = noise.matrixNoise === 0;
  const isAssumedQuantized = noise.matrixNoise > storageNoise('Q8_0') / 2 || isQuantized(storage ?? 'F32');
  const warnings = [
    ...(metadata.precision ? [] : [`The trace does not give its precision; by its values it is ${claimed}.`]),
    ...(first.roundedRecordings
      ? [
          `The trace is said to be ${claimed}, but its values fit ${first.precision}, so tolerances are those of ${first.precision}.`,
        ]
      : []),
    ...weightsWarning(stated, storage, estimate?.typical),
  ];
  return {
    walk: await (estimate?.walker ?? walker).walk(),
    model: weights.model,
    noise,
    isQuantized: isAssumedQuantized || isQuantized((files && commonestStorage(files.model)) ?? 'F32'),
    lacksWeights: (!files || metadata.matmulRounding === 'ggml') && isAssumedQuantized,
    gaps: estimate?.gaps ?? [],
    warnings,
  };
}

function weightsWarning(stated: StatedWeights | null, storage: string | null, fitted: number | undefined): string[] {
  if (fitted !== undefined) {
    return [
      `Every product is slightly off, so tolerances take in the noise of weights rounded by ${relativeError(fitted)}.`,
    ];
  }
  if (stated && (!storage || isQuantized(storage))) return [`Tolerances take in the noise of ${stated.label} weights.`];
  return isQuantized(storage ?? 'F32')
    ? [`Tolerances take in the noise of ${storage} weights, as the embeddings suggest.`]
    : [];
}

/** The finest type that explains how far the recorded embeddings are from the reference's. */
async function storageOfEmbeddings({ recordings, sequence }: FittedTrace, reference: Model): Promise<string> {
  const recorded = recordings.get('embeddings');
  if (!recorded) return 'F16';
  const stage = referenceOf(reference).stage('embeddings');
  const own = await stage.run([], { tokens: sequence.tokens, firstToken: 0 });
  const error = distanceBetween(recorded, denseRecording(own, stage.width));
  if (!error || error > 2 * storageNoise(COARSEST_STORAGE)) return 'F16';
  // Files that quantize the table to six bits or fewer hold their matrices in four.
  if (error > 2 * storageNoise('Q8_0')) return COARSEST_STORAGE;
  return error > storageNoise('Q8_0') / 2 ? 'Q8_0' : 'F16';
}

function replayWeights({ reference, files, referenceIsCopy }: TraceEvidence, storage: string | null): ReplayWeights {
  if (referenceIsCopy) return { model: reference, storageOf: ({ stored }) => ({ dtype: stored.dtype, exact: false }) };
  return files ? withCandidateWeights(reference, files, files.correct) : withAssumedWeights(reference, storage);
}
