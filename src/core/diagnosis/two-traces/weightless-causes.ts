// RoPE has no weights, and the reference trace shows its settings; the reference's embeddings are the very rows that
// were looked up. That is enough of a model for the usual search to run on those stages.
import { allFinite, integers, peakOf } from '../../compute/arrays.ts';
import { F16_MAX } from '../../compute/floats.ts';
import { memorySource } from '../../formats/byte-source.ts';
import { turn } from '../../model/blocks/attention.ts';
import { GraphBuilder } from '../../model/graph/builder.ts';
import { NATURAL_POSITIONS, type RopeSpec } from '../../model/graph/settings.ts';
import { COMMON_STEPS } from '../../model/graph/steps.ts';
import type { Model } from '../../model/model.ts';
import { FULL_PRECISION } from '../../model/spec.ts';
import { withValues } from '../../model/weights/derived-weight.ts';
import { referenceOf } from '../../reference/reference.ts';
import type { Task } from '../../task.ts';
import { boundaryOf, stepName } from '../../trace/boundaries.ts';
import { chunksOf, keepTokens, rowOf } from '../../trace/rows.ts';
import type { DenseRecording, Precision, Recording, Trace } from '../../trace/trace.ts';
import { formatSetting } from '../../wording.ts';
import type { CauseId } from '../cause-ids.ts';
import { embeddingScale } from '../causes/embedding-scale.ts';
import { f16Overflow } from '../causes/f16-overflow.ts';
import { positionOffset } from '../causes/position-offset.ts';
import { measureFrequencies, turnsBetween } from '../causes/rope-angles.ts';
import { ropePairing } from '../causes/rope-pairing.ts';
import { ropePartial } from '../causes/rope-partial.ts';
import { ropeScaling } from '../causes/rope-scaling.ts';
import { ropeTheta } from '../causes/rope-theta.ts';
import { sharedRows } from '../judging/distance.ts';
import { judgeStage } from '../judging/judge.ts';
import type { NoiseModel } from '../judging/noise.ts';
import { PLAIN_PRODUCTS } from '../judging/product-rounding.ts';
import { Replay } from '../judging/replay.ts';
import type { JudgedStage } from '../judging/walk.ts';
import { tensorCauses } from '../report/name-causes.ts';
import type { Cause } from '../result.ts';
import type { Scope } from '../search/scope.ts';
import { searchCauses } from '../search/search.ts';
import { Trial } from '../search/trial.ts';

const CAUSES = [embeddingScale, ropePairing, ropeTheta, ropeScaling, ropePartial, positionOffset];

export const WEIGHTLESS_CAUSES: readonly CauseId[] = [
  ...CAUSES.map(({ id }) => id),
  'f16-overflow',
  'bos-missing',
  'bos-doubled',
  'repetition-penalty',
  'sampler',
];

interface JudgedPair {
  candidate: Trace;
  reference: Trace;
  precision: Precision;
  promptTokens: number;
  /** The candidate's, cut down to what the reference has too. */
  recordings: ReadonlyMap<string, Recording>;
  judgedStages: JudgedStage[];
}

