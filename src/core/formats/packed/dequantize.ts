import { once } from '../../once.ts';
import type { StoredTensor } from '../artifact.ts';
import { computedSource } from '../computed-source.ts';
import { FP4_LEVELS } from '../decode/nonlinear-quants.ts';
import { decodeValues } from '../dtypes.ts';
import { allValues, readBitGrid, readGrid } from './grids.ts';
import {
  isBitGrid,
  isInteger,
  typeOfPacking,
  type CodeKind,
  type Grid,
  type Packing,
  type Unpacking,
} from './packing.ts';

/** `steps`: how far each value is from the next that it could have had. `levels`: the codes, before any scale. */
export type Quantity = 'values' | 'steps' | 'levels';

const everyByte = (): Uint8Array => Uint8Array.from({ length: 256 }, (_, byte) => byte);

const LEVELS: Record<CodeKind, () => Float32Array> = {
  int: once(() => Float32Array.from(everyByte())),
  signed: once(() => decodeValues('I8', everyByte(), 256)),
  fp4: once(() => Float32Array.from(FP4_LEVELS)),
  fp8: once(() => decodeValues('F8_E4M3', everyByte(), 256)),
  'fp8-e5m2': once(() => decodeValues('F8_E5M2', everyByte(), 256)),
};

/** The matrix as one tensor, under the name of its codes. Its bytes are F32. */
export function packedTensor(packing: Packing, unpacking: Unpacking = {}, quantity: Quantity = 'values'): StoredTensor {
  const { tensor } = packing.codes;
  const bytes = computedSource(tensor.bytes.name, packing.codes, rowReader(packing, unpacking, quantity));
  return { ...tensor, dtype: typeOfPacking(packing), shape: packing.shape, bytes, packing };
}

/** The group of each column. */
export async function groupsOf(packing: Packing, unpacking: Unpacking = {}): Promise<Int32Array> {
  const { groupIndex, codes, scales } = packing;
  const { groupSize = packing.groupSize, ignoreGroupIndex } = unpacking;
  const listed = groupIndex && !ignoreGroupIndex && !unpacking.groupSize ? await allValues(groupIndex) : null;
  const groupOf = (column: number): number => listed?.[column] ?? Math.floor(column / groupSize);
  return new Int32Array(codes.columns).map((_, column) => Math.max(0, Math.min(scales.columns - 1, groupOf(column))));
}

function rowReader(
  packing: Packing,
  unpacking: Unpacking,
  quantity: Quantity,
): (firstRow: number, rowCount: number) => Promise<Float32Array> {
  const codeGrid = { ...packing.codes, order: unpacking.order ?? packing.codes.order };
  const { columns } = codeGrid;
  const groupCount = packing.scales.columns;
  const readGroups = once(() => groupsOf(packing, unpacking));
  const readLevels = once(() => (quantity === 'steps' ? gapsOf(packing) : LEVELS[packing.kind]()));
  // Each expert of a stack begins a block of its own.
  const height = packing.shape[packing.shape.length - 2];
  const blockRows = Math.min(packing.blockRows, height);
  const blockOf = (row: number): number =>
    Math.floor(row / height) * Math.ceil(height / blockRows) + Math.floor((row % height) / blockRows);

  return async (firstRow, rowCount) => {
    const values = new Float32Array(rowCount * columns);
    if (rowCount === 0) return values;
    const isSameForAll = quantity === 'steps' && isInteger(packing);
    const codes = isSameForAll ? new Uint8Array(values.length) : await readBitGrid(codeGrid, firstRow, rowCount);
    const levels = readLevels();
    if (quantity === 'levels') return values.map((_, at) => levels[codes[at]]);

    const firstBlock = blockOf(firstRow);
    const blocks = blockOf(firstRow + rowCount - 1) + 1 - firstBlock;
    const scales = await readScales(packing, unpacking, firstBlock, blocks);
    const offsets =
      quantity === 'steps'
        ? new Float64Array(scales.length)
        : await readOffsets(packing, unpacking, scales, firstBlock, blocks);
    const groups = await readGroups();
    for (let row = 0; row < rowCount; row++) {
      const block = (blockOf(firstRow + row) - firstBlock) * groupCount;
      for (let column = 0, at = row * columns; column < columns; column++, at++) {
        const group = block + groups[column];
        values[at] = levels[codes[at]] * scales[group] + offsets[group];
      }
    }
    return values;
  };
}

/** By code: the distance to the next level away from zero, or at the last, to the one before. */
function gapsOf(packing: Packing): Float32Array {
  const levels = LEVELS[packing.kind]();
  if (isInteger(packing)) return levels.map(() => 1);
  const signBit = levels.length / 2;
  return levels.map((_, code) => {
    const size = code % signBit;
    const above = levels[size + 1] - levels[size];
    return above > 0 && above < Infinity ? above : levels[size] - levels[size - 1];
  });
}

/** [count, columns] of the grid, with any transposition that `mistake` names. */
async function readTurned(
  grid: Grid,
  mistake: string | undefined,
  first: number,
  count: number,
): Promise<Float32Array> {
  const { rows, columns, isTransposed } = grid;
  if (mistake === 'transposed') return readGrid({ ...grid, isTransposed: !isTransposed }, first, count);
  if (mistake !== 'transposed-inverse') return readGrid(grid, first, count);
  const stored = await allValues(grid.tensor);
  const [height, width] = isTransposed ? [columns, rows] : [rows, columns];
  return new Float32Array(count * columns).map((_, at) => {
    const [row, column] = [first + Math.floor(at / columns), at % columns];
    const place = isTransposed ? column * rows + row : row * columns + column;
    return stored[(place % height) * width + Math.floor(place / height)];
  });
}

async function readScales(packing: Packing, unpacking: Unpacking, first: number, count: number): Promise<Float32Array> {
  const stored = await readTurned(packing.scales, unpacking.scales, first, count);
  const isInverted = unpacking.scales === 'inverted';
  if (!packing.divisor) return isInverted ? stored.map((scale) => 1 / scale) : stored;
  // Of two scales, it is the outer one that some formats multiply by and others divide by.
  const [divisor] = await allValues(packing.divisor);
  return stored.map((scale) => (isInverted ? scale * divisor : scale / divisor));
}

/** What is added to each group's scaled levels, from its zero point and its own offset. */
async function readOffsets(
  { zeros, offsets }: Packing,
  unpacking: Unpacking,
  scales: Float32Array,
  first: number,
  count: number,
): Promise<Float64Array> {
  const { zeroShift = 0, zeroOrder } = unpacking;
  let points: ArrayLike<number>;
  if (typeof zeros === 'number') points = new Float32Array(scales.length).fill(zeros);
  else if (isBitGrid(zeros)) points = await readBitGrid({ ...zeros, order: zeroOrder ?? zeros.order }, first, count);
  else points = await readGrid(zeros, first, count);
  const hasOwn = offsets && unpacking.offsets !== 'ignored';
  const own = hasOwn ? await readTurned(offsets, unpacking.offsets, first, count) : null;
  const sums = new Float64Array(scales.length);
  for (let at = 0; at < sums.length; at++) sums[at] = (own ? own[at] : 0) - (points[at] + zeroShift) * scales[at];
  return sums;
}
