// An allowance is measured, not looked up: each stage is run a second time with the rounding of the candidate's
// precision simulated, and the distance between the two runs is what that precision explains for this very input.
import { peakOf, rootMeanSquare } from '../../compute/arrays.ts';
import { isQuantized, storageNoise } from '../../formats/dtypes.ts';
import type { ModuleNoise } from '../../model/modules/runner.ts';
import type { Weight } from '../../model/weight.ts';
import { roundsComputedValues } from '../../reference/faults/index.ts';
import type { StageContext } from '../../reference/operation.ts';
import { operationOf } from '../../reference/operations/index.ts';
import { project } from '../../reference/operations/linear.ts';
import type { Stage } from '../../reference/stages.ts';
import { rowOf } from '../../trace/rows.ts';
import type { MatmulRounding, Precision } from '../../trace/trace.ts';
import { jitter, jitterRuns, labelAt, seedOf, signsFor, type Signs } from './jitter.ts';
import {
  blockLength,
  disturbActivations,
  isReplayable,
  roundAsGgml,
  sumNoise,
  type ProductRounding,
} from './product-rounding.ts';

/** How the candidate's runtime rounds. */
export interface NoiseModel {
  precision: Precision;
  kvPrecision: Precision;
  /** Whether recorded values were rounded after the runtime used them, as when an F32 run is saved as F16. */
  roundedRecordings: boolean;
  /** The KV cache's type, where it is quantized. */
  kvStorage: string | null;
  products: ProductRounding;
  /** The relative error of every matrix, for a quantization that is known only by its size. Its size is an estimate. */
  matrixNoise: number;
  /** The reference's own NormSpec.weightOffset in a stage. */
  normOffset(name: string): number;
  /** The type that the runtime holds a weight in, and whether we replay with those very values. */
  storageOf(weight: Weight): { dtype: string; exact: boolean };
}

/**
 * The relative RMS error of one rounding. That of F32 is 25 times its true size, to cover what differs between correct
 * runtimes: the order of sums, and the few ulps that exp, tanh and sqrt are allowed.
 */
const ROUNDING: Record<Precision, number> = { f32: 7e-7, f16: 2.1e-4, bf16: 1.66e-3 };

/** The RMS error of rounding to an F16 subnormal, in absolute terms. */
const F16_SUBNORMAL_NOISE = 2 ** -24 / Math.sqrt(12);
/** Runtimes compute RoPE angles in F32, so their error grows by about this with each position. */
const ANGLE_NOISE = 5e-8;

export function coarser(first: Precision, second: Precision): Precision {
  return ROUNDING[first] >= ROUNDING[second] ? first : second;
}

export function roundingErrorOf(precision: Precision): number {
  return ROUNDING[precision];
}

/** A recorded tensor as the runtime may really have held it. */
export function disturbRecording(name: string, values: Float32Array, noise: NoiseModel): Float32Array {
  return noise.roundedRecordings ? jitter(values, ROUNDING[noise.precision], signsFor(`recorded ${name}`)) : values;
}

/** The relative error of the runtime's copy of a weight against ours, and whether it is spread evenly over a block. */
function weightNoise(weight: Weight, noise: NoiseModel): { share: number; even: boolean } {
  const { dtype, exact } = noise.storageOf(weight);
  const stored = exact ? 0 : storageNoise(dtype);
  const isCast = noise.precision !== 'f32' && dtype !== noise.precision.toUpperCase();
  // BF16 values fit in F16, apart from the very small.
  const isLossless = dtype === 'BF16' && noise.precision === 'f16';
  const cast = isCast && !isLossless ? ROUNDING[noise.precision] : 0;
  const estimated = weight.rows > 1 ? noise.matrixNoise : 0;
  return { share: Math.hypot(stored, cast, estimated), even: estimated > 0 || (!exact && isQuantized(dtype)) };
}

/** Whether the rounding of this stage's input can be replayed, given the very input that the runtime had. */
export function hasReplayableRounding({ operation, weights: [matrix] }: Stage, noise: NoiseModel): boolean {
  if (operation !== 'linear' || noise.precision !== 'f32') return false;
  return isReplayable(noise.products, noise.storageOf(matrix).dtype) && weightNoise(matrix, noise).share === 0;
}

export function roundProductInput(input: Float32Array, matrix: Weight, noise: NoiseModel): Float32Array {
  return roundAsGgml(input, { dtype: noise.storageOf(matrix).dtype, columns: matrix.columns });
}

/** The share of a rounding's noise that is left once it is replayed: a few values fall to another step. */
const TIE_SHARE = 0.15;

function disturbTies(rounded: Float32Array, unrounded: Float32Array, width: number, sign: Signs): Float32Array {
  const moved = rounded.map((value, index) => value - unrounded[index]);
  const size = (_: Float32Array, row: number): number =>
    TIE_SHARE * rootMeanSquare(rowOf({ values: moved, width }, row));
  return jitterRuns(rounded, width, size, 0, sign);
}

