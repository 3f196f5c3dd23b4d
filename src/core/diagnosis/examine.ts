import { canDecode, isQuantized, storageNoise } from '../formats/dtypes.ts';
import type { Finding } from '../integrity/finding.ts';
import type { Model, Tokenizer } from '../model/model.ts';
import { encodePrompt, type Prompt } from '../model/tokenizer/prompt.ts';
import { CPU_RUNTIME } from '../reference/cpu-engine.ts';
import { allStages } from '../reference/stages.ts';
import type { Task } from '../task.ts';
import type { DenseRecording, Precision, Trace } from '../trace/trace.ts';
import { fitTrace, requireSameShapes, tokensOf, type FittedTrace } from './against-model/fit-trace.ts';
import { f16Headroom, measureQuality } from './against-model/quality.ts';
import { runReference, type ReferenceRun } from './against-model/reference-run.ts';
import { walkWithAssumptions, type AssumedWalk } from './against-model/walk-trace.ts';
import { distanceBetween } from './ladder/distance.ts';
import { judgeStage } from './ladder/judge.ts';
import type { Rung } from './ladder/ladder.ts';
import { roundingOf } from './ladder/noise.ts';
import { Replay } from './ladder/replay.ts';
import { commonestStorage } from './ladder/runtime-noise.ts';
import type { Examination, Observations } from './observations.ts';
import { conclude } from './report/conclude.ts';
import type { Mendable } from './report/fix-patch.ts';
import { samplingCauses, tensorCauses, tokenCauses } from './report/name-causes.ts';
import { judgeSampling, type SamplingInput } from './sampling/judge-sampling.ts';
import type { CandidateFiles } from './search/hypothesis.ts';
import { compareTokens, judgeTokens } from './tokens/judge-tokens.ts';
import { withPromptLength } from './tokens/prompt-length.ts';

/** The files that the candidate ran, as compared with the reference's. */
export interface ComparedFiles extends CandidateFiles {
  /** The weights that were compared, and are sound copies. */
  sound: ReadonlySet<string>;
}

export interface Evidence {
  trace: Trace;
  reference: Model;
  /** Null where the reference has none that we can read. */
  tokenizer: Tokenizer | null;
  /** Null where the trace's text is not known. */
  prompt: Prompt | null;
  /** Overrides the trace's own. */
  precision?: Precision;
  files: ComparedFiles | null;
  findings: Finding[];
  mendable: Mendable | null;
  /** Whether the reference's weights are a rounded copy of those that the trace was made with. */
  referenceIsCopy?: boolean;
  /** Whether the reference is the candidate's own model, as checked against a trusted trace. */
  referenceIsFromTrace?: boolean;
}

/** The prompt that a trace says it ran. */
export function promptOf({ metadata: { prompt, messages } }: Trace): Prompt | null {
  return prompt === undefined ? null : { text: prompt, messages };
}

/** Walks the whole ladder for one trace against a reference model: tokens, every recorded stage, then sampling. */
export async function examineTrace(given: Evidence, task: Task = {}): Promise<Examination> {
  const { reference, tokenizer, prompt, files, mendable } = given;
  const tokenizerSize = tokenizer?.size ?? reference.spec.vocabSize;
  const promptIds = tokenizer && prompt && encodePrompt(tokenizer, prompt);
  const trace = withPromptLength(given.trace, promptIds, tokenizer);
  const evidence = { ...given, trace };
  const known = await tokensOf(trace, reference, tokenizer, promptIds);
  const fitted = fitTrace(trace, known.tokens, reference, tokenizerSize);
  if (files) requireSameShapes(trace, files.model, tokenizerSize);
  const { sequence, recordings } = fitted;

  const promptTokens = Math.min(trace.metadata.promptTokens ?? known.tokens.length, known.tokens.length);
  const judged = tokenizer && prompt && judgeTokens(tokenizer, prompt, known.tokens.slice(0, promptTokens));
  // IDs that were taken from the prompt agree with it by construction.
  const tokenVerdict = known.assumed && !judged?.divergence ? null : judged;

  const run = await runReference(reference, sequence, (name) => recordings.has(name), task);
  const walked = await walkWithAssumptions(evidence, fitted, run, task);
  const { rungs } = walked.walk;
  const firstWrong = rungs.find(({ status }) => status === 'diverged');
  const sampling = judgeSampling({
    tokens: known.tokens,
    promptTokens,
    metadata: trace.metadata,
    tokenizer,
    logits: samplingLogits(evidence, fitted, run, walked),
    model: reference.spec,
  });

  const tokensHold = !known.assumed || (recordings.has('embeddings') && firstWrong?.name !== 'embeddings');
  const { layers, numHeads, numKvHeads, headDim } = reference.spec;
  const observations: Observations = {
    tokenVerdict,
    recordings,
    rungs,
    sampling,
    findings: evidence.findings,
    roundedWeights: roundedWeights(evidence),
    doubt: walked.doubt ?? trace.metadata.setAside?.map(({ what, next }) => `${what} ${next.slice(0, -1)}`)[0] ?? null,
    tokens: compareTokens(tokenizer, prompt?.text ?? null, tokenVerdict?.expected ?? null, {
      tokens: known.tokens,
      promptTokens,
    }),
    steps: allStages(reference).flatMap(({ name, step, layer, width }) => (step ? [{ name, step, layer, width }] : [])),
    totalErrors: totalErrors(fitted, run),
    causes: [
      ...tokenCauses(tokenVerdict, mendable, tokensHold),
      ...(await tensorCauses(walked.walk, reference, mendable)),
      ...samplingCauses(sampling, reference, mendable),
    ],
    findingsApply: Object.keys(mendable?.patch ?? {}).length === 0,
    filesExplainIt: files && firstWrong ? await filesReproduce(files, firstWrong, fitted, walked) : null,
    quality: firstWrong ? null : await qualityOf(fitted, run, walked, task),
    headroom: f16Headroom(run.peaks),
    shape: { layers: layers.length, heads: numHeads, kvHeads: numKvHeads, headDim },
    warnings: [...(trace.metadata.notes ?? []), ...(known.note ? [known.note] : []), ...walked.warnings],
    skipped: [
      ...whyTokensSkipped(evidence, known.assumed && !tokenVerdict),
      ...fitted.skipped,
      ...unpassedWindows(reference, fitted),
    ],
    untestedCauses: [],
  };

  const expected = new Map(rungs.flatMap(({ name, expected }) => (expected ? [[name, expected] as const] : [])));
  const metadata = {
    runtime: CPU_RUNTIME,
    prompt: prompt?.text,
    promptTokens: sequence.promptTokens,
    precision: 'f32' as const,
  };
  return {
    result: conclude(observations, walked.walk),
    candidate: {
      tokens: sequence.tokens,
      recordings,
      metadata: { ...trace.metadata, promptTokens: sequence.promptTokens },
    },
    expected: { tokens: sequence.tokens, recordings: expected, metadata },
    reference: { tokens: sequence.tokens, recordings: run.recordings, metadata },
  };
}

