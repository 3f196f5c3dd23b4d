// What is known of how a trace's runtime rounds, and which weights its stages are replayed with.
import type { InputRounding } from '../../formats/packed/packing.ts';
import { roundToBf16, roundToF16 } from '../../compute/floats.ts';
import { canDecode, isQuantized, storageNoise } from '../../formats/dtypes.ts';
import { hasTiedHead, withHead } from '../../model/graph/head.ts';
import { settingsOf } from '../../model/graph/read-settings.ts';
import type { Model } from '../../model/model.ts';
import { stagesOf } from '../../model/spec.ts';
import type { Weight } from '../../model/weight.ts';
import { readRows } from '../../trace/lazy-recording.ts';
import type { DenseRecording, Precision, Trace } from '../../trace/trace.ts';
import type { CandidateFiles } from '../search/hypothesis.ts';
import { coarser, type NoiseModel } from './noise.ts';
import { productRoundingOf } from './product-rounding.ts';

/** If this many values of a tensor all fit a narrower type, it was held in that type. */
const TELLING_VALUES = 256;

/** The narrowest type that holds the values of most computed tensors. Embeddings are copies of stored weights. */
export function precisionOfValues({ recordings }: Trace): Precision {
  const starts = [...recordings].flatMap(([name, recording]) =>
    name !== 'embeddings' && recording.kind === 'dense' ? [startOf(recording)] : [],
  );
  // NaN and infinity fit every type.
  const samples = starts.filter((values) => values.some(Number.isFinite));
  const mostFit = (round: (value: number) => number): boolean =>
    samples.filter((values) => values.every((value) => Object.is(round(value), value))).length > 0.75 * samples.length;
  if (mostFit(roundToBf16)) return 'bf16';
  return mostFit(roundToF16) ? 'f16' : 'f32';
}

function startOf(recording: DenseRecording): Float32Array {
  const rowCount = Math.min(recording.rows.length, Math.ceil(TELLING_VALUES / recording.width));
  return readRows(recording, 0, rowCount).slice(0, TELLING_VALUES);
}

/** The storage type meant by a file type's name: Q4_K for "Q4_K_M" or "q4k". Null where we know of none. */
export function storageNamed(label: string): string | null {
  const upper = label
    .trim()
    .toUpperCase()
    .replace(/^MOSTLY_/, '');
  const spellings = [
    label,
    upper,
    upper.replace(/^Q(\d)_?K(_[SML]|_XL)?$/, 'Q$1_K'),
    upper.replace(/^FP/, 'F').replace('FLOAT', 'F'),
  ];
  return spellings.find(canDecode) ?? null;
}

/** The reference with the scales that the files' quantizer has folded in: its output is the same, and its steps are theirs. */
export function inScalesOf(files: CandidateFiles | null, reference: Model): Model {
  return files?.rescaled?.size
    ? { ...reference, weights: new Map([...reference.weights, ...files.rescaled]) }
    : reference;
}

export interface ReplayWeights {
  /** The reference's settings, with each of the candidate's weights that is a correct copy of the reference's. */
  model: Model;
  storageOf: NoiseModel['storageOf'];
}

/**
 * Replaying with the candidate's own weights takes their quantization out of a stage's error, so that a small fault is
 * as plain under 4 bits as without them. A weight that is not a correct copy is replayed from the source, with the
 * noise of the candidate's storage type allowed for.
 */