/** Noise in a matrix moves a product as much as the same share of noise in its input does, and is far cheaper so. */
function disturbProductInput(
  { input, matrix, roundsInput }: { input: Float32Array; matrix: Weight; roundsInput: boolean },
  noise: NoiseModel,
  sign: Signs,
): Float32Array {
  const operand = { dtype: noise.storageOf(matrix).dtype, columns: matrix.columns };
  if (roundsInput) {
    return disturbActivations(roundAsGgml(input, operand, true), operand, noise.products, sign, TIE_SHARE);
  }

  const { share, even } = weightNoise(matrix, noise);
  const size = (row: Float32Array): number => (even ? share * rootMeanSquare(row) : 0);
  const moved = share > 0 ? jitterRuns(input, matrix.columns, size, share, sign) : input;
  return disturbActivations(moved, operand, noise.products, sign);
}

function disturbSums(output: Float32Array, matrix: Weight, noise: NoiseModel, sign: Signs): Float32Array {
  const share = sumNoise(noise.products, matrix.columns);
  return jitterRuns(output, matrix.rows, (row) => share * rootMeanSquare(row), share, sign);
}

/** A product with all of its noise, for an operation that has several. */
function disturbedProjection(noise: NoiseModel, sign: Signs): StageContext['project'] {
  return async (input, weights) => {
    const [matrix] = weights;
    const output = await project(disturbProductInput({ input, matrix, roundsInput: false }, noise, sign), weights);
    return jitter(
      disturbSums(output, matrix, noise, sign),
      ROUNDING[noise.precision] * Math.sqrt(weights.length),
      sign,
    );
  };
}

/** A cache's blocks are half as long, but llama.cpp may first rotate this many values together. */
const CACHE_RUN = 64;
/** The largest of a block of Gaussian values, in standard deviations. */
const TYPICAL_PEAK = 2.3;

/** Queries, keys and values, as attention reads them through the cache. */
function disturbAttentionInputs(inputs: Float32Array[], noise: NoiseModel, sign: Signs): Float32Array[] {
  const { kvStorage } = noise;
  if (kvStorage) {
    // Queries are rounded to eight bits to meet quantized keys.
    const shares = [storageNoise('Q8_0'), storageNoise(kvStorage), storageNoise(kvStorage)];
    return inputs.map((input, index) =>
      jitterRuns(input, CACHE_RUN, (run) => (shares[index] * peakOf(run)) / TYPICAL_PEAK, 0, sign),
    );
  }
  const share = cacheRounding(noise);
  const roundsQueries = noise.products.activations === 'ggml';
  return inputs.map((input, index) => (share && (index > 0 || roundsQueries) ? jitter(input, share, sign) : input));
}

/** Zero where the cache is no narrower than the rest. */
function cacheRounding({ kvPrecision, precision }: NoiseModel): number {
  return ROUNDING[kvPrecision] > ROUNDING[precision] ? ROUNDING[kvPrecision] : 0;
}

/** In F32, a scan in chunks and one token by token differ by a few times the rounding of other operations. */
const MODULE_F32_FACTOR = 3;
/** The error of eight bits on a typical row of activations, whose largest value stands well out. */
const EIGHT_BIT_SHARES: Record<MatmulRounding, number> = {
  none: 0,
  ggml: 0.008,
  int8: 0.02,
  'int8-tensor': 0.05,
  fp8: 0.0265,
};

/** Nothing is known of a module's inside, so every result in it gets the rounding of the coarsest that it may have. */
function moduleNoise({ stage, context, draw }: DisturbedRun, noise: NoiseModel): ModuleNoise {
  const { length } = context.tokens;
  const cache = noise.kvStorage ? storageNoise(noise.kvStorage) : cacheRounding(noise);
  const mayReadCache =
    stage.step === 'attention_output' || (stage.step === 'layer_output' && stage.inputs.length === 1);
  const ofCache = mayReadCache ? cache * Math.sqrt(1 + length / 16) : 0;
  const ofF32 = MODULE_F32_FACTOR * ROUNDING.f32 + ANGLE_NOISE * length;
  const mayLookUpGelu = noise.products.activations === 'ggml' && /^(ffn|layer)_output/.test(stage.step ?? '');
  const productShares = stage.weights
    .filter(({ rows }) => rows > 1)
    .map((matrix) => {
      const { dtype } = noise.storageOf(matrix);
      const { activations, halfOperands } = noise.products;
      const ofInput =
        activations === 'ggml' && !isQuantized(dtype) ? storageNoise(dtype) : EIGHT_BIT_SHARES[activations];
      return Math.hypot(
        weightNoise(matrix, noise).share,
        ofInput,
        halfOperands ? sumNoise(noise.products, matrix.columns) : 0,
      );
    });
  const blockOf = (matrix: Weight): number => {
    const { dtype } = noise.storageOf(matrix);
    return matrix.rows > 1 && isQuantized(dtype) ? blockLength({ dtype, columns: matrix.columns }) : 0;
  };
  return {
    share: Math.hypot(ROUNDING[noise.precision], ofF32, ofCache, mayLookUpGelu ? ROUNDING.f16 : 0),
    productShare: Math.max(0, ...productShares),
    eightBitBlock: noise.products.activations === 'ggml' ? Math.max(0, ...stage.weights.map(blockOf)) : 0,
    seed: seedOf(`${stage.name} ${draw}`) >>> 0,
  };
}

