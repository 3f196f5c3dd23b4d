// Sums over stored values, taken inside the SIMD module, so that the values are never decoded into an array.
import { JOB_KIND, runJob } from '../compute/simd/jobs.ts';
import { growingArea, simd } from '../compute/simd/module.ts';
import { CHUNK_VALUES, chunkArea, simdType } from './decode/simd.ts';
import { decodeValues, rowBytes } from './dtypes.ts';

/** The last four are over the finite values. */
export interface ValueTotals {
  nonFinite: number;
  min: number;
  max: number;
  sum: number;
  sumSquares: number;
}

/** Rows of values as they are stored, each padded to whole blocks. */
export interface PackedRows {
  dtype: string;
  bytes: Uint8Array;
}

export function packValues(values: Float32Array): PackedRows {
  return { dtype: 'F32', bytes: new Uint8Array(values.buffer, values.byteOffset, values.byteLength) };
}

/** Of the first `count` values in `bytes`, in any type that can be decoded. */
export function totalsOf(dtype: string, bytes: Uint8Array, count: number): ValueTotals {
  const { type, ...packed } = inSimdType({ dtype, bytes }, 1, count);
  const instance = simd();
  const area = chunkArea();
  const runBytes = rowBytes(packed.dtype, instance.kernels.RUN_VALUES.value);
  const totals = instance.doubles(area.values, 5);
  totals.set([0, Infinity, -Infinity, 0, 0]);
  for (let first = 0; first < count; first += CHUNK_VALUES) {
    const length = Math.min(CHUNK_VALUES, count - first);
    const chunk = packed.bytes.subarray(rowBytes(packed.dtype, first), rowBytes(packed.dtype, first + length));
    instance.kernels.addTotals(type, instance.place(chunk, area.packed), runBytes, length, area.values);
  }
  const [nonFinite, min, max, sum, sumSquares] = totals;
  return { nonFinite, min, max, sum, sumSquares };
}

/** Rows are measured in segments of this many values: one K-quant block, or eight small ones. */
export const SEGMENT_VALUES = 256;

/** Three doubles. */
const ENERGIES_BYTES = 24;
/** A thread takes about this many values at a time. */
const UNIT_VALUES = 32_768;
/** Decoding and measuring a pair of values takes as long as so many of a product's. */
const MULTIPLICATIONS_PER_VALUE = 12;

const segmentAreas = { candidate: growingArea(), source: growingArea(), energies: growingArea() };

/**
 * Gives [rows, segments of a row, 3]: the sums of squares of the candidate, of the source and of their difference.
 * The next call overwrites it. Both sides must fit in the module's memory, so pass a slab at a time.
 */
export function segmentEnergies(
  candidate: PackedRows,
  source: PackedRows,
  rows: number,
  columns: number,
): Float64Array {
  const instance = simd();
  const argumentsOf = (side: PackedRows, area: (bytes: number) => number): number[] => {
    const { type, dtype, bytes } = inSimdType(side, rows, columns);
    return [type, instance.place(bytes, area(bytes.length)), rowBytes(dtype, columns), rowBytes(dtype, SEGMENT_VALUES)];
  };
  const sides = [...argumentsOf(candidate, segmentAreas.candidate), ...argumentsOf(source, segmentAreas.source)];
  const segments = rows * Math.ceil(columns / SEGMENT_VALUES);
  const energies = segmentAreas.energies(ENERGIES_BYTES * segments);
  const rowsPerUnit = Math.ceil(UNIT_VALUES / Math.max(1, columns));
  runJob({
    kind: JOB_KIND.energies,
    arguments: [...sides, rows, columns, SEGMENT_VALUES, rowsPerUnit, energies],
    units: Math.ceil(rows / rowsPerUnit),
    multiplications: MULTIPLICATIONS_PER_VALUE * rows * columns,
  });
  return instance.doubles(energies, 3 * segments);
}

/** The types that the module lacks have no padding: only RDRR's Q4_K has any. */
function inSimdType({ dtype, bytes }: PackedRows, rows: number, columns: number): PackedRows & { type: number } {
  const type = simdType(dtype);
  if (type === undefined) return inSimdType(packValues(decodeValues(dtype, bytes, rows * columns)), rows, columns);
  const size = rows * rowBytes(dtype, columns);
  if (bytes.length < size) throw new RangeError(`${rows} x ${columns} ${dtype} values need ${size} bytes.`);
  return { type, dtype, bytes: bytes.subarray(0, size) };
}
