// Most faults are in every layer, so the first layer alone often gives the answer, long before the files have been read.
import type { Model } from '../../model/model.ts';
import { neededStages } from '../../model/spec.ts';
import { createCpuEngine } from '../../reference/cpu-engine.ts';
import { referenceOf } from '../../reference/reference.ts';
import { TraceRecorder } from '../../runtime/trace-recorder.ts';
import type { Task } from '../../task.ts';
import type { ComparedFiles } from '../evidence.ts';
import type { JudgedStage } from '../judging/walk.ts';
import { Walker } from '../judging/walker.ts';
import { Replay } from '../judging/replay.ts';
import { inScalesOf, noiseModel, withCandidateWeights } from '../judging/runtime-noise.ts';
import { requireSameShapes } from './fit-trace.ts';

const MOST_TOKENS = 64;
/** No quantization of a working model gives this error. */
const GROSS_ERROR = 0.3;

/** The model with no weights but those of its first layer. */
export function firstLayerWeights({ spec, weights }: Model): Pick<Model, 'spec' | 'weights'> {
  return { spec, weights: new Map([...weights].filter(([name]) => name.startsWith('layers.0.'))) };
}

/**
 * Runs the first layer of `candidate` on the CPU, and gives the stage at which it is sure to diverge, if any. In `files`,
 * only that layer's weights have been compared.
 */
export async function divergenceInFirstLayer(
  { candidate, reference, files }: { candidate: Model; reference: Model; files: ComparedFiles },
  allTokens: number[],
  task: Task,
): Promise<JudgedStage | null> {
  const tokens = allTokens.slice(0, MOST_TOKENS);
  const stages = neededStages(candidate.spec.stages, ({ name }) => name === 'layers.0.layer_output');
  const recorder = new TraceRecorder();
  const engine = createCpuEngine({ ...candidate, decode: undefined, spec: { ...candidate.spec, stages } }, task);
  await engine.forward(tokens, 'prefill', recorder);
  const { activations, kvCache } = candidate.spec.precision;
  const trace = { tokens, recordings: recorder.recordings(), metadata: { kvPrecision: kvCache } };
  requireSameShapes(trace, reference, reference.spec.vocabSize);

  const weights = withCandidateWeights(inScalesOf(files, reference), files, files.correct);
  const sequence = { tokens, promptTokens: tokens.length, logitRows: [] };
  const replay = new Replay(sequence, noiseModel(trace, activations, weights));
  const bench = { replay, reference: referenceOf(weights.model), recordings: trace.recordings, files, task };
  const shortcuts = { ranOnCpu: referenceOf(candidate) };
  const walker = new Walker({ ...bench, tokenizerSize: reference.spec.vocabSize, causes: [] }, { shortcuts });
  const isWrong = ({ status }: JudgedStage): boolean => status === 'diverged';
  const wrong = (await walker.walk(isWrong)).judgedStages.find(isWrong);
  if (!wrong?.judgement) return null;
  // A weight that seems wrong beside these few, or was not compared, may prove a correct copy beside all the others.
  const hasCorrectWeights = wrong.layer === 0 && files.mismatched.size === 0;
  return hasCorrectWeights || wrong.judgement.error >= GROSS_ERROR ? wrong : null;
}
