// An allowance is measured, not looked up: each stage is run a second time with the rounding of the candidate's
// precision simulated, and the distance between the two runs is what that precision explains for this very input.
import { randomSign, seededRandom } from '../../compute/random.ts';
import { isQuantized, storageNoise, storageType } from '../../formats/dtypes.ts';
import type { NormSpec } from '../../model/spec.ts';
import type { Weight } from '../../model/weight.ts';
import type { Stage, StageContext, StageKind } from '../../reference/stages.ts';
import type { Precision } from '../../trace/trace.ts';
import { peakOf, rootMeanSquare } from '../arrays.ts';

/** How the candidate's runtime rounds. */
export interface NoiseModel {
  precision: Precision;
  kvPrecision: Precision;
  /** Whether recorded values were rounded after the runtime used them, as when an F32 run is saved as F16. */
  roundedRecordings: boolean;
  /** See TraceMetadata.matmulRounding. */
  ggml: boolean;
  /** The reference's own NormSpec.weightOffset. */
  normOffset: number;
  /** The type that the runtime holds a weight in, and whether we replay with those very values. */
  storageOf(weight: Weight): { dtype: string; exact: boolean };
}

/**
 * The relative RMS error of one rounding. That of F32 is 25 times its true size, to cover what differs between sound
 * runtimes: the order of sums, and the few ulps that exp, tanh and sqrt are allowed.
 */
const ROUNDING: Record<Precision, number> = { f32: 7e-7, f16: 2.1e-4, bf16: 1.66e-3 };

/** How many times a stage's values are rounded by a runtime that fuses nothing. */
const ROUNDINGS: Record<StageKind, number> = {
  embed: 2,
  norm: 2,
  linear: 1,
  rope: 3,
  attention: 1,
  activation: 2,
  sum: 1,
  softcap: 3,
  copy: 0,
};

/** The RMS error of rounding to an F16 subnormal, in absolute terms. */
const F16_SUBNORMAL_NOISE = 2 ** -24 / Math.sqrt(12);
/** A sum of n F32 terms, taken in order, is off by about this times sqrt(n). */
const F32_SUM_NOISE = 4e-8;
/** Runtimes compute RoPE angles in F32, so their error grows by about this with each position. */
const ANGLE_NOISE = 5e-8;

export function coarser(first: Precision, second: Precision): Precision {
  return ROUNDING[first] >= ROUNDING[second] ? first : second;
}

export function roundingOf(precision: Precision): number {
  return ROUNDING[precision];
}

/** Random signs, the same for the same label. A fixed size keeps one large value from making the estimate erratic. */
function signs(label: string): () => number {
  const seed = seedOf(label);
  let draws = 0;
  return () => randomSign(seed, ++draws);
}

/** The draws from this one on vary in size as real rounding does, to show how large the noise can be by chance. */
const FIRST_VARYING_DRAW = 2;

/** Uniform numbers with the same RMS as `signs`. */
function varyingSizes(label: string): () => number {
  const random = seededRandom(seedOf(label));
  return () => Math.sqrt(3) * (2 * random() - 1);
}

function seedOf(label: string): number {
  return [...label].reduce((hash, letter) => Math.imul(hash, 31) + letter.charCodeAt(0), 0) | 0;
}

/** Moves each value by `share` of itself, and by `floor`. */
function jitter(values: Float32Array, share: number, sign: () => number, floor = 0): Float32Array {
  const moved = new Float32Array(values.length);
  for (let index = 0; index < values.length; index++) {
    moved[index] = values[index] + sign() * (Math.abs(values[index]) * share + floor);
  }
  return moved;
}

/** Moves every value in each run of `length` by `size(run)`, or by `share` of itself where that is more. */
function jitterRuns(
  values: Float32Array,
  length: number,
  size: (run: Float32Array, index: number) => number,
  share: number,
  sign: () => number,
): Float32Array {
  const moved = new Float32Array(values.length);
  for (let start = 0; start < values.length; start += length) {
    const run = values.subarray(start, start + length);
    // An overflow in a run must not take the noise of its other values with it.
    const wanted = size(run, start / length);
    const step = Number.isFinite(wanted) ? wanted : 0;
    for (let at = 0; at < run.length; at++) {
      moved[start + at] = run[at] + sign() * Math.max(step, Math.abs(run[at]) * share);
    }
  }
  return moved;
}

/** A recorded tensor as the runtime may really have held it. */
export function disturbRecording(name: string, values: Float32Array, noise: NoiseModel): Float32Array {
  return noise.roundedRecordings ? jitter(values, ROUNDING[noise.precision], signs(`recorded ${name}`)) : values;
}

