import { canDecode, isQuantized, storageNoise } from '../formats/dtypes.ts';
import { BUDGET, VALUE_BYTES } from '../memory-budget.ts';
import { attentionsOf } from '../model/graph/read-settings.ts';
import type { Model } from '../model/model.ts';
import { moduleRunnerOf } from '../model/modules/module-graph.ts';
import { encodePrompt } from '../model/tokenizer/prompt.ts';
import { CPU_RUNTIME } from '../reference/cpu-engine.ts';
import type { Task } from '../task.ts';
import { isBoundary } from '../trace/boundaries.ts';
import type { DenseRecording, Trace } from '../trace/trace.ts';
import { listSome } from '../wording.ts';
import {
  confinedTo,
  embeddingsOf,
  fitToLayers,
  leftOutGaps,
  markLeftOut,
  parseLayers,
} from './against-model/chosen-layers.ts';
import { filesExplainer } from './against-model/files-explain.ts';
import { fitTrace, requireSameShapes, tokensOf, type FittedTrace } from './against-model/fit-trace.ts';
import { modelForTrace, stepsInsideModules } from './against-model/module-steps.ts';
import { f16Headroom, judgeLoss, measureQuality } from './against-model/quality.ts';
import { runReference, type ReferenceRun } from './against-model/reference-run.ts';
import { refuseAnotherModel } from './against-model/same-model.ts';
import { walkWithAssumptions, type AssumedWalk } from './against-model/walk-trace.ts';
import { untriedCauses } from './causes/catalogue.ts';
import type { TraceEvidence } from './evidence.ts';
import { relativeError } from './labels.ts';
import { roundingErrorOf } from './judging/noise.ts';
import { isLongRun } from './judging/quiet-verdict.ts';
import { commonestStorage, inScalesOf } from './judging/runtime-noise.ts';
import { recordableSteps, type Examination, type Observations } from './observations.ts';
import { conclude } from './report/conclude.ts';
import { samplingCauses, tensorCauses, tokenCauses } from './report/name-causes.ts';
import { recorderOf } from './report/recorder.ts';
import { judgeSampling, type SamplingInput } from './sampling/judge-sampling.ts';
import { compareTokens, judgeTokens } from './tokens/judge-tokens.ts';
import { withPromptLength } from './tokens/prompt-length.ts';
import { uncheckedTokens, whyTokensUnchecked } from './tokens/unchecked-tokens.ts';

