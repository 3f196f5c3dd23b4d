// With no model nothing can be replayed, so a stage's own error cannot be told from what it inherits. The divergence
// is then the first stage whose distance from the reference is more than the stages before it can explain.
import { FaultlineError } from '../../errors.ts';
import { isQuantized, storageNoise } from '../../formats/dtypes.ts';
import type { Tokenizer } from '../../model/model.ts';
import type { Task } from '../../task.ts';
import type { DenseRecording, Precision, Recording, Trace } from '../../trace/trace.ts';
import { f16Headroom } from '../against-model/quality.ts';
import { allFinite, peakOf, rootMeanSquare } from '../arrays.ts';
import { rowDistance, sharedRows } from '../ladder/distance.ts';
import type { Judgement } from '../ladder/judge.ts';
import type { Rung } from '../ladder/ladder.ts';
import { coarser, roundingOf } from '../ladder/noise.ts';
import { describePattern } from '../ladder/pattern.ts';
import { keepTokens, rowOfToken } from '../ladder/rows.ts';
import { precisionOfValues, storageNamed } from '../ladder/runtime-noise.ts';
import type { Examination, Observations } from '../observations.ts';
import { conclude } from '../report/conclude.ts';
import { samplingCauses, tokenCauses } from '../report/name-causes.ts';
import { CAUSE_IDS, NON_FINITE_ERROR } from '../result.ts';
import { judgeSampling } from '../sampling/judge-sampling.ts';
import { compareTokens } from '../tokens/judge-tokens.ts';
import { judgeTokenIds } from './token-ids.ts';
import { stepsOf } from './trace-steps.ts';
import { weightlessCauses, WEIGHTLESS_CAUSES } from './weightless-causes.ts';

interface TracePair {
  candidate: Trace;
  reference: Trace;
  /** Only for spelling tokens. */
  tokenizer: Tokenizer | null;
  /** Overrides the candidate's own. */
  precision?: Precision;
  /** The candidate's storage type, where its trace does not give it. */
  storage?: string | null;
}

/** In roundings, the error that one layer of a sound run may gather. */
const ROUNDINGS_OF_A_LAYER = 12;
/** In multiples of one matrix's storage noise, the same. */
const MATRICES_OF_A_LAYER = 3;
/** How much one stage may amplify the largest error so far. Attention and cancellation can both do so. */
const GROWTH = 4;
/** How far one row may exceed the allowance of its tensor. */
const ROW_FACTOR = 3;
/** Assumed where a trace has no layers to count. */
const TYPICAL_DEPTH = 32;

export async function compareTraces(pair: TracePair, task: Task = {}): Promise<Examination> {
  const { candidate, reference, tokenizer } = pair;
  requireFinite(reference);
  const tokens = candidate.tokens ?? reference.tokens ?? [];
  const promptTokens = candidate.metadata.promptTokens ?? tokens.length;
  const tokenVerdict = judgeTokenIds(candidate, reference);
  const differing = tokens.findIndex((token, index) => reference.tokens && reference.tokens[index] !== token);
  const sharedLength = differing < 0 ? Infinity : differing;

  const stated = (trace: Trace): Precision => coarser(trace.metadata.precision ?? 'f32', precisionOfValues(trace));
  const precision = coarser(pair.precision ?? stated(candidate), stated(reference));
  const steps = stepsOf([reference, candidate]);
  const recordings = new Map<string, Recording>();
  const rungs: Rung[] = [];
  let [worstSoFar, lastLayer] = [0, 0];
  for (const { name, step, layer } of steps) {
    const shared = sharedPart(name, candidate, reference, sharedLength);
    if (!shared) continue;
    recordings.set(name, shared.actual);
    const depth =
      layer ?? (name === 'embeddings' ? 0 : (steps.findLast((other) => other.layer !== null)?.layer ?? TYPICAL_DEPTH));
    const gathered = layerNoise(pair, precision) * Math.sqrt(1 + depth - lastLayer);
    const judgement = judgeDistance(shared, Math.max(gathered, GROWTH * worstSoFar));
    const isAfterFault = rungs.some(({ status }) => status === 'diverged');
    const status = judgement.passes ? 'match' : 'diverged';
    const pattern = (): string[] =>
      describePattern(
        shared.actual,
        { ...judgement, expected: shared.wanted },
        { step, headDim: null, promptTokens, precision },
      );
    rungs.push({
      name,
      step,
      layer,
      judgement,
      expected: shared.wanted,
      cause: null,
      status: isAfterFault && !judgement.passes ? 'inherited' : status,
      pattern: isAfterFault || judgement.passes ? null : pattern(),
    });
    if (judgement.passes) worstSoFar = Math.max(worstSoFar, judgement.error);
    lastLayer = depth;
  }

  const first = rungs.find(({ status }) => status === 'diverged');
  const explained = first ? await weightlessCauses(first, { ...pair, precision, promptTokens, recordings }, task) : [];
  if (first && explained[0]?.confirmed) Object.assign(first, { cause: explained[0].id, pattern: null });
  const logits = candidate.recordings.get('logits');
  const sampling = judgeSampling({
    tokens,
    promptTokens,
    metadata: candidate.metadata,
    tokenizer,
    model: null,
    logits:
      logits?.kind === 'dense'
        ? { rows: logits, own: true, relativeSlack: 4 * roundingOf(precisionOfValues(candidate)) }
        : null,
  });

  const dense = [...reference.recordings].flatMap(([name, one]) =>
    one.kind === 'dense' ? [[name, peakOf(one.values)] as const] : [],
  );
  const observations: Observations = {
    tokenVerdict,
    steps,
    recordings,
    rungs,
    sampling,
    findings: [],
    findingsApply: false,
    filesExplainIt: null,
    doubt: null,
    quality: null,
    shape: null,
    tokens: compareTokens(tokenizer, reference.metadata.prompt ?? null, tokenVerdict?.expected ?? null, {
      tokens,
      promptTokens,
    }),
    totalErrors: new Map(rungs.map(({ name, judgement }) => [name, judgement?.error ?? 0])),
    causes: [...tokenCauses(tokenVerdict, null, true), ...explained, ...samplingCauses(sampling, null, null)],
    headroom: f16Headroom(new Map(dense)),
    warnings: [
      ...(candidate.metadata.notes ?? []),
      'Two traces were compared with no replay, so each error includes what it inherits, and allowances are wider.',
    ],
    skipped: [
      ...(tokenVerdict ? [] : ['Tokenization, since a trace holds no token IDs.']),
      ...(sharedLength < tokens.length ? [`Rows from ${sharedLength} on, where the two ran different tokens.`] : []),
      ...(first ? ['Every cause that needs weights. Name a model with --reference or --model to try them.'] : []),
    ],
    untestedCauses: first || tokenVerdict?.divergence ? CAUSE_IDS.filter((id) => !WEIGHTLESS_CAUSES.includes(id)) : [],
  };
  return { result: conclude(observations, { unsearched: [] }), candidate, expected: reference, reference };
}

