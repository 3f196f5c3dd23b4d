// Blocks of 256 values, in groups of 16 or 32. Each group has a small integer scale (and perhaps a minimum), which is
// itself scaled by one F16 of the block. Each decoder's comment gives the block's fields with their sizes in bytes.
import { readBits, readF16, type BlockDecoder } from './block-decoder.ts';

/** Value `index` of 256 in 32 bytes: each run of 32 takes the next bit of every byte. */
function readOneBit(bytes: DataView, at: number, index: number): number {
  return readBits(bytes, at + (index & 31), index >> 5, 1);
}

/** Value `index` of 256 in 64 bytes: 128 values share 32 bytes, and each run of 32 takes the next two bits. */
function readTwoBits(bytes: DataView, at: number, index: number): number {
  return readBits(bytes, at + 32 * (index >> 7) + (index & 31), 2 * ((index >> 5) & 3), 2);
}

/** Value `index` of 256 in 128 bytes: a run of `run` low nibbles, then the high nibbles of the same bytes. */
function readFourBits(bytes: DataView, at: number, index: number, run: number): number {
  const runIndex = Math.floor(index / run);
  return readBits(bytes, at + run * (runIndex >> 1) + (index % run), 4 * (runIndex & 1), 4);
}

/** Q4_K and Q5_K keep eight 6-bit scales (field 0) and eight 6-bit minimums (field 1) in 12 bytes. */
function readSixBitField(bytes: DataView, at: number, group: number, field: 0 | 1): number {
  if (group < 4) return readBits(bytes, at + 4 * field + group, 0, 6);
  const low = readBits(bytes, at + 4 + group, 4 * field, 4);
  const high = readBits(bytes, at + 4 * field + group - 4, 6, 2);
  return (high << 4) | low;
}

/** scale 2, minimum scale 2, group fields 12, then the values, which `readValue` knows. */
function withSixBitFields(readValue: (bytes: DataView, at: number, index: number) => number): BlockDecoder {
  return (bytes, at, output, first) => {
    for (let group = 0; group < 8; group++) {
      const scale = readF16(bytes, at) * readSixBitField(bytes, at + 4, group, 0);
      const minimum = readF16(bytes, at + 2) * readSixBitField(bytes, at + 4, group, 1);
      for (let index = 32 * group; index < 32 * (group + 1); index++) {
        output[first + index] = scale * readValue(bytes, at + 16, index) - minimum;
      }
    }
  };
}

export const K_QUANT_DECODERS: Record<string, BlockDecoder> = {
  /** group scales and minimums 16, values 64, scale 2, minimum scale 2. */
  Q2_K(bytes, at, output, first) {
    for (let group = 0; group < 16; group++) {
      const scale = readF16(bytes, at + 80) * readBits(bytes, at + group, 0, 4);
      const minimum = readF16(bytes, at + 82) * readBits(bytes, at + group, 4, 4);
      for (let index = 16 * group; index < 16 * (group + 1); index++) {
        output[first + index] = scale * readTwoBits(bytes, at + 16, index) - minimum;
      }
    }
  },
  /** top bits 32, low bits 64, group scales' low bits 8 and top bits 4, scale 2. */
  Q3_K(bytes, at, output, first) {
    for (let group = 0; group < 16; group++) {
      const scaleLow = readBits(bytes, at + 96 + (group & 7), 4 * (group >> 3), 4);
      const scaleHigh = readBits(bytes, at + 104 + (group & 3), 2 * (group >> 2), 2);
      const scale = readF16(bytes, at + 108) * (((scaleHigh << 4) | scaleLow) - 32);
      for (let index = 16 * group; index < 16 * (group + 1); index++) {
        const value = (readOneBit(bytes, at, index) << 2) | readTwoBits(bytes, at + 32, index);
        output[first + index] = scale * (value - 4);
      }
    }
  },
  /** The values: 128 bytes. */
  Q4_K: withSixBitFields((bytes, at, index) => readFourBits(bytes, at, index, 32)),
  /** The values: top bits 32, low bits 128. */
  Q5_K: withSixBitFields(
    (bytes, at, index) => (readOneBit(bytes, at, index) << 4) | readFourBits(bytes, at + 32, index, 32),
  ),
  /** low bits 128, top bits 64, group scales 16, scale 2. */
  Q6_K(bytes, at, output, first) {
    for (let group = 0; group < 16; group++) {
      const scale = readF16(bytes, at + 208) * bytes.getInt8(at + 192 + group);
      for (let index = 16 * group; index < 16 * (group + 1); index++) {
        const value = (readTwoBits(bytes, at + 128, index) << 4) | readFourBits(bytes, at, index, 64);
        output[first + index] = scale * (value - 32);
      }
    }
  },
  /** scale 4, values 256, the groups' sums 32. */
  Q8_K(bytes, at, output, first) {
    const scale = bytes.getFloat32(at, true);
    for (let index = 0; index < 256; index++) output[first + index] = scale * bytes.getInt8(at + 4 + index);
  },
};