/** Examines one trace against a reference model: tokens, every recorded stage, then sampling. */
export async function examineTrace(given: TraceEvidence, task: Task = {}): Promise<Examination> {
  const inside = moduleRunnerOf(given.reference.spec) ? stepsInsideModules(given.trace, given.reference.spec) : [];
  const comparable = new Map([...given.trace.recordings].filter(([name]) => !inside.includes(name)));
  const forThisTrace = (model: Model): Model => modelForTrace(model, { ...given.trace, recordings: comparable });
  const layers = given.layers === undefined ? null : parseLayers(given.layers, given.reference.spec);
  const whole = forThisTrace(inScalesOf(given.files, given.reference));
  const reference = layers ? confinedTo(whole, layers) : whole;
  const files = given.files && { ...given.files, model: forThisTrace(given.files.model) };
  const { tokenizer, prompt, fixable } = given;
  const tokenizerSize = tokenizer?.size ?? reference.spec.vocabSize;
  const promptIds = tokenizer && prompt && encodePrompt(tokenizer, prompt);
  const trace = withPromptLength({ ...given.trace, recordings: comparable }, promptIds, tokenizer);
  const known = await tokensOf(trace, reference, tokenizer, promptIds);
  const everyLayer = fitTrace(trace, known.tokens, reference, tokenizerSize);
  const fitted = layers ? fitToLayers(everyLayer, reference.spec, layers) : everyLayer;
  if (files) requireSameShapes(trace, files.model, tokenizerSize);
  const { sequence, recordings } = fitted;
  const onFirstWrong = isLongRun(reference, sequence.tokens.length) ? given.onFirstWrong : undefined;
  const evidence = { ...given, trace, reference, files, onFirstWrong };

  const promptTokens = Math.min(trace.metadata.promptTokens ?? known.tokens.length, known.tokens.length);
  const judged = tokenizer && prompt && judgeTokens(tokenizer, prompt, known.tokens.slice(0, promptTokens));
  // IDs that were taken from the prompt agree with it by construction.
  const tokenVerdict = known.assumed && !judged?.divergence ? null : judged;

  if (tokenVerdict?.divergence) onFirstWrong?.({ step: 'tokens', layer: null, cause: null });

  const keeps = given.keeps ?? keepsAllThatFit(reference, fitted);
  const walked = await walkWithAssumptions(evidence, fitted, task, keeps);
  const { judgedStages } = walked.walk;
  if (!evidence.isOurRun && !known.assumed) refuseAnotherModel(reference, judgedStages, recordings);
  const firstWrong = judgedStages.find(({ status }) => status === 'diverged');
  const hasLoss = !firstWrong && !layers && walked.isQuantized && recordings.get('logits')?.kind === 'dense';
  const runOptions = {
    wrong: firstWrong,
    fingerprintOf: given.fingerprintOf,
    // A quantized cache has a loss of its own.
    usualNoise: hasLoss && !walked.noise.kvStorage ? walked.noise : null,
    keeps: (name: string) => keeps(name) || name === firstWrong?.name,
  };
  const run = await runReference(layers ? embeddingsOf(reference) : reference, fitted, runOptions, task);
  const sampling = judgeSampling({
    tokens: known.tokens,
    promptTokens,
    metadata: trace.metadata,
    tokenizer,
    logits: samplingLogits(evidence, fitted, run, walked),
    model: reference.spec,
  });

  const filesExplain = filesExplainer(files, fitted, walked);
  const tokensHold = !known.assumed || (recordings.has('embeddings') && firstWrong?.name !== 'embeddings');
  const [attention] = attentionsOf(reference.spec);
  const observations: Observations = {
    tokenVerdict,
    recordings,
    judgedStages,
    sampling,
    findings: evidence.findings,
    roundedWeights: roundedWeights(evidence),
    setAside: [
      ...(layers ? leftOutGaps(reference.spec, layers, firstWrong) : []),
      ...(trace.metadata.setAside ?? []),
      ...(given.setAside ?? []),
      ...known.setAside,
      ...fitted.setAside,
      ...run.setAside,
    ],
    assumed: walked.gaps,
    blindness: blindnessOf(evidence, walked),
    uncheckedTokens: tokenVerdict ? null : uncheckedTokens(evidence, known.tokens),
    recorder: recorderOf(trace, files !== null),
    tokens: compareTokens(tokenizer, prompt?.text ?? null, tokenVerdict?.expected ?? null, {
      tokens: known.tokens,
      promptTokens,
    }),
    steps: recordableSteps(reference.spec),
    totalErrors: run.totalErrors,
    firstPosition: trace.metadata.firstPosition,
    causes: [
      ...tokenCauses(tokenVerdict, fixable, tokensHold),
      ...(await tensorCauses(walked.walk, reference, fixable, filesExplain)),
      ...samplingCauses(sampling, reference, fixable),
    ],
    findingsApply: Object.keys(fixable?.patch ?? {}).length === 0,
    filesExplainIt: firstWrong ? await filesExplain(firstWrong) : null,
    quality: hasLoss ? await qualityOf(fitted, run, walked, task) : null,
    headroom: f16Headroom(run.peaks),
    shape: {
      layers: reference.spec.layerCount,
      heads: attention?.numHeads ?? null,
      kvHeads: attention?.numKvHeads ?? null,
      headDim: attention?.headDim ?? null,
    },
    warnings: [...(trace.metadata.notes ?? []), ...(known.note ? [known.note] : []), ...walked.warnings],
    skipped: [
      ...(tokenVerdict ? [] : [`Tokenization, since ${whyTokensUnchecked(evidence)}.`]),
      ...fitted.skipped,
      ...run.skipped,
      ...(evidence.isOurRun ? uncomputedLogits(trace) : []),
      ...(inside.length > 0 ? [`${listSome(inside)}, which Transformers' modules do not give.`] : []),
      ...unpassedWindows(reference, fitted),
    ],
    untestedCauses: untriedCauses(reference.spec),
  };

  const expected = new Map(judgedStages.flatMap(({ name, expected }) => (expected ? [[name, expected] as const] : [])));
  const dropped = new Map(judgedStages.flatMap(({ name, dropped }) => (dropped ? [[name, dropped] as const] : [])));
  const metadata = {
    runtime: moduleRunnerOf(reference.spec)?.runtime ?? CPU_RUNTIME,
    prompt: prompt?.text,
    promptTokens: sequence.promptTokens,
    precision: 'f32' as const,
  };
  const result = conclude(observations, walked.walk);
  if (layers) result.stages = markLeftOut(result.stages, trace, reference.spec, layers);
  return {
    result,
    candidate: {
      tokens: sequence.tokens,
      recordings: new Map([...(sequence.given ?? []), ...recordings]),
      metadata: { ...trace.metadata, promptTokens: sequence.promptTokens },
    },
    expected: { tokens: sequence.tokens, recordings: expected, metadata, dropped },
    reference: { tokens: sequence.tokens, recordings: run.recordings, metadata, dropped: run.dropped },
  };
}

