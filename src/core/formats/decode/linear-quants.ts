// Blocks of 32 values that share one F16 scale and, in the _1 types, one F16 minimum.
import { readF16, readNibble, type BlockDecoder } from './block-decoder.ts';

/** Five bits: 4 bytes hold each value's top bit, and 16 bytes of nibbles follow. */
function readFiveBits(bytes: DataView, at: number, index: number): number {
  const topBit = (bytes.getUint32(at, true) >>> index) & 1;
  return (topBit << 4) | readNibble(bytes, at + 4, index);
}

export const LINEAR_QUANT_DECODERS: Record<string, BlockDecoder> = {
  Q4_0(bytes, at, output, first) {
    const scale = readF16(bytes, at);
    for (let index = 0; index < 32; index++) output[first + index] = scale * (readNibble(bytes, at + 2, index) - 8);
  },
  Q4_1(bytes, at, output, first) {
    const scale = readF16(bytes, at);
    const minimum = readF16(bytes, at + 2);
    for (let index = 0; index < 32; index++) output[first + index] = scale * readNibble(bytes, at + 4, index) + minimum;
  },
  Q5_0(bytes, at, output, first) {
    const scale = readF16(bytes, at);
    for (let index = 0; index < 32; index++) output[first + index] = scale * (readFiveBits(bytes, at + 2, index) - 16);
  },
  Q5_1(bytes, at, output, first) {
    const scale = readF16(bytes, at);
    const minimum = readF16(bytes, at + 2);
    for (let index = 0; index < 32; index++) {
      output[first + index] = scale * readFiveBits(bytes, at + 4, index) + minimum;
    }
  },
  Q8_0(bytes, at, output, first) {
    const scale = readF16(bytes, at);
    for (let index = 0; index < 32; index++) output[first + index] = scale * bytes.getInt8(at + 2 + index);
  },
  /** The second F16 is the block's sum. */
  Q8_1(bytes, at, output, first) {
    const scale = readF16(bytes, at);
    for (let index = 0; index < 32; index++) output[first + index] = scale * bytes.getInt8(at + 4 + index);
  },
};
