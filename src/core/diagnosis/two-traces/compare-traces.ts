// With no model nothing can be replayed, so a stage's own error cannot be told from what it inherits. The divergence
// is then the first stage whose distance from the reference is more than the stages before it can explain.
import { peakOf, rootMeanSquare } from '../../compute/arrays.ts';
import type { Tokenizer } from '../../model/model.ts';
import type { Task } from '../../task.ts';
import { chunksOf } from '../../trace/rows.ts';
import type { MatmulRounding, Precision, Recording, Trace } from '../../trace/trace.ts';
import { f16Headroom } from '../against-model/quality.ts';
import { tryWeightsLabel } from '../against-model/weights-label.ts';
import { CAUSE_IDS } from '../cause-ids.ts';
import { rowDistance, sharedRows } from '../judging/distance.ts';
import { faultBound, quietStatus } from '../judging/fault-bound.ts';
import type { StageJudgement } from '../judging/judge.ts';
import { coarser, roundingErrorOf } from '../judging/noise.ts';
import { MASKED_LOGIT } from '../judging/non-finite.ts';
import { describePattern } from '../judging/pattern.ts';
import { precisionOfValues } from '../judging/runtime-noise.ts';
import type { JudgedStage } from '../judging/walk.ts';
import type { Examination, Observations } from '../observations.ts';
import { conclude } from '../report/conclude.ts';
import { unstatedQuantizationGap } from '../report/gaps.ts';
import { samplingCauses, tokenCauses } from '../report/name-causes.ts';
import { recorderOf } from '../report/recorder.ts';
import { NON_FINITE_ERROR } from '../result.ts';
import { judgeSampling } from '../sampling/judge-sampling.ts';
import { compareTokens } from '../tokens/judge-tokens.ts';
import { withPromptLength } from '../tokens/prompt-length.ts';
import { sharedPart, type SharedPart } from './shared-part.ts';
import { judgeTokenIds } from './token-ids.ts';
import { stepsInTraces } from './trace-steps.ts';
import { quantizationIn } from './unstated-quantization.ts';
import { weightlessCauses, WEIGHTLESS_CAUSES } from './weightless-causes.ts';

interface TracePair extends Pick<Observations, 'findings' | 'findingsApply' | 'setAside'> {
  candidate: Trace;
  reference: Trace;
  /** Only for spelling tokens. */
  tokenizer: Tokenizer | null;
  /** The candidate's storage type, where its trace does not give it. */
  storage?: string | null;
}

/** In roundings, the error that one layer of a correct run may gather. */
const ROUNDINGS_OF_A_LAYER = 12;
/** In multiples of one matrix's storage noise, the same. */
const MATRICES_OF_A_LAYER = 3;
/** The typical error that a product has from its input's rounding. */
const ACTIVATION_NOISE: Record<MatmulRounding, number> = {
  none: 0,
  ggml: 2.1e-4,
  int8: 0.02,
  'int8-tensor': 0.05,
  fp8: 0.027,
};
/** The same from adding up a few thousand terms in F16, as llama.cpp's GPU back ends may. */
const F16_SUM_NOISE = 0.005;
/** How much one stage may amplify the largest error so far. Attention and cancellation can both do so. */
const GROWTH = 4;
/** How far one row may exceed the allowance of its tensor. */
const ROW_FACTOR = 3;
/** Assumed where a trace has no layers to count. */
const TYPICAL_DEPTH = 32;