function requireFinite({ recordings }: Trace): void {
  for (const [name, recording] of recordings) {
    const values =
      recording.kind === 'dense' ? recording.values : Float32Array.from(recording.samples, ({ value }) => value);
    if (allFinite(name === 'logits' ? values.filter((value) => value !== -Infinity) : values)) continue;
    const message = `The reference's ${name} holds NaN or infinity, so it cannot be trusted. Capture it again in F32.`;
    throw new FaultlineError('damaged-reference', message, { tensor: name });
  }
}

function layerNoise({ candidate, reference, storage }: TracePair, precision: Precision): number {
  const ofWeights = (trace: Trace, fallback: string | null = null): number => {
    const dtype =
      storageNamed(trace.metadata.weights ?? '') ?? fallback ?? (trace.metadata.matmulRounding ? 'F16' : 'F32');
    return isQuantized(dtype) || dtype === 'F16' ? MATRICES_OF_A_LAYER * storageNoise(dtype) : 0;
  };
  const cache = coarser(candidate.metadata.kvPrecision ?? precision, reference.metadata.kvPrecision ?? precision);
  return Math.hypot(
    ROUNDINGS_OF_A_LAYER * roundingOf(coarser(cache, precision)),
    ofWeights(candidate, storage),
    ofWeights(reference),
  );
}

interface SharedPart {
  actual: Recording;
  wanted: DenseRecording;
  /** How far printing may have moved a value. */
  resolution: number;
}

/** What both traces hold of one step. Where the reference is sampled, the candidate is cut down to its samples. */
function sharedPart(name: string, candidate: Trace, reference: Trace, sharedLength: number): SharedPart | null {
  const [own, other] = [candidate.recordings.get(name), reference.recordings.get(name)];
  if (!own || !other) return null;
  if (own.width !== other.width && name !== 'logits') {
    const message =
      `${name} is ${own.width} wide in the candidate and ${other.width} in the reference. Check that both are ` +
      `traces of the same model.`;
    throw new FaultlineError('different-model', message, { tensor: name });
  }
  const actual = keepTokens(own, (token) => token < sharedLength && other.rows.includes(token));
  const resolution = [own, other].reduce((sum, one) => sum + (one.kind === 'sampled' ? one.resolution : 0), 0);
  if (!actual || other.kind === 'dense')
    return actual && other.kind === 'dense' ? { actual, wanted: other, resolution } : null;

  const wanted: DenseRecording = {
    kind: 'dense',
    width: other.width,
    rows: other.rows,
    values: new Float32Array(other.rows.length * other.width),
  };
  const samples = other.samples.flatMap(({ token, dim, value }) => {
    (rowOfToken(wanted, token) as Float32Array)[dim] = value;
    const same =
      actual.kind === 'dense'
        ? rowOfToken(actual, token)?.[dim]
        : actual.samples.find((one) => one.token === token && one.dim === dim)?.value;
    return same === undefined ? [] : [{ token, dim, value: same }];
  });
  return samples.length > 0
    ? { actual: { kind: 'sampled', width: own.width, rows: actual.rows, samples, resolution }, wanted, resolution }
    : null;
}

function judgeDistance({ actual, wanted, resolution }: SharedPart, limit: number): Judgement {
  const rows = sharedRows(actual, wanted).map((row) => {
    // A handful of values give a far rougher measure than a row does.
    const allowance = limit * (1 + 4 / Math.sqrt(row.wanted.length)) + resolution / rootMeanSquare(row.wanted);
    return { token: row.token, error: rowDistance(row), allowance: Number.isFinite(allowance) ? allowance : limit };
  });
  const whole = {
    error: Math.min(rootMeanSquare(rows.map(({ error }) => error)) || 0, NON_FINITE_ERROR),
    allowance: rootMeanSquare(rows.map(({ allowance }) => allowance)) || 0,
  };
  const outliers = rows.filter(({ error, allowance }) => error > ROW_FACTOR * allowance);
  const passes = whole.error <= whole.allowance && outliers.length === 0;
  const wrongTokens = passes ? [] : rows.filter(({ error, allowance }) => error > allowance).map(({ token }) => token);
  const byRow = whole.error <= whole.allowance && outliers[0];
  const shown = byRow ? { error: byRow.error, allowance: ROW_FACTOR * byRow.allowance } : whole;
  return { ...shown, passes, misfit: whole.error / whole.allowance, token: wrongTokens[0] ?? null, wrongTokens };
}
