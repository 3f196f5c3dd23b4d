// Q4_K: eight groups of 32 values, each value = scale * code - minimum, with a code from 0 to 15. A group's scale and
// minimum are 6-bit multiples of two F16 numbers that the block shares.
import { f16ToF32, f32ToF16 } from '../compute/floats.ts';

const GROUPS = 8;
const GROUP_VALUES = 32;
const LARGEST_CODE = 15;
const LARGEST_FIELD = 63;

const scales = new Float64Array(GROUPS);
const minimums = new Float64Array(GROUPS);
const scaleFields = new Uint8Array(GROUPS);
const minimumFields = new Uint8Array(GROUPS);
const codes = new Uint8Array(GROUPS * GROUP_VALUES);

/** In bytes: scale 2, minimum scale 2, group fields 12, values 128. */
export function encodeQ4K(values: Float32Array, first: number, output: DataView, at: number): void {
  for (let group = 0; group < GROUPS; group++) fitGroup(values, first + group * GROUP_VALUES, group);
  const scaleUnit = storeFields(scales, scaleFields, output, at);
  const minimumUnit = storeFields(minimums, minimumFields, output, at + 2);
  packFields(output, at + 4);

  for (let group = 0; group < GROUPS; group++) {
    const inverse = 1 / (scaleUnit * scaleFields[group] || Infinity);
    const minimum = minimumUnit * minimumFields[group];
    for (let index = group * GROUP_VALUES; index < (group + 1) * GROUP_VALUES; index++) {
      codes[index] = nearestCode((values[first + index] + minimum) * inverse);
    }
  }
  // Two groups share 32 bytes: the first has the low nibbles.
  for (let byte = 0; byte < 128; byte++) {
    const low = 64 * (byte >> 5) + (byte & 31);
    output.setUint8(at + 16 + byte, codes[low] | (codes[low + GROUP_VALUES] << 4));
  }
}

function nearestCode(level: number): number {
  return Math.max(0, Math.min(LARGEST_CODE, Math.floor(level + 0.5)));
}

/** Spreads the codes over the group's range, then fits the line through them by least squares. */
function fitGroup(values: Float32Array, first: number, group: number): void {
  // The format subtracts the minimum and stores no sign for it, so the range always reaches down to zero.
  let lowest = 0;
  let highest = values[first];
  for (let index = first; index < first + GROUP_VALUES; index++) {
    lowest = Math.min(lowest, values[index]);
    highest = Math.max(highest, values[index]);
  }
  scales[group] = (highest - lowest) / LARGEST_CODE;
  minimums[group] = -lowest;
  if (highest === lowest) return;

  const inverse = 1 / scales[group];
  let codeSum = 0;
  let codeSquares = 0;
  let valueSum = 0;
  let products = 0;
  for (let index = first; index < first + GROUP_VALUES; index++) {
    const code = nearestCode((values[index] - lowest) * inverse);
    codeSum += code;
    codeSquares += code * code;
    valueSum += values[index];
    products += code * values[index];
  }
  const slope = (GROUP_VALUES * products - codeSum * valueSum) / (GROUP_VALUES * codeSquares - codeSum * codeSum);
  const intercept = (valueSum - slope * codeSum) / GROUP_VALUES;
  if (slope > 0 && Number.isFinite(slope) && intercept <= 0) {
    scales[group] = slope;
    minimums[group] = -intercept;
  }
}

/** Writes the F16 unit of `numbers`, fills `fields` with their multiples of it, and returns it. */
function storeFields(numbers: Float64Array, fields: Uint8Array, output: DataView, at: number): number {
  let largest = 0;
  for (const number of numbers) largest = Math.max(largest, number);
  const unitBits = f32ToF16(largest / LARGEST_FIELD);
  output.setUint16(at, unitBits, true);
  const unit = f16ToF32(unitBits);
  for (let group = 0; group < GROUPS; group++) {
    fields[group] = unit > 0 ? Math.min(LARGEST_FIELD, Math.round(numbers[group] / unit)) : 0;
  }
  return unit;
}

/** Groups 0 to 3 have a byte for each field; the two spare bits of those bytes go to groups 4 to 7. */
function packFields(output: DataView, at: number): void {
  for (let group = 0; group < 4; group++) {
    const [laterScale, laterMinimum] = [scaleFields[group + 4], minimumFields[group + 4]];
    output.setUint8(at + group, scaleFields[group] | ((laterScale >> 4) << 6));
    output.setUint8(at + 4 + group, minimumFields[group] | ((laterMinimum >> 4) << 6));
    output.setUint8(at + 8 + group, (laterScale & 15) | ((laterMinimum & 15) << 4));
  }
}