/** The table's input and output are both F16, and in its tail GELU makes much of an error in the input. */
const GELU_TABLE_NOISE = 2 * ROUNDING.f16;

/** ggml looks GELU up in a table. */
function looksUpGelu(stage: Stage, { products }: NoiseModel): boolean {
  const activates = stage.operation === 'activation' || stage.operation === 'experts';
  return activates && products.activations === 'ggml' && stage.settings.activation.includes('gelu');
}

interface DisturbedRun {
  stage: Stage;
  context: StageContext;
  /** The inputs with the noise that they have gathered so far. */
  inputs: Float32Array[];
  /** The stage's exact output, where `inputs` are its exact inputs: it spares a matrix product. */
  exactOutput: Float32Array | null;
  /** Whether the exact run rounded the product's input as the runtime does. */
  roundsInput: boolean;
  /** Of the whole sequence, where these are only some of its rows. */
  tokenCount?: number;
  /** Tells apart independent draws of the noise. */
  draw: number;
}

/** The stage's output as a correct runtime of this precision might compute it. */
export async function runDisturbed(run: DisturbedRun, noise: NoiseModel): Promise<Float32Array> {
  const { stage, exactOutput } = run;
  const { firstToken } = run.context;
  const sign = signsFor(labelAt(`${stage.name} ${run.draw}`, firstToken), run.draw);
  const unit = ROUNDING[noise.precision];
  let { inputs, context } = run;
  const { inputRoundings } = operationOf(stage);
  let { roundings } = operationOf(stage);
  if (looksUpGelu(stage, noise)) roundings += (GELU_TABLE_NOISE / unit) ** 2;
  if (inputRoundings) inputs = inputs.map((input) => jitter(input, unit * Math.sqrt(inputRoundings), sign));

  if (stage.operation === 'linear') {
    inputs = [
      disturbProductInput({ input: inputs[0], matrix: stage.weights[0], roundsInput: run.roundsInput }, noise, sign),
    ];
    roundings = stage.weights.length;
  } else if (stage.operation === 'experts') {
    context = { ...context, project: disturbedProjection(noise, sign) };
  } else if (stage.operation === 'module') {
    context = { ...context, moduleNoise: moduleNoise(run, noise) };
  } else if (stage.operation === 'attention') {
    inputs = disturbAttentionInputs(inputs, noise, sign);
    context = {
      ...context,
      disturb: { share: unit * Math.SQRT2, seed: seedOf(`scores of ${stage.name} ${run.draw}`) },
    };
    // ggml's flash attention adds the values up in the cache's own type.
    if (noise.products.activations === 'ggml') {
      roundings += ((cacheRounding(noise) / unit) ** 2 * (run.tokenCount ?? context.tokens.length)) / 4;
    }
  }
  const isExact =
    !context.disturb &&
    !context.moduleNoise &&
    !context.project &&
    !context.choices &&
    inputs.every((input, index) => input === run.inputs[index]);
  let output = isExact && exactOutput ? exactOutput : await stage.run(inputs, context);
  if (roundsComputedValues(stage.faults?.mistakes)) {
    const unrounded = await operationOf(stage).run({ ...stage, ...stage.faults?.mistakes?.standsFor }, inputs, context);
    output = disturbTies(output, unrounded, stage.width, sign);
  }
  if (roundings === 0) return output;

  if (stage.operation === 'linear') {
    output = disturbSums(output, stage.weights[0], noise, sign);
  } else if (stage.operation === 'rope') {
    output = jitterRuns(
      output,
      stage.width,
      (row, index) => ANGLE_NOISE * (firstToken + index) * rootMeanSquare(row),
      0,
      sign,
    );
  } else if ((stage.operation === 'embed' || stage.operation === 'norm') && stage.weights.length > 0) {
    const { share, even } = weightNoise(stage.weights[0], noise);
    const size = (row: Float32Array): number => (even ? share * rootMeanSquare(row) : 0);
    if (share > 0) output = jitterRuns(output, stage.width, size, share, sign);
    // A wrong offset may sit in the weights, and then they were rounded at its size. Normalized values are about 1.
    const moved = stage.operation === 'norm' ? Math.abs(stage.settings.weightOffset - noise.normOffset(stage.name)) : 0;
    if (moved > 0) {
      output = jitter(output, 0, sign, moved * Math.hypot(unit, share, storageNoise(stage.weights[0].stored.dtype)));
    }
  }
  // An expert that is not chosen has a share of exactly zero.
  const floor = noise.precision === 'f16' && stage.operation !== 'router' ? F16_SUBNORMAL_NOISE : 0;
  return jitter(output, unit * Math.sqrt(roundings), sign, floor);
}