export function withCandidateWeights(
  reference: Model,
  files: CandidateFiles,
  correct: ReadonlySet<string>,
): ReplayWeights {
  // Where the two fold a norm's +1 differently, equal norms have unequal weights.
  const [offset, ownOffset] = [reference, files.model].map(({ spec }) => settingsOf(spec).finalNorm?.weightOffset);
  const adopted = [...new Map([...files.model.weights, ...(files.fixed ?? [])])].filter(([name, { rows, columns }]) => {
    const source =
      reference.weights.get(name) ?? (name === 'lm_head.weight' ? reference.weights.get('embed_tokens.weight') : null);
    const isComparable = source?.rows === rows && source.columns === columns && (rows > 1 || offset === ownOffset);
    return isComparable && (correct.has(name) || files.fixed?.has(name));
  });
  const exact = new Set(adopted.map(([name]) => name));
  // A converter may store a tied head a second time, in another type.
  const tiedHead = hasTiedHead(reference.spec) && (hasTiedHead(files.model.spec) || !exact.has('lm_head.weight'));
  const { name, format, layout } = reference;
  return {
    model: {
      name,
      format,
      layout,
      tokenizer: () => reference.tokenizer(),
      spec: withHead(reference.spec, { tiedHead }),
      weights: new Map([
        ...inScalesOf(files, reference).weights,
        ...adopted.map(([name, own]) => [name, withAdapterOf(reference, own)] as const),
      ]),
    },
    storageOf(weight) {
      const own = files.model.weights.get(weight.name);
      return own ? { dtype: own.stored.dtype, exact: exact.has(weight.name) } : asInReference(weight);
    },
  };
}

/** A correct copy holds the reference's adapter too, which a runtime may yet apply again. */
function withAdapterOf({ weights }: Model, copy: Weight): Weight {
  const adapter = weights.get(copy.name)?.adapter;
  return adapter && !copy.adapter ? { ...copy, adapter } : copy;
}

function asInReference(weight: Weight): ReturnType<NoiseModel['storageOf']> {
  return { dtype: weight.stored.dtype, exact: true };
}

/** For a runtime whose files are not at hand, and which holds its matrices as `dtype`; null for the reference's own. */
export function withAssumedWeights(reference: Model, dtype: string | null): ReplayWeights {
  const storageOf = (weight: Weight): ReturnType<NoiseModel['storageOf']> => {
    if (dtype === null || dtype === weight.stored.dtype) return asInReference(weight);
    const vectorType = isQuantized(dtype) ? 'F16' : dtype;
    const held = weight.rows > 1 ? dtype : vectorType;
    // Widening loses nothing, and nor does F16 lose anything of BF16.
    const exact = storageNoise(held) <= storageNoise(weight.stored.dtype);
    return { dtype: held, exact };
  };
  return { model: reference, storageOf };
}

export function noiseModel(trace: Trace, claimed: Precision, { model, storageOf }: ReplayWeights): NoiseModel {
  const precision = coarser(claimed, precisionOfValues(trace));
  const offsets = new Map(
    stagesOf(model.spec.stages, 'norm').map(({ name, settings }) => [name, settings.weightOffset]),
  );
  return {
    precision,
    kvPrecision: coarser(trace.metadata.kvPrecision ?? claimed, claimed),
    kvStorage: storageNamed(trace.metadata.kvStorage ?? ''),
    roundedRecordings: precision !== claimed,
    normOffset: (name) => offsets.get(name) ?? 0,
    products: productRoundingOf(trace.metadata),
    matrixNoise: 0,
    storageOf,
  };
}

/** The coarsest rounding that its quantizer meant for activations. A runtime without the kernels does without it. */
export function intendedInputRounding({ weights }: Model): InputRounding | undefined {
  const stated = new Set([...weights.values()].map(({ stored }) => stored.packing?.activations));
  return (['narrower', 'int8-tensor', 'fp8', 'int8'] as const).find((rounding) => stated.has(rounding));
}

/** The type that most of the model's matrix values are stored in. */
export function commonestStorage({ weights }: Model): string | null {
  const matrices = [...weights.values()].filter((weight) => weight.rows > 1 && weight.name.startsWith('layers.'));
  const byType = [...Map.groupBy(matrices, (weight) => weight.stored.dtype)];
  const valuesIn = (group: Weight[]): number => group.reduce((sum, { rows, columns }) => sum + rows * columns, 0);
  return byType.sort(([, a], [, b]) => valuesIn(b) - valuesIn(a))[0]?.[0] ?? null;
}