export async function compareTraces(given: TracePair, task: Task = {}): Promise<Examination> {
  const { tokenizer } = given;
  const candidate = withPromptLength(given.candidate, statedPromptIds(given.reference), tokenizer);
  const reference = withPromptLength(given.reference, statedPromptIds(given.candidate), tokenizer);
  const pair = { ...given, candidate, reference };
  const tokens = candidate.tokens ?? reference.tokens ?? [];
  const promptTokens = candidate.metadata.promptTokens ?? tokens.length;
  const tokenVerdict = judgeTokenIds(candidate, reference);
  const differing = tokens.findIndex((token, index) => reference.tokens && reference.tokens[index] !== token);
  const sharedLength = differing < 0 ? Infinity : differing;

  const stated = (trace: Trace): Precision => coarser(trace.metadata.precision ?? 'f32', precisionOfValues(trace));
  const precision = coarser(stated(candidate), stated(reference));
  const steps = stepsInTraces([reference, candidate]);
  const extent = { steps, sharedLength, precision, promptTokens };
  const plain = judgeSteps(pair, extent, layerNoise(pair, precision));
  const unstated = candidate.metadata.weights || pair.storage ? null : quantizationIn(plain);
  const { recordings, judgedStages } = unstated ? judgeSteps(pair, extent, MATRICES_OF_A_LAYER * unstated) : plain;

  const first = judgedStages.find(({ status }) => status === 'diverged');
  const known = { ...pair, precision, promptTokens, recordings, judgedStages };
  const explained = first ? await weightlessCauses(first, known, task) : [];
  if (first && explained[0]?.confirmed) Object.assign(first, { cause: explained[0].id, pattern: null });
  const recorder = recorderOf(candidate, Boolean(pair.storage));
  const logits = candidate.recordings.get('logits');
  const sampling = judgeSampling({
    tokens,
    promptTokens,
    metadata: candidate.metadata,
    tokenizer,
    model: null,
    logits:
      logits?.kind === 'dense'
        ? { rows: logits, own: true, relativeSlack: 4 * roundingErrorOf(precisionOfValues(candidate)) }
        : null,
  });

  const observations: Observations = {
    tokenVerdict,
    steps,
    recordings,
    judgedStages,
    sampling,
    findings: pair.findings,
    findingsApply: pair.findingsApply,
    filesExplainIt: null,
    roundedWeights: null,
    setAside: [...pair.setAside, ...[candidate, reference].flatMap(({ metadata }) => metadata.setAside ?? [])],
    assumed: unstated
      ? [
          unstatedQuantizationGap({
            typical: unstated,
            knowsWeights: false,
            roundsActivations: false,
            loadsFile: false,
          }),
        ]
      : [],
    blindness: 'reference',
    uncheckedTokens: tokenVerdict ? null : 'Tokenization was not checked, since a trace holds no token IDs.',
    recorder,
    quality: null,
    shape: null,
    tokens: compareTokens(tokenizer, reference.metadata.prompt ?? null, tokenVerdict?.expected ?? null, {
      tokens,
      promptTokens,
    }),
    totalErrors: new Map(judgedStages.map(({ name, judgement }) => [name, judgement?.error ?? 0])),
    causes: [...tokenCauses(tokenVerdict, null, true), ...explained, ...samplingCauses(sampling, null, null)],
    headroom: f16Headroom(peaksOf(reference)),
    warnings: [
      ...(candidate.metadata.notes ?? []),
      'Two traces were compared with no replay, so each error includes what it inherits, and tolerances are wider.',
    ],
    skipped: [
      ...(tokenVerdict ? [] : ['Tokenization, since a trace holds no token IDs.']),
      ...(sharedLength < tokens.length ? [`Rows from ${sharedLength} on, where the two ran different tokens.`] : []),
      ...(first ? ['Every cause that needs weights. Give the source model as --reference to try them.'] : []),
    ],
    untestedCauses: first || tokenVerdict?.divergence ? CAUSE_IDS.filter((id) => !WEIGHTLESS_CAUSES.includes(id)) : [],
  };
  return { result: conclude(observations, { unsearched: [] }), candidate, expected: reference, reference };
}

function statedPromptIds({ tokens, metadata: { promptTokens } }: Trace): number[] | null {
  return tokens && promptTokens !== undefined ? tokens.slice(0, promptTokens) : null;
}

function peaksOf({ recordings }: Trace): Map<string, number> {
  const peaks = new Map<string, number>();
  for (const [name, recording] of recordings) {
    if (recording.kind !== 'dense') continue;
    const unmasked = (values: Float32Array): Float32Array =>
      name === 'logits' ? values.map((logit) => (logit < MASKED_LOGIT ? 0 : logit)) : values;
    peaks.set(name, Math.max(...chunksOf(recording).map(unmasked).map(peakOf)));
  }
  return peaks;
}

interface Extent {
  steps: Observations['steps'];
  /** How many tokens the two have in common at their start. */
  sharedLength: number;
  precision: Precision;
  promptTokens: number;
}

