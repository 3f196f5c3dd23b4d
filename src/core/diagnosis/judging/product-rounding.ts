// What a runtime does to the input of a matrix product, and how it adds the terms up.
import { peakOf } from '../../compute/arrays.ts';
import { roundToF16 } from '../../compute/floats.ts';
import { isQuantized, storageNoise, storageType } from '../../formats/dtypes.ts';
import type { MatmulRounding, TraceMetadata } from '../../trace/trace.ts';
import { jitter, jitterRuns, type Signs } from './jitter.ts';

export interface ProductRounding {
  activations: MatmulRounding;
  /** Whether both operands are cast to F16, or to TF32, which is as precise. */
  halfOperands: boolean;
  sumsInF16: boolean;
}

export const PLAIN_PRODUCTS: ProductRounding = { activations: 'none', halfOperands: false, sumsInF16: false };

/** By the name of a llama.cpp back end. The first that matches counts, so an unknown one may round in every way. */
const BACKENDS: [RegExp, Omit<ProductRounding, 'activations'>][] = [
  [/^(CPU|BLAS|AMX)$/i, { halfOperands: false, sumsInF16: false }],
  [/^(Metal|MTL)$/i, { halfOperands: true, sumsInF16: false }],
  // Vulkan, CUDA, ROCm, and Arm processors with F16 arithmetic.
  [/./, { halfOperands: true, sumsInF16: true }],
];

export function productRoundingOf({ matmulRounding = 'none', backend = 'CPU' }: TraceMetadata): ProductRounding {
  const [, ofBackend] = BACKENDS.find(([name]) => name.test(backend)) ?? BACKENDS[0];
  return { ...ofBackend, activations: matmulRounding };
}

/** Whether `roundAsGgml` gives the very input that the runtime multiplies by. */
export function isReplayable({ activations, halfOperands }: ProductRounding, dtype: string): boolean {
  return activations === 'ggml' && !halfOperands && isQuantized(dtype);
}

/** A sum of n F32 terms, taken in order, is off by about this times sqrt(n). */
const F32_SUM_NOISE = 4e-8;
/** The same for F16: each partial sum is rounded, and their mean square is half that of the total. */
const F16_SUM_NOISE = storageNoise('F16') / Math.SQRT2;

/** The relative error of adding up `terms` products. */
export function sumNoise({ sumsInF16 }: ProductRounding, terms: number): number {
  return (sumsInF16 ? F16_SUM_NOISE : F32_SUM_NOISE) * Math.sqrt(terms);
}

/** The RMS error of eight bits over a run's largest value: a uniform error of one step. */
function eightBitNoise(run: Float32Array): number {
  return peakOf(run) / 127 / Math.sqrt(12);
}

/** The matrix that an input is about to meet. */
interface Operand {
  dtype: string;
  columns: number;
}

/** ggml rounds an input in blocks as long as the matrix's. */
export function blockLength({ dtype, columns }: Operand): number {
  const length = storageType(dtype)?.blockValues ?? 32;
  return columns % length === 0 ? length : 32;
}

/** [rows, columns], moved as far as the runtime's rounding moves it, times `share`. */
export function disturbActivations(
  input: Float32Array,
  matrix: Operand,
  { activations, halfOperands }: ProductRounding,
  sign: Signs,
  share = 1,
): Float32Array {
  const cast = halfOperands ? jitter(input, Math.SQRT2 * storageNoise('F16'), sign) : input;
  const inEightBits = (length: number): Float32Array =>
    jitterRuns(cast, length, (run) => share * eightBitNoise(run), 0, sign);
  switch (activations) {
    case 'none':
      return cast;
    case 'int8':
      return inEightBits(matrix.columns);
    case 'int8-tensor':
      return inEightBits(input.length);
    case 'fp8':
      return jitter(cast, storageNoise('F8_E4M3'), sign);
    case 'ggml':
      if (isQuantized(matrix.dtype)) return inEightBits(blockLength(matrix));
      return matrix.dtype === 'F32' ? cast : jitter(cast, storageNoise(matrix.dtype), sign);
  }
}

/** In steps. Within this of a tie, F32's last digits decide which way a value is rounded. */
const NEAR_TIE = 5e-4;

/**
 * [rows, columns], as ggml's CPU kernels hold it beside a quantized matrix: in Q8_0 or Q8_K. With `flipsTies`, each
 * near tie falls the other way, as it may in the runtime.
 */
export function roundAsGgml(input: Float32Array, matrix: Operand, flipsTies = false): Float32Array {
  const length = blockLength(matrix);
  const rounded = new Float32Array(input.length);
  for (let start = 0; start < input.length; start += length) {
    const block = input.subarray(start, start + length);
    const step = Math.fround(peakOf(block) / 127);
    // Only Q8_K keeps its scale in F32.
    const storedStep = length === 32 ? roundToF16(step) : step;
    for (let at = 0; at < block.length; at++) {
      const steps = step > 0 ? block[at] / step : 0;
      const nearest = Math.round(steps);
      const flips = flipsTies && Math.abs(steps - nearest) > 0.5 - NEAR_TIE;
      rounded[start + at] = (flips ? nearest + Math.sign(steps - nearest) : nearest) * storedStep;
    }
  }
  return rounded;
}
