// A trace may not say what its runtime's precision or weights were. Then they are estimated, and an alarm that a
// coarser estimate would silence is turned into a question.
import { FaultlineError } from '../../errors.ts';
import { isQuantized, storageNoise } from '../../formats/dtypes.ts';
import type { Model } from '../../model/model.ts';
import type { Task } from '../../task.ts';
import type { DenseRecording, Precision } from '../../trace/trace.ts';
import { TENSOR_CAUSES } from '../causes/catalogue.ts';
import type { Evidence } from '../examine.ts';
import { distanceBetween } from '../ladder/distance.ts';
import { walkLadder, type Walk } from '../ladder/ladder.ts';
import type { NoiseModel } from '../ladder/noise.ts';
import { Replay } from '../ladder/replay.ts';
import {
  commonestStorage,
  noiseModel,
  precisionOfValues,
  storageNamed,
  withAssumedWeights,
  withCandidateWeights,
  type ReplayWeights,
} from '../ladder/runtime-noise.ts';
import type { FittedTrace } from './fit-trace.ts';
import type { ReferenceRun } from './reference-run.ts';

export interface AssumedWalk {
  walk: Walk;
  /** What the stages were replayed with. */
  model: Model;
  noise: NoiseModel;
  isQuantized: boolean;
  doubt: string | null;
  warnings: string[];
}

interface Assumption {
  precision: Precision;
  /** Null: the candidate's files where they are at hand, else the reference's. */
  storage: string | null;
}

/** The noisiest storage in common use. */
const COARSEST_STORAGE = 'Q4_0';
/** Runtimes that load a converted model, and whose dumps do not say how it is stored. */
const CONVERTING_RUNTIMES = /llama\.cpp|doppler/i;

export async function walkWithAssumptions(
  evidence: Evidence,
  fitted: FittedTrace,
  run: ReferenceRun,
  task: Task,
): Promise<AssumedWalk> {
  const { trace, files } = evidence;
  const statedPrecision = evidence.precision ?? trace.metadata.precision;
  const storageIsUnknown = !files && !trace.metadata.weights && CONVERTING_RUNTIMES.test(trace.metadata.runtime ?? '');
  const first: Assumption = {
    precision: statedPrecision ?? precisionOfValues(trace),
    storage: storageIsUnknown ? storageOfEmbeddings(fitted, run) : statedStorage(evidence),
  };
  const warnings: string[] = [];
  if (!statedPrecision) warnings.push(`The trace does not give its precision; by its values it is ${first.precision}.`);
  if (first.storage && isQuantized(first.storage)) {
    const basis = storageIsUnknown ? 'as its embeddings suggest' : 'as the trace says';
    warnings.push(
      `Allowances take in the noise of ${first.storage} weights, ${basis}. With --model they are far tighter.`,
    );
  }

  const walked = await walkAssuming(first, evidence, fitted, task);
  if (walked.noise.roundedRecordings) {
    const { precision } = walked.noise;
    warnings.push(
      `The trace is said to be ${first.precision}, but its values fit ${precision}, so allowances are those of ${precision}.`,
    );
  }
  const alarm = firstAlarm(walked.walk);
  const coarse: Assumption = {
    precision: statedPrecision ?? 'bf16',
    storage: storageIsUnknown ? COARSEST_STORAGE : first.storage,
  };
  const isSameAssumption = coarse.precision === first.precision && coarse.storage === first.storage;
  if (isSameAssumption || !couldBeNoise(walked.walk, alarm, storageIsUnknown)) return { ...walked, warnings };

  const again = await walkAssuming(coarse, evidence, fitted, task);
  if (firstAlarm(again.walk) <= alarm || again.walk.rungs[alarm].status !== 'match') return { ...walked, warnings };
  const doubt = storageIsUnknown
    ? 'The errors are of the size that quantized weights give. Name the file that the runtime loaded with --model'
    : 'The errors are of the size that F16 or BF16 arithmetic gives. Say what the runtime computes in with --precision';
  return { ...again, doubt, warnings: [...warnings, `${doubt}.`] };
}

function statedStorage({ trace, files }: Evidence): string | null {
  const label = trace.metadata.weights;
  if (files || !label) return null;
  const storage = storageNamed(label);
  if (storage) return storage;
  const message = `The trace's weights are "${label}", a type whose noise is not known. Name the runtime's model with --model.`;
  throw new FaultlineError('unsupported-type', message, { type: label });
}

/** The finest type that explains how far the recorded embeddings are from the reference's. */
function storageOfEmbeddings({ recordings }: FittedTrace, run: ReferenceRun): string {
  const recorded = recordings.get('embeddings');
  const error = recorded && distanceBetween(recorded, run.recordings.get('embeddings') as DenseRecording);
  if (!error || error > 2 * storageNoise(COARSEST_STORAGE)) return 'F16';
  // Files that quantize the table to six bits or fewer hold their matrices in four.
  if (error > 2 * storageNoise('Q8_0')) return COARSEST_STORAGE;
  return error > storageNoise('Q8_0') / 2 ? 'Q8_0' : 'F16';
}

async function walkAssuming(
  assumed: Assumption,
  evidence: Evidence,
  fitted: FittedTrace,
  task: Task,
): Promise<AssumedWalk> {
  const { trace, reference, files, tokenizer } = evidence;
  const weights = replayWeights(evidence, assumed.storage);
  const { model } = weights;
  const noise = noiseModel(trace, assumed.precision, weights);
  const walk = await walkLadder({
    reference: model,
    recordings: fitted.recordings,
    files,
    task,
    causes: TENSOR_CAUSES,
    replay: new Replay(fitted.sequence, noise),
    tokenizerSize: tokenizer?.size ?? reference.spec.vocabSize,
  });
  const storage = files ? commonestStorage(files.model) : assumed.storage;
  return { walk, model, noise, isQuantized: isQuantized(storage ?? 'F32'), doubt: null, warnings: [] };
}

function replayWeights({ reference, files, referenceIsCopy }: Evidence, storage: string | null): ReplayWeights {
  if (referenceIsCopy) return { model: reference, storageOf: ({ stored }) => ({ dtype: stored.dtype, exact: false }) };
  return files ? withCandidateWeights(reference, files, files.sound) : withAssumedWeights(reference, storage);
}

function firstAlarm({ rungs }: Walk): number {
  const index = rungs.findIndex(({ status }) => status === 'diverged');
  return index < 0 ? Infinity : index;
}

/** Noise has no cause, and shows at once: that of weights in the first product, that of rounding in the first layer. */
function couldBeNoise({ rungs }: Walk, alarm: number, isOfWeights: boolean): boolean {
  if (!rungs[alarm]?.pattern) return false;
  const passed = rungs.slice(0, alarm).filter(({ step }) => step !== 'embeddings' && step !== 'input_norm');
  return passed.length < 3 || (!isOfWeights && rungs[alarm].layer === 0);
}