export async function weightlessCauses(judged: JudgedStage, pair: JudgedPair, task: Task): Promise<Cause[]> {
  const recording = pair.recordings.get(judged.name) as Recording;
  const overflow = overflowCause(judged, recording);
  if (overflow) return [overflow];

  const length = (recording.rows.at(-1) ?? 0) + 1;
  const whole = (trace: Trace, name: string): DenseRecording | null => {
    const recorded = trace.recordings.get(name);
    const kept = recorded && keepTokens(recorded, (token) => token < length);
    return kept?.kind === 'dense' && kept.rows.length === length ? kept : null;
  };
  const newReplay = (): Replay =>
    new Replay({ tokens: integers(0, length - 1), promptTokens: pair.promptTokens, logitRows: [] }, plainNoise(pair));

  const wanted = whole(pair.reference, judged.name);
  if (!wanted) return [];
  if (judged.step === 'embeddings') return search(judged, pair, outline(wanted, 0, null, 2), newReplay(), task);
  if (!judged.step.endsWith('_post_rope')) return [];

  const inputName = judged.name.replace('_post_', '_pre_');
  const [ownInput, referenceInput] = [whole(pair.candidate, inputName), whole(pair.reference, inputName)];
  if (!ownInput || !referenceInput) return [];
  const replayFrom = (input: DenseRecording): Replay => {
    const replay = newReplay();
    replay.anchor(inputName, input);
    return replay;
  };
  for (const { rope, headDim } of possibleRopes(referenceInput, wanted)) {
    const model = outline(wanted, (judged.layer ?? 0) + 1, rope, headDim);
    const fits = await judgeStage(replayFrom(referenceInput), referenceOf(model), judged.name, wanted, 'walk');
    if (fits.passes) return search(judged, pair, model, replayFrom(ownInput), task);
  }
  return [];
}

/** Rounding alone: no weight is multiplied by. */
function plainNoise({ precision }: JudgedPair): NoiseModel {
  const storageOf: NoiseModel['storageOf'] = () => ({ dtype: 'F32', exact: true });
  const exact = { kvStorage: null, roundedRecordings: false, products: PLAIN_PRODUCTS, matrixNoise: 0 };
  return { ...exact, normOffset: () => 0, precision, kvPrecision: precision, storageOf };
}

async function search(
  judged: JudgedStage,
  { recordings, judgedStages }: JudgedPair,
  model: Model,
  replay: Replay,
  task: Task,
): Promise<Cause[]> {
  const reference = referenceOf(model);
  const verdict = await judgeStage(replay, reference, judged.name, recordings.get(judged.name) as Recording, 'walk');
  if (verdict.passes) return [];
  const bench = { replay, reference, recordings, files: null, tokenizerSize: 0, causes: CAUSES, task };
  const trial = new Trial(bench, judged.name, { model: reference, verdict, confirmed: [], settled: [] });
  const { proven, rivals } = await searchCauses(trial, [replay.span(reference, judged.name)], Infinity);
  const only = turnedAlone(judged, judgedStages);
  const faults = proven.map((fault) => ({
    ...fault,
    only,
    judged,
    rivals: rivals.map((rival) => ({ ...rival, only })),
  }));
  const causes = await tensorCauses({ faults, nearMisses: [] }, model, null);
  const caveat =
    judged.layer === null ? "The factor is relative to the reference's embeddings." : 'Later layers were not tried.';
  return causes.map((cause) => ({ ...cause, explanation: `${cause.explanation} ${caveat}` }));
}

/** Where the other of the queries and keys raises no alarm, a mistake in RoPE is not made for it. */
function turnedAlone({ step, layer }: JudgedStage, judgedStages: JudgedStage[]): Scope['only'] {
  if (!step.endsWith('_post_rope')) return undefined;
  const other = judgedStages.find(
    (judged) => judged.layer === layer && judged.step !== step && judged.step.endsWith('_post_rope'),
  );
  if (!other?.judgement?.passes) return undefined;
  return step === 'k_post_rope' ? 'keyRope' : 'queryRope';
}

/** The settings that could have turned `before` into `after`: for each head size and pairing, plain and then scaled. */
function* possibleRopes(before: DenseRecording, after: DenseRecording): Generator<{ rope: RopeSpec; headDim: number }> {
  const headDims = integers(4, 512, 2).filter((size) => before.width % size === 0);
  for (const isScaled of [false, true]) {
    for (const headDim of headDims) {
      for (const pairing of ['half', 'adjacent'] as const) {
        const frequencies = measureFrequencies(
          turnsBetween(before.values, after, { pairing, rotaryDim: headDim }, headDim),
        );
        const measured = (frequencies[1] / frequencies[0]) ** (-headDim / 2);
        if (!(measured > 1 && measured < 1e12)) continue;
        // Divisors make up for any base, so one rounding of it will do.
        for (const digits of isScaled ? [2] : [1, 2, 3, 7]) {
          const theta = Number(measured.toPrecision(digits));
          const divisors = frequencies.map(
            (frequency, pair) => theta ** ((-2 * pair) / headDim) / Math.max(frequency, 1e-30),
          );
          const scaling = isScaled ? { type: 'divisors' as const, divisors } : { type: 'none' as const };
          yield { headDim, rope: { theta, pairing, rotaryDim: headDim, scaling, positions: NATURAL_POSITIONS } };
        }
      }
    }
  }
}

