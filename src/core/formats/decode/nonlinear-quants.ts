// Four bits a value, which choose one of 16 levels that lie closer together near zero.
import { readBits, readF16, readNibble, type BlockDecoder } from './block-decoder.ts';
import { f8E4m3ToF32 } from './scalars.ts';

const IQ4_LEVELS = [-127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113] as const;

/** A sign, two bits of exponent and one of mantissa. */
export const FP4_LEVELS = [0, 0.5, 1, 1.5, 2, 3, 4, 6, 0, -0.5, -1, -1.5, -2, -3, -4, -6] as const;

function decodeGroup(bytes: DataView, at: number, scale: number, output: Float32Array, first: number): void {
  for (let index = 0; index < 32; index++) output[first + index] = scale * IQ4_LEVELS[readNibble(bytes, at, index)];
}

export const NONLINEAR_QUANT_DECODERS: Record<string, BlockDecoder> = {
  /** In bytes: scale 2, values 16. */
  IQ4_NL(bytes, at, output, first) {
    decodeGroup(bytes, at + 2, readF16(bytes, at), output, first);
  },
  /** In bytes: the scale's exponent 1, values 16. */
  MXFP4(bytes, at, output, first) {
    const scale = 2 ** (bytes.getUint8(at) - 127);
    for (let index = 0; index < 32; index++) {
      output[first + index] = scale * FP4_LEVELS[readNibble(bytes, at + 1, index)];
    }
  },
  /** In bytes: four groups' unsigned FP8 scales 4, values 32. */
  NVFP4(bytes, at, output, first) {
    for (let group = 0; group < 4; group++) {
      const bits = bytes.getUint8(at + group);
      // ggml reads NaN as zero, and has no sign bit.
      const scale = f8E4m3ToF32(bits & 0x7f) || 0;
      for (let index = 0; index < 16; index++) {
        const code = readBits(bytes, at + 4 + 8 * group + (index & 7), 4 * (index >> 3), 4);
        output[first + 16 * group + index] = scale * FP4_LEVELS[code];
      }
    }
  },
  /** In bytes: scale 2, group scales' top bits 2 and low bits 4, values 128. */
  IQ4_XS(bytes, at, output, first) {
    for (let group = 0; group < 8; group++) {
      const scaleHigh = readBits(bytes, at + 2 + (group >> 2), 2 * (group & 3), 2);
      const scaleLow = readBits(bytes, at + 4 + (group >> 1), 4 * (group & 1), 4);
      const scale = readF16(bytes, at) * (((scaleHigh << 4) | scaleLow) - 32);
      decodeGroup(bytes, at + 8 + 16 * group, scale, output, first + 32 * group);
    }
  },
};
