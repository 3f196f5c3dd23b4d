// How a server is taken to round. It says little of that, so there are two levels: the likeliest, and the worst that is correct.
import { isQuantized } from '../../formats/dtypes.ts';
import { hasTiedHead } from '../../model/graph/head.ts';
import type { Model } from '../../model/model.ts';
import type { Gap, Precision, TraceMetadata } from '../../trace/trace.ts';
import { readWeightsLabel, tryWeightsLabel, type StatedWeights } from '../against-model/weights-label.ts';
import type { ComparedFiles } from '../evidence.ts';
import type { NoiseModel } from '../judging/noise.ts';
import {
  commonestStorage,
  intendedInputRounding,
  noiseModel,
  withAssumedWeights,
  withCandidateWeights,
} from '../judging/runtime-noise.ts';
import type { DiagnosisRequest } from '../result.ts';
import type { Passage } from './passage.ts';
import { SERVER_TRAITS, type ServerFacts } from './server.ts';

export type Stated = Pick<DiagnosisRequest, 'precision' | 'weights' | 'activations'>;

export interface Weighing {
  /** The reference, with the served file's weights where those are correct copies. */
  model: Model;
  /** Their type, where anything says. */
  label: string | null;
  /** `exact`: we run the server's very weights. `estimated`: only the size of their rounding is known. */
  knowledge: 'exact' | 'estimated' | 'unknown';
  /** The noise, for a server that gave these answers. */
  levels(passages: Passage[]): NoiseLevels;
  /** What would close the distance between the levels. */
  gap: Gap;
}

export interface NoiseLevels {
  /** An error within this is a match. */
  expected: NoiseModel;
  /** An error of no known cause is red only beyond this. */
  coarsest: NoiseModel;
}

/** That of three bits, whose tolerance also covers two. */
const UNKNOWN_WEIGHT_NOISE = 0.2;
/** A type's name is that of most matrices, and some may be coarser. */
const COARSER_THAN_NAMED = 1.5;
/** llama.cpp's quantizer gives the embedding table and the head no more than the first, unless told to keep them. */
const TABLE_BITS = { usual: 8.5, most: 16 };

export function weigh(reference: Model, files: ComparedFiles | null, facts: ServerFacts, stated: Stated): Weighing {
  const named = stated.weights ? readWeightsLabel(stated.weights) : weightsSaidBy(facts, reference, TABLE_BITS.usual);
  const said = files ? null : named;
  const replay = files
    ? withCandidateWeights(reference, files, files.correct)
    : withAssumedWeights(reference, said?.storage ?? null);
  const isRounded = said !== null && (said.storage === null || isQuantized(said.storage));
  const knowledge = files || (said && !isRounded) ? 'exact' : said ? 'estimated' : 'unknown';
  const { arithmetic } = SERVER_TRAITS[facts.kind];
  const worstSaid = stated.weights ? said : weightsSaidBy(facts, reference, TABLE_BITS.most);
  const isGgml = arithmetic === 'ggml';
  const precision = stated.precision ?? (arithmetic === 'checkpoint' ? precisionOf(replay.model, facts) : 'f32');
  const ofInputs = files && !stated.activations ? intendedInputRounding(files.model) : undefined;

  function levels(passages: Passage[]): NoiseLevels {
    const values = Float32Array.from(passages.flatMap(({ rows }) => rows.flatMap(({ logprobs }) => logprobs)));
    const recordings = new Map(
      values.length > 0 ? [['logits', { kind: 'dense' as const, rows: [0], width: values.length, values }]] : [],
    );
    const matmulRounding = stated.activations ?? (isGgml ? 'ggml' : 'none');
    const modelOf = (claimed: Precision, metadata: TraceMetadata): NoiseModel =>
      noiseModel({ tokens: null, recordings, metadata: { matmulRounding, ...metadata } }, claimed, replay);
    const kvPrecision = isGgml ? 'f16' : precision;
    // A stated F16 means a GPU's kernels, which also add up in it.
    const backend = isGgml && precision !== 'f32' ? 'GPU' : 'CPU';
    const expected = {
      ...modelOf(precision, { kvPrecision, backend }),
      matrixNoise: said?.storage ? 0 : (said?.noise ?? 0),
    };
    if (arithmetic === 'f32') return { expected, coarsest: expected };

    const mayBeBf16 = facts.kind !== 'llama-server' && facts.kind !== 'ollama' ? true : !files;
    const kvStorage = files ? 'Q8_0' : 'Q4_0';
    const coarsest = stated.precision
      ? expected
      : modelOf(mayBeBf16 ? 'bf16' : precision, { kvPrecision, ...(isGgml && { backend: 'GPU', kvStorage }) });
    const estimated = worstSaid ? COARSER_THAN_NAMED * worstSaid.noise : UNKNOWN_WEIGHT_NOISE;
    const matrixNoise = { exact: 0, estimated, unknown: UNKNOWN_WEIGHT_NOISE };
    if (ofInputs === 'narrower') return { expected, coarsest: { ...coarsest, matrixNoise: UNKNOWN_WEIGHT_NOISE } };
    const products = { ...coarsest.products, ...(ofInputs && { activations: ofInputs }) };
    return { expected, coarsest: { ...coarsest, products, matrixNoise: matrixNoise[knowledge] } };
  }

  const label = files ? (files.model.fileType ?? commonestStorage(files.model)) : (said?.label ?? null);
  const gap = ofInputs ? ACTIVATIONS_GAP : knowledge === 'exact' ? PRECISION_GAP : WEIGHTS_GAP;
  return { model: replay.model, label, knowledge, levels, gap };
}

const ACTIVATIONS_GAP: Gap = {
  what: "The error is of a size that quantized activations could give, and the model's config asks for those.",
  next: 'Say how the server rounds them with --activations, or serve the model without.',
};

const PRECISION_GAP: Gap = {
  what: 'The error is of a size that coarser arithmetic or a quantized KV cache could give.',
  next: 'Turn off any quantization of the cache, and say what the server computes in with --precision.',
};

const WEIGHTS_GAP: Gap = {
  what: 'The error is of a size that quantized weights could give.',
  next: 'Give the served file with --model, or its type with --weights.',
};

/** vLLM and SGLang narrow an F32 checkpoint. */
function precisionOf(model: Model, { kind }: ServerFacts): Precision {
  const storage = commonestStorage(model);
  if (storage === 'F16') return 'f16';
  return storage === 'F32' && kind === 'mlx-lm' ? 'f32' : 'bf16';
}

function weightsSaidBy({ weights, size }: ServerFacts, { spec }: Model, tableBits: number): StatedWeights | null {
  if (weights) return tryWeightsLabel(weights);
  if (!size) return null;
  if ((8 * size.bytes) / size.values > 15) return readWeightsLabel('F16');
  const tableValues = (hasTiedHead(spec) ? 1 : 2) * spec.vocabSize * spec.hiddenSize;
  const bits = (8 * size.bytes - tableBits * tableValues) / (size.values - tableValues);
  if (!(bits > 0) || size.values <= tableValues) return null;
  // Half a bit or so of each value goes to the scales.
  return readWeightsLabel(`int${Math.max(2, Math.min(8, Math.floor(bits - 0.4)))}`);
}