function roundedWeights({ files, findings, reference, referenceIsFromTrace }: TraceEvidence): string | null {
  if (findings.some(({ pattern }) => pattern === 'quantized')) return 'their rounding';
  if (findings.some(({ pattern }) => pattern === 'calibrated')) return "three times their quantizer's rounding";
  const storage = files && commonestStorage(files.model);
  if (!storage || !canDecode(storage)) return null;
  const source = referenceIsFromTrace ? 'F32' : (commonestStorage(reference) ?? 'F32');
  if (storageNoise(storage) <= storageNoise(source)) return null;
  return `their ${storage} rounding (${relativeError(storageNoise(storage))})`;
}

/** All of a run's boundaries are kept, or none. */
function keepsAllThatFit({ spec }: Model, { sequence }: FittedTrace): () => boolean {
  const boundaries = spec.stages.filter(({ step }) => step && step !== 'logits' && isBoundary(step));
  const width = boundaries.reduce((sum, stage) => sum + stage.width, 0);
  const fits = sequence.tokens.length * width * VALUE_BYTES <= BUDGET.trace / 2;
  return () => fits;
}

function uncomputedLogits({ recordings }: Trace): string[] {
  const first = recordings.get('logits')?.rows[0];
  return first ? [`The logits of tokens before ${first}, which were not computed, to bound memory.`] : [];
}

/** Without its own logits, a correct run's choices are held to the reference's, within this many roundings. */
const ROUNDINGS_OF_A_RUN = 50;

function samplingLogits(
  { trace }: TraceEvidence,
  fitted: FittedTrace,
  run: ReferenceRun,
  walked: AssumedWalk,
): SamplingInput['logits'] {
  const own = trace.recordings.get('logits');
  const rounding = roundingErrorOf(walked.noise.precision);
  // A penalty is applied in the runtime's own precision, and a file may hold rounded logits: either can make a tie.
  if (own?.kind === 'dense') {
    return { rows: own, own: true, relativeSlack: walked.noise.roundedRecordings ? 4 * rounding : 1e-6 };
  }
  const reference = run.recordings.get('logits');
  const isCorrect = walked.walk.judgedStages.every(({ status }) => status === 'match');
  if (!reference || !isCorrect || walked.isQuantized || fitted.sequence.logitRows.length === 0) return null;
  return { rows: reference, own: false, relativeSlack: ROUNDINGS_OF_A_RUN * rounding };
}

async function qualityOf(
  { recordings }: FittedTrace,
  run: ReferenceRun,
  walked: AssumedWalk,
  task: Task,
): Promise<Observations['quality']> {
  const logits = recordings.get('logits') as DenseRecording;
  const hasWeights = isQuantized(commonestStorage(walked.model) ?? 'F32');
  const quality = await measureQuality(logits, run, hasWeights ? walked.model : null, task);
  return run.noisyLogits ? { ...quality, usual: judgeLoss(quality, run.noisyLogits, run) } : quality;
}

function blindnessOf(
  { referenceIsCopy, trace }: TraceEvidence,
  { noise, lacksWeights }: AssumedWalk,
): Observations['blindness'] {
  if (referenceIsCopy) return 'reference';
  if (noise.kvStorage) return 'cache';
  if (lacksWeights && trace.metadata.runtime?.startsWith('onnxruntime')) return 'export';
  return lacksWeights ? 'weights' : null;
}

function unpassedWindows({ spec }: Model, { sequence }: FittedTrace): string[] {
  const widest = Math.max(0, ...attentionsOf(spec).map(({ window }) => window ?? 0));
  const { length } = sequence.tokens;
  return widest >= length ? [`The sliding window of ${widest} tokens, which these ${length} do not pass.`] : [];
}
