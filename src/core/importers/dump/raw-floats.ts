// NumPy has no BF16, so users save its bits as 16-bit integers. Runtimes in C do the same with F16.
import { dataViewOf } from '../../formats/byte-source.ts';
import type { PlainArray } from '../../formats/plain-array.ts';
import { formatShape, valueCount } from '../../formats/shape.ts';

const SAMPLE_SIZE = 4096;
/** Fewer values do not tell floats from token IDs. */
const LEAST_VALUES = 32;
/** The middle half of a tensor's magnitudes spans about 2 octaves. Read as BF16, that of F16 spans 8 times as many. */
const MOST_OCTAVES = 6;
/** The biased BF16 exponents of 2^-20 and 2^8. Read as BF16, token IDs under 13,000 lie below. */
const USUAL_EXPONENTS = [107, 135];

/** Gives arrays of 16-bit integers that hold the bits of floats their float type. */
export async function withRawFloats(arrays: readonly PlainArray[]): Promise<PlainArray[]> {
  const candidates = arrays.filter(({ dtype, shape }) => /^[IU]16$/.test(dtype) && valueCount(shape) >= LEAST_VALUES);
  const types = new Map<PlainArray, string>();
  for (const array of candidates) {
    const type = floatTypeOf(await array.readBytes());
    if (type) types.set(array, type);
  }
  // One runtime wrote them all. A tensor that a fault has filled with zeros or NaN is known by one of its shape.
  const halves = [...types.values()].filter((type) => type === 'F16').length;
  const dtype = 2 * halves >= types.size ? 'F16' : 'BF16';
  const shapes = new Set([...types.keys()].map(({ shape }) => formatShape(shape)));
  const isFloats = (array: PlainArray): boolean => candidates.includes(array) && shapes.has(formatShape(array.shape));
  return arrays.map((array) => (isFloats(array) ? { ...array, dtype } : array));
}

function floatTypeOf(bytes: Uint8Array): 'BF16' | 'F16' | null {
  const view = dataViewOf(bytes);
  const count = Math.min(bytes.length / 2, SAMPLE_SIZE);
  const words = Array.from({ length: count }, (_, index) => view.getUint16(bytes.length - 2 * (index + 1), true));
  const nonzero = words.filter((word) => (word & 0x7fff) !== 0);
  if (nonzero.length < LEAST_VALUES / 2) return null;
  const exponents = nonzero.map((word) => (word >> 7) & 0xff).sort((a, b) => a - b);
  const [low, high] = [0.25, 0.75].map((share) => exponents[Math.floor(share * exponents.length)]);
  if (high - low <= MOST_OCTAVES && low >= USUAL_EXPONENTS[0] && low <= USUAL_EXPONENTS[1]) return 'BF16';
  const negativeShare = nonzero.filter((word) => word >= 0x8000).length / nonzero.length;
  return negativeShare > 0.4 ? 'F16' : null;
}