/** A model of only an embedding table, which `rows` are, and of RoPE in each layer, whose input must be given. */
function outline(rows: DenseRecording, layerCount: number, rope: RopeSpec | null, headDim: number): Model {
  const { width } = rows;
  const stored = { name: 'trace', dtype: 'F32', shape: [], spans: [], bytes: memorySource('trace', new Uint8Array()) };
  const graph = new GraphBuilder();
  const table = { role: 'embed_tokens', width, weights: ['embed_tokens.weight'] };
  graph.add(COMMON_STEPS.embeddings, { operation: 'embed', settings: { scale: 1, positions: null } }, [], table);
  for (let layer = 0; layer < layerCount; layer++) {
    const inLayer = new GraphBuilder(layer, graph);
    for (const [part, role] of [
      ['q', 'queryRope'],
      ['k', 'keyRope'],
    ] as const) {
      const unturned = { name: stepName(`${part}_pre_rope`, layer), width, headDim };
      turn(inLayer, COMMON_STEPS[`${part}_post_rope`], role, unturned, rope);
    }
  }
  const sizes = { vocabSize: rows.rows.length, hiddenSize: width, layerCount, maxPositions: 4096 };
  const identity = { name: 'embed_tokens.weight', rows: rows.rows.length, columns: width, stored };
  return {
    name: 'the reference trace',
    format: 'safetensors',
    layout: { weights: graph.layout, checkpoint: {} },
    spec: {
      family: 'unknown',
      ...sizes,
      eosTokenIds: [],
      precision: FULL_PRECISION,
      stages: [...graph.stages.values()],
    },
    weights: new Map([[identity.name, withValues(identity, async (row) => rowOf(rows, row))]]),
    tokenizer: () => Promise.reject(new Error('A trace has no tokenizer.')),
  };
}

/** The candidate is not finite exactly where the reference passes the end of F16. */
function overflowCause({ name, step, layer, expected, judgement }: JudgedStage, recording: Recording): Cause | null {
  const peak = expected ? Math.max(...chunksOf(expected).map(peakOf)) : 0;
  if (!expected || !judgement || peak <= F16_MAX) return null;
  const rows = sharedRows(recording, expected);
  const agrees = rows.every(({ actual, wanted }) =>
    wanted.every((value, dim) => {
      const isNearTheEnd = Math.abs(Math.abs(value) / F16_MAX - 1) < 0.05;
      const fits = Math.abs(value) < F16_MAX;
      return isNearTheEnd || Number.isFinite(actual[dim]) === fits;
    }),
  );
  if (!agrees || rows.every(({ actual }) => allFinite(actual))) return null;
  const { id, inRuntime: livesIn, fix } = f16Overflow;
  const reach = `In the reference ${name} reaches ${formatSetting(Math.round(peak))}`;
  return {
    id,
    livesIn,
    fix,
    confirmed: true,
    fixPatch: null,
    indistinguishableFrom: [],
    layer,
    phase: 'both',
    explanation: `${reach}; the candidate is infinite exactly where that passes ${formatSetting(F16_MAX)}.`,
    patch: { model: { precision: { activations: 'f16' } } },
    boundary: boundaryOf(step),
    layers: layer === null ? [] : [layer],
    proof: { before: judgement.error, after: 0, allowance: judgement.allowance },
  };
}