function roundedWeights({ files, reference, referenceIsFromTrace }: Evidence): string | null {
  const storage = files && commonestStorage(files.model);
  if (!storage || !canDecode(storage)) return null;
  const source = referenceIsFromTrace ? 'F32' : (commonestStorage(reference) ?? 'F32');
  return storageNoise(storage) > storageNoise(source) ? storage : null;
}

function totalErrors({ recordings }: FittedTrace, run: ReferenceRun): Map<string, number> {
  const distances = [...recordings].map(([name, recording]) => {
    return [name, distanceBetween(recording, run.recordings.get(name) as DenseRecording)] as const;
  });
  return new Map(distances.filter((entry): entry is [string, number] => entry[1] !== null));
}

/** Without its own logits, a sound run's choices are held against the reference's, with this many roundings to spare. */
const ROUNDINGS_OF_A_RUN = 50;

function samplingLogits(
  { trace }: Evidence,
  fitted: FittedTrace,
  run: ReferenceRun,
  walked: AssumedWalk,
): SamplingInput['logits'] {
  const own = trace.recordings.get('logits');
  const rounding = roundingOf(walked.noise.precision);
  // A penalty is applied in the runtime's own precision, and a file may hold rounded logits: either can make a tie.
  if (own?.kind === 'dense') {
    return { rows: own, own: true, relativeSlack: walked.noise.roundedRecordings ? 4 * rounding : 1e-6 };
  }
  const reference = run.recordings.get('logits');
  const isSound = walked.walk.rungs.every(({ status }) => status === 'match');
  if (!reference || !isSound || walked.isQuantized || fitted.sequence.logitRows.length === 0) return null;
  return { rows: reference, own: false, relativeSlack: ROUNDINGS_OF_A_RUN * rounding };
}

async function filesReproduce(
  files: CandidateFiles,
  { name }: Rung,
  fitted: FittedTrace,
  { walk, noise }: AssumedWalk,
): Promise<boolean> {
  const replay = new Replay(fitted.sequence, {
    ...noise,
    storageOf: (weight) => ({ dtype: weight.stored.dtype, exact: true }),
  });
  for (const rung of walk.rungs) {
    const recording = fitted.recordings.get(rung.name);
    if (rung.name === name && recording) {
      const hasStage = allStages(files.model).some((stage) => stage.name === name);
      return hasStage && (await judgeStage(replay, files.model, name, recording, 'trial')).passes;
    }
    if (recording?.kind === 'dense' && rung.status === 'match') replay.anchor(rung.name, recording);
  }
  return false;
}

async function qualityOf(
  { recordings }: FittedTrace,
  run: ReferenceRun,
  walked: AssumedWalk,
  task: Task,
): Promise<Observations['quality']> {
  const logits = recordings.get('logits');
  if (!walked.isQuantized || logits?.kind !== 'dense') return null;
  const hasWeights = isQuantized(commonestStorage(walked.model) ?? 'F32');
  return measureQuality(logits, run, hasWeights ? walked.model : null, task);
}

function whyTokensSkipped({ tokenizer, prompt }: Evidence, assumed: boolean): string[] {
  if (!tokenizer) return ['Tokenization, since the reference has no tokenizer that can be read.'];
  if (!prompt) return ['Tokenization, since the trace does not hold its prompt. Give it with --prompt.'];
  return assumed ? ['Tokenization, since the trace holds no token IDs.'] : [];
}

function unpassedWindows({ spec }: Model, { sequence }: FittedTrace): string[] {
  const widest = Math.max(0, ...spec.layers.map(({ attention }) => attention.window ?? 0));
  const { length } = sequence.tokens;
  return widest >= length ? [`The sliding window of ${widest} tokens, which these ${length} do not pass.`] : [];
}