/** Each step that both hold, in order. `recordings` are the candidate's, cut down to what the reference has too. */
function judgeSteps(
  pair: TracePair,
  { steps, sharedLength, precision, promptTokens }: Extent,
  noiseOfALayer: number,
): Pick<Observations, 'recordings' | 'judgedStages'> {
  const lastLayer = steps.findLast(({ layer }) => layer !== null)?.layer ?? TYPICAL_DEPTH;
  const recordings = new Map<string, Recording>();
  const judgedStages: JudgedStage[] = [];
  let worstSoFar = 0;
  let previousDepth = 0;
  let hasDiverged = false;
  for (const { name, step, layer } of steps) {
    const [own, other] = [pair.candidate.recordings.get(name), pair.reference.recordings.get(name)];
    const shared = own && other && sharedPart(name, own, other, sharedLength);
    if (!shared) continue;
    const depth = layer ?? (name === 'embeddings' ? 0 : lastLayer);
    const gathered = noiseOfALayer * Math.sqrt(1 + depth - previousDepth);
    const judgement = judgeDistance(shared, Math.max(gathered, GROWTH * worstSoFar));
    const expected = shared.wanted;
    const judged: JudgedStage = {
      name,
      step,
      layer,
      status: quietStatus(judgement),
      judgement,
      expected,
      cause: null,
      pattern: null,
    };
    if (judgement.passes) {
      worstSoFar = Math.max(worstSoFar, judgement.error);
    } else if (hasDiverged) {
      judged.status = 'inherited';
    } else {
      hasDiverged = true;
      judged.status = 'diverged';
      const context = { step, headDim: null, promptTokens, precision };
      judged.pattern = describePattern(shared.actual, { ...judgement, expected }, context);
    }
    recordings.set(name, shared.actual);
    judgedStages.push(judged);
    previousDepth = depth;
  }
  return { recordings, judgedStages };
}

function layerNoise({ candidate, reference, storage }: TracePair, precision: Precision): number {
  const ofWeights = (trace: Trace, fallback: string | null = null): number => {
    const { weights = fallback ?? 'F32', matmulRounding = 'none', backend } = trace.metadata;
    const stored = tryWeightsLabel(weights)?.noise ?? 0;
    return MATRICES_OF_A_LAYER * Math.hypot(stored, ACTIVATION_NOISE[matmulRounding], backend ? F16_SUM_NOISE : 0);
  };
  const cache = coarser(candidate.metadata.kvPrecision ?? precision, reference.metadata.kvPrecision ?? precision);
  return Math.hypot(
    ROUNDINGS_OF_A_LAYER * roundingErrorOf(coarser(cache, precision)),
    ofWeights(candidate, storage),
    ofWeights(reference),
  );
}

function judgeDistance({ actual, wanted, resolution }: SharedPart, limit: number): StageJudgement {
  const rows = sharedRows(actual, wanted).map((row) => {
    // A handful of values give a far rougher measure than a row does.
    const allowance = limit * (1 + 4 / Math.sqrt(row.wanted.length)) + resolution / rootMeanSquare(row.wanted);
    return { token: row.token, error: rowDistance(row), allowance: Number.isFinite(allowance) ? allowance : limit };
  });
  const hasNanSum = actual.kind === 'sampled' && Number.isNaN(actual.summary?.sum);
  const error = hasNanSum ? Infinity : rootMeanSquare(rows.map((row) => row.error));
  const whole = {
    error: Math.min(error || 0, NON_FINITE_ERROR),
    allowance: rootMeanSquare(rows.map(({ allowance }) => allowance)) || limit,
  };
  const outliers = rows.filter(({ error, allowance }) => error > ROW_FACTOR * allowance);
  const passes = whole.error <= whole.allowance && outliers.length === 0;
  const wrongTokens = passes ? [] : rows.filter(({ error, allowance }) => error > allowance).map(({ token }) => token);
  const byRow = whole.error <= whole.allowance && outliers[0];
  const shown = byRow ? { error: byRow.error, allowance: ROW_FACTOR * byRow.allowance } : whole;
  const bound = faultBound(actual, wanted, whole.allowance);
  return { ...shown, passes, bound, misfit: whole.error / whole.allowance, token: wrongTokens[0] ?? null, wrongTokens };
}
