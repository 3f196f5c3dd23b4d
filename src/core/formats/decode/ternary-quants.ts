// Types for models that were trained to have weights of -1, 0 and 1, or of a sign alone. A block has one F16 scale.
import { readBits, readF16, type BlockDecoder } from './block-decoder.ts';

/** Of TQ1_0: each part has all its bytes' first digits, then their second ones, and so on. */
const TRIT_PARTS = [
  { start: 0, length: 32, digits: 5 },
  { start: 32, length: 16, digits: 5 },
  { start: 48, length: 4, digits: 4 },
];

export const TERNARY_QUANT_DECODERS: Record<string, BlockDecoder> = {
  /** In bytes: values 52, scale 2. A byte is a fraction, whose digits in base three are the values. */
  TQ1_0(bytes, at, output, first) {
    const scale = readF16(bytes, at + 52);
    let to = first;
    for (const { start, length, digits } of TRIT_PARTS) {
      for (let digit = 0, power = 1; digit < digits; digit++, power *= 3) {
        for (let byte = start; byte < start + length; byte++) {
          const fraction = (bytes.getUint8(at + byte) * power) & 0xff;
          output[to++] = scale * (((3 * fraction) >> 8) - 1);
        }
      }
    }
  },
  /** In bytes: values 64, scale 2. */
  TQ2_0(bytes, at, output, first) {
    const scale = readF16(bytes, at + 64);
    for (let index = 0; index < 256; index++) {
      const code = readBits(bytes, at + 32 * (index >> 7) + (index & 31), 2 * ((index >> 5) & 3), 2);
      output[first + index] = scale * (code - 1);
    }
  },
  /** In bytes: scale 2, signs 16. */
  Q1_0(bytes, at, output, first) {
    const scale = readF16(bytes, at);
    for (let index = 0; index < 128; index++) {
      output[first + index] = readBits(bytes, at + 2 + (index >> 3), index & 7, 1) ? scale : -scale;
    }
  },
  /** In bytes: scale 2, values 16. */
  Q2_0(bytes, at, output, first) {
    const scale = readF16(bytes, at);
    for (let index = 0; index < 64; index++) {
      output[first + index] = scale * (readBits(bytes, at + 2 + (index >> 2), 2 * (index & 3), 2) - 1);
    }
  },
};
