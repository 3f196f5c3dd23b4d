// What a user or a trace says that a runtime's weights are.
import { FaultlineError } from '../../errors.ts';
import { storageNoise } from '../../formats/dtypes.ts';
import { storageNamed } from '../judging/runtime-noise.ts';

export interface StatedWeights {
  label: string;
  /** Null for a quantization that is known only by its width. */
  storage: string | null;
  /** The typical relative error of a matrix. */
  noise: number;
}

/** With a scale and an offset for each group of 32 to 128 values, the error is about this over the number of levels. */
const GROUPED_NOISE = 1.5;
/** Eight bits usually have one scale for a whole row, whose largest value is some four standard deviations. */
const EIGHT_BIT_NOISE = 0.01;

export function readWeightsLabel(label: string): StatedWeights {
  const stated = tryWeightsLabel(label);
  if (stated) return stated;
  throw new FaultlineError(
    'unsupported-type',
    `The weights are said to be "${label}", whose rounding is not known. Give --weights a float type (f32, f16, bf16), ` +
      'a GGUF type (Q8_0, Q4_K_M), or a width: int2 to int8, fp8, fp4 or nf4.',
    { type: label },
  );
}

/** Null where the label names nothing that we know. */
export function tryWeightsLabel(label: string): StatedWeights | null {
  const name = label.trim().toLowerCase();
  const bits = /^(?:u?int|nf|(?:mx|nv)?fp(?=4))([2-8])$|^([2-8])[ -]?bits?$/.exec(name)?.slice(1).find(Boolean);
  if (bits) return { label, storage: null, noise: bits === '8' ? EIGHT_BIT_NOISE : GROUPED_NOISE / 2 ** Number(bits) };
  if (name === 'fp8') return { label, storage: null, noise: storageNoise('F8_E4M3') };
  const storage = storageNamed(label);
  return storage ? { label, storage, noise: storageNoise(storage) } : null;
}

/** The width that gives this error, as `--weights` takes it. A fitted error is a little under the true one. */
export function widthOfNoise(noise: number): string {
  if (noise < storageNoise('BF16') / 2) return 'f16';
  if (noise < storageNoise('Q8_0') / 2) return 'bf16';
  if (noise < 2 * EIGHT_BIT_NOISE) return 'int8';
  return `int${Math.max(2, Math.floor(Math.log2(GROUPED_NOISE / noise)))}`;
}