/** The relative error of the runtime's copy of a weight against ours, and whether it is spread evenly over a block. */
function weightNoise(weight: Weight, noise: NoiseModel): { share: number; even: boolean } {
  const { dtype, exact } = noise.storageOf(weight);
  const stored = exact ? 0 : storageNoise(dtype);
  const isCast = noise.precision !== 'f32' && dtype !== noise.precision.toUpperCase();
  // BF16 values fit in F16, apart from the very small.
  const isLossless = dtype === 'BF16' && noise.precision === 'f16';
  const cast = isCast && !isLossless ? ROUNDING[noise.precision] : 0;
  return { share: Math.hypot(stored, cast), even: !exact && isQuantized(dtype) };
}

/** Noise in a matrix moves a product as much as the same share of noise in its input does, and is far cheaper so. */
function disturbProductInput(input: Float32Array, matrix: Weight, noise: NoiseModel, sign: () => number): Float32Array {
  const { share, even } = weightNoise(matrix, noise);
  let moved = input;
  if (share > 0) {
    moved = jitterRuns(moved, matrix.columns, (row) => (even ? share * rootMeanSquare(row) : 0), share, sign);
  }
  if (!noise.ggml) return moved;

  const { dtype } = noise.storageOf(matrix);
  if (!isQuantized(dtype)) return dtype === 'F32' ? moved : jitter(moved, storageNoise(dtype), sign);
  const block = storageType(dtype)?.blockValues ?? 32;
  const length = matrix.columns % block === 0 ? block : 32;
  // Eight bits over each block's largest value: a uniform error of one step.
  return jitterRuns(moved, length, (run) => peakOf(run) / 127 / Math.sqrt(12), 0, sign);
}

interface DisturbedRun {
  stage: Stage;
  context: StageContext;
  /** The inputs with the noise that they have gathered so far. */
  inputs: Float32Array[];
  /** The stage's exact output, where `inputs` are its exact inputs: it spares a matrix product. */
  exactOutput: Float32Array | null;
  /** Tells apart independent draws of the noise. */
  draw: number;
}

/** The stage's output as a sound runtime of this precision might compute it. */
export async function runDisturbed(run: DisturbedRun, noise: NoiseModel): Promise<Float32Array> {
  const { stage, exactOutput } = run;
  const sign = (run.draw < FIRST_VARYING_DRAW ? signs : varyingSizes)(`${stage.name} ${run.draw}`);
  const unit = ROUNDING[noise.precision];
  let { inputs, context } = run;
  let roundings = ROUNDINGS[stage.kind];

  if (stage.kind === 'linear') {
    inputs = [disturbProductInput(inputs[0], stage.weights[0], noise, sign)];
    roundings = stage.weights.length;
  } else if (stage.kind === 'attention') {
    const cache = ROUNDING[noise.kvPrecision] > unit ? ROUNDING[noise.kvPrecision] : 0;
    inputs = inputs.map((input, index) => (cache && (index > 0 || noise.ggml) ? jitter(input, cache, sign) : input));
    context = {
      ...context,
      disturb: { share: unit * Math.SQRT2, seed: seedOf(`scores of ${stage.name} ${run.draw}`) },
    };
    // ggml's flash attention adds the values up in the cache's own type.
    if (noise.ggml) roundings += ((cache / unit) ** 2 * context.tokens.length) / 4;
  }
  const isExact = stage.kind !== 'attention' && inputs.every((input, index) => input === run.inputs[index]);
  let output = isExact && exactOutput ? exactOutput : await stage.run(inputs, context);
  if (roundings === 0) return output;

  if (stage.kind === 'linear') {
    const sumNoise = F32_SUM_NOISE * Math.sqrt(stage.weights[0].columns);
    output = jitterRuns(output, stage.width, (row) => sumNoise * rootMeanSquare(row), sumNoise, sign);
  } else if (stage.kind === 'rope') {
    output = jitterRuns(output, stage.width, (row, token) => ANGLE_NOISE * token * rootMeanSquare(row), 0, sign);
  } else if (stage.kind === 'embed' || stage.kind === 'norm') {
    const { share, even } = weightNoise(stage.weights[0], noise);
    const size = (row: Float32Array): number => (even ? share * rootMeanSquare(row) : 0);
    if (share > 0) output = jitterRuns(output, stage.width, size, share, sign);
    // A wrong offset may sit in the weights, and then they were rounded at its size. Normalized values are about 1.
    const moved = stage.kind === 'norm' ? Math.abs((stage.settings as NormSpec).weightOffset - noise.normOffset) : 0;
    if (moved > 0) output = jitter(output, 0, sign, moved * Math.hypot(unit, share));
  }
  return jitter(output, unit * Math.sqrt(roundings), sign, noise.precision === 'f16' ? F16_SUBNORMAL_NOISE : 0);
}
