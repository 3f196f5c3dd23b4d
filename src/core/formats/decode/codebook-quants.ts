// Blocks of 256 values, in which an index chooses 4 or 8 at once from a codebook. Each decoder's comment gives the
// block's fields with their sizes in bytes.
import { f16ToF32 } from '../../compute/floats.ts';
import { readBits, readF16, type BlockDecoder } from './block-decoder.ts';
import {
  IQ1_CODEBOOK,
  IQ2_S_CODEBOOK,
  IQ2_XS_CODEBOOK,
  IQ2_XXS_CODEBOOK,
  IQ3_S_CODEBOOK,
  IQ3_XXS_CODEBOOK,
} from './codebooks.ts';

/** A block is 32 runs of 8 values. */
const RUNS = 32;
/** The IQ1 types move a whole run by this, up or down. */
const IQ1_SHIFT = 0.125;

/** Seven bits give eight signs, of which an even number are negative. */
const EVEN_SIGNS = Uint8Array.from({ length: 128 }, (_, bits) => {
  const negatives = bits.toString(2).replaceAll('0', '').length;
  return bits | ((negatives & 1) << 7);
});

/** Writes `count` values of the codebook from `from` on. A set bit of `signs` negates one. */
function putSigned(
  output: Float32Array,
  to: number,
  codebook: Int8Array,
  from: number,
  count: number,
  scale: number,
  signs: number,
): void {
  for (let index = 0; index < count; index++) {
    output[to + index] = scale * codebook[from + index] * (1 - 2 * ((signs >> index) & 1));
  }
}

function putShifted(output: Float32Array, to: number, entry: number, scale: number, isDown: number): void {
  const codebook = IQ1_CODEBOOK();
  const shift = isDown ? -IQ1_SHIFT : IQ1_SHIFT;
  for (let index = 0; index < 8; index++) output[to + index] = scale * (codebook[8 * entry + index] + shift);
}

/** Of a word that holds the signs of four runs, below their scale of four bits. */
function signsIn(word: number, run: number): number {
  return EVEN_SIGNS[(word >>> (7 * (run & 3))) & 127];
}

function readNthNibble(bytes: DataView, at: number, index: number): number {
  return readBits(bytes, at + (index >> 1), 4 * (index & 1), 4);
}

export const CODEBOOK_QUANT_DECODERS: Record<string, BlockDecoder> = {
  /** scale 2; then for each four runs, indices 4 and a word of signs and scale 4. */
  IQ2_XXS(bytes, at, output, first) {
    const [codebook, scale] = [IQ2_XXS_CODEBOOK(), readF16(bytes, at) / 4];
    for (let run = 0; run < RUNS; run++) {
      const group = at + 2 + 8 * (run >> 2);
      const word = bytes.getUint32(group + 4, true);
      const entry = bytes.getUint8(group + (run & 3));
      putSigned(output, first + 8 * run, codebook, 8 * entry, 8, scale * (0.5 + (word >>> 28)), signsIn(word, run));
    }
  },
  /** scale 2, nine bits of index and seven of signs 64, group scales 8. */
  IQ2_XS(bytes, at, output, first) {
    const [codebook, scale] = [IQ2_XS_CODEBOOK(), readF16(bytes, at) / 4];
    for (let run = 0; run < RUNS; run++) {
      const field = bytes.getUint16(at + 2 + 2 * run, true);
      const ofRun = scale * (0.5 + readNthNibble(bytes, at + 66, run >> 1));
      putSigned(output, first + 8 * run, codebook, 8 * (field & 511), 8, ofRun, EVEN_SIGNS[field >> 9]);
    }
  },
  /** scale 2, indices' low bits 32, signs 32, indices' top bits 8, group scales 8. */
  IQ2_S(bytes, at, output, first) {
    const [codebook, scale] = [IQ2_S_CODEBOOK(), readF16(bytes, at) / 4];
    for (let run = 0; run < RUNS; run++) {
      const entry = bytes.getUint8(at + 2 + run) | (readBits(bytes, at + 66 + (run >> 2), 2 * (run & 3), 2) << 8);
      const ofRun = scale * (0.5 + readNthNibble(bytes, at + 74, run >> 1));
      putSigned(output, first + 8 * run, codebook, 8 * entry, 8, ofRun, bytes.getUint8(at + 34 + run));
    }
  },
  /** scale 2, an index for each half of a run 64, words of signs and scale 32. */
  IQ3_XXS(bytes, at, output, first) {
    const [codebook, scale] = [IQ3_XXS_CODEBOOK(), readF16(bytes, at) / 2];
    for (let half = 0; half < 2 * RUNS; half++) {
      const word = bytes.getUint32(at + 66 + 4 * (half >> 3), true);
      const signs = signsIn(word, half >> 1) >> (4 * (half & 1));
      const entry = bytes.getUint8(at + 2 + half);
      putSigned(output, first + 4 * half, codebook, 4 * entry, 4, scale * (0.5 + (word >>> 28)), signs);
    }
  },
  /** scale 2, indices' low bits 64 and top bits 8, signs 32, group scales 4. */
  IQ3_S(bytes, at, output, first) {
    const [codebook, scale] = [IQ3_S_CODEBOOK(), readF16(bytes, at)];
    for (let half = 0; half < 2 * RUNS; half++) {
      const entry = bytes.getUint8(at + 2 + half) | (readBits(bytes, at + 66 + (half >> 3), half & 7, 1) << 8);
      const ofRun = scale * (1 + 2 * readNthNibble(bytes, at + 106, half >> 3));
      putSigned(output, first + 4 * half, codebook, 4 * entry, 4, ofRun, readNthNibble(bytes, at + 74, half));
    }
  },
  /** scale 2, indices' low bits 32; then for each four runs, their top bits, a scale and the shift's sign 2. */
  IQ1_S(bytes, at, output, first) {
    const scale = readF16(bytes, at);
    for (let run = 0; run < RUNS; run++) {
      const field = bytes.getUint16(at + 34 + 2 * (run >> 2), true);
      const entry = bytes.getUint8(at + 2 + run) | (((field >> (3 * (run & 3))) & 7) << 8);
      putShifted(output, first + 8 * run, entry, scale * (1 + 2 * ((field >> 12) & 7)), field >> 15);
    }
  },
  /** indices' low bits 32, their top bits and the shift's sign 16, group scales with a quarter of the scale above each four 8. */
  IQ1_M(bytes, at, output, first) {
    let scaleBits = 0;
    for (let quarter = 0; quarter < 4; quarter++) {
      scaleBits |= readBits(bytes, at + 49 + 2 * quarter, 4, 4) << (4 * quarter);
    }
    const scale = f16ToF32(scaleBits);
    for (let run = 0; run < RUNS; run++) {
      const top = readNthNibble(bytes, at + 32, run);
      const ofGroup = (bytes.getUint16(at + 48 + 2 * (run >> 3), true) >> (3 * ((run >> 1) & 3))) & 7;
      const entry = bytes.getUint8(at + run) | ((top & 7) << 8);
      putShifted(output, first + 8 * run, entry, scale * (1 + 2 * ofGroup), top >> 3);
    }
  },
};
