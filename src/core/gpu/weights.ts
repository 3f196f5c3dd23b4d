import { bf16ToF32, f16ToF32, f32ToBf16, f32ToF16 } from '../compute/floats.ts';
import { rowBytes, storageType } from '../formats/dtypes.ts';
import { VALUE_BYTES } from '../memory-budget.ts';
import { readWhole, type Weight } from '../model/weight.ts';
import type { Commands } from './commands.ts';

/** The storage types that have WGSL in kernels/weights/. */
export const PACKED_TYPES = ['F32', 'F16', 'BF16', 'Q8_0', 'Q4_0', 'Q5_0', 'Q4_K', 'Q5_K', 'Q6_K', 'MXFP4'];

const SLAB_BYTES = 8 << 20;

/** A weight matrix on the GPU, split by rows where it is above the binding limit. */
export interface GpuMatrix {
  dtype: string;
  rows: number;
  columns: number;
  /** The 32-bit words from one row to the next. */
  rowWords: number;
  parts: { buffer: GPUBuffer; firstRow: number; rows: number }[];
}

/** Stored bytes are copied in units, each to the start of a word. */
interface RowLayout {
  unitBytes: number;
  paddedUnitBytes: number;
  unitsPerRow: number;
  /** Where a unit begins in its padded place. */
  lead: number;
}

/** WGSL reads whole words, so each block is padded to one, and each row of floats to a quad of values. */
function rowLayout(dtype: string, columns: number): RowLayout {
  const { blockValues = 1, blockBytes = 0 } = storageType(dtype) ?? {};
  if (blockValues === 1) {
    const paddedUnitBytes = rowBytes(dtype, 4 * Math.ceil(columns / 4));
    return { unitBytes: rowBytes(dtype, columns), paddedUnitBytes, unitsPerRow: 1, lead: 0 };
  }
  const padding = (4 - (blockBytes % 4)) % 4;
  // The odd bytes are the scale, which comes first in a 32-value block and last in a Q6_K one.
  const lead = blockValues === 32 ? padding : 0;
  const unitsPerRow = Math.ceil(columns / blockValues);
  return { unitBytes: blockBytes, paddedUnitBytes: blockBytes + padding, unitsPerRow, lead };
}

function padUnits(bytes: Uint8Array, { unitBytes, paddedUnitBytes, lead }: RowLayout): ArrayBufferView {
  if (unitBytes === paddedUnitBytes) return bytes;
  // Two bytes at a time, where all lengths are even.
  const step = unitBytes % 2 === 0 && bytes.byteOffset % 2 === 0 ? 2 : 1;
  const paddedLength = ((bytes.length / unitBytes) * paddedUnitBytes) / step;
  const source = step === 2 ? new Uint16Array(bytes.buffer, bytes.byteOffset, bytes.length / 2) : bytes;
  const padded = step === 2 ? new Uint16Array(paddedLength) : new Uint8Array(paddedLength);
  const [unitLength, gap] = [unitBytes / step, (paddedUnitBytes - unitBytes) / step];
  for (let from = 0, to = lead / step; from < source.length; to += gap) {
    for (const end = from + unitLength; from < end;) padded[to++] = source[from++];
  }
  return padded;
}

/** A 16-bit matrix comes as F32 where it was transposed, as GPT-2's are. It goes back to its type if no value changes. */
async function narrowAgain(weight: Weight): Promise<Weight> {
  const { rows, columns, packedType, stored } = weight;
  if (packedType !== 'F32' || !['F16', 'BF16'].includes(stored.dtype)) return weight;
  const [narrow, widen] = stored.dtype === 'F16' ? [f32ToF16, f16ToF32] : [f32ToBf16, bf16ToF32];
  const bits = new Uint16Array(rows * columns);
  const slabRows = Math.ceil(SLAB_BYTES / (columns * VALUE_BYTES));
  for (let row = 0; row < rows; row += slabRows) {
    const values = await weight.readRows(row, Math.min(slabRows, rows - row));
    for (let index = 0, at = row * columns; index < values.length; index++, at++) {
      bits[at] = narrow(values[index]);
      if (widen(bits[at]) !== values[index]) return weight;
    }
  }
  const readPacked: Weight['readPacked'] = async (firstRow, rowCount) =>
    new Uint8Array(bits.buffer, 2 * firstRow * columns, 2 * rowCount * columns);
  return { ...weight, packedType: stored.dtype, readPacked };
}

/** What a matrix takes on the GPU, unless it can be narrowed again. It reads nothing. */
export function mostMatrixBytes({ packedType, rows, columns }: Weight): number {
  const { paddedUnitBytes, unitsPerRow } = rowLayout(PACKED_TYPES.includes(packedType) ? packedType : 'F32', columns);
  return rows * unitsPerRow * paddedUnitBytes;
}

/** Reads and uploads a slab at a time. Types without a kernel are widened to F32. */
export async function uploadMatrix(commands: Commands, original: Weight): Promise<GpuMatrix> {
  const weight = await narrowAgain(original);
  const { name, rows, columns } = weight;
  const isPacked = PACKED_TYPES.includes(weight.packedType);
  const dtype = isPacked ? weight.packedType : 'F32';
  const layout = rowLayout(dtype, columns);
  const stride = layout.paddedUnitBytes * layout.unitsPerRow;
  const partRows = commands.buffers.rowsPerBinding(stride, `One row of ${name}`);
  const slabRows = Math.ceil(SLAB_BYTES / stride);

  async function readSlab(firstRow: number, rowCount: number): Promise<ArrayBufferView> {
    const slab = await (isPacked ? weight.readPacked(firstRow, rowCount) : weight.readRows(firstRow, rowCount));
    return padUnits(new Uint8Array(slab.buffer, slab.byteOffset, slab.byteLength), layout);
  }

  const parts: GpuMatrix['parts'] = [];
  for (let firstRow = 0; firstRow < rows; firstRow += partRows) {
    const count = Math.min(partRows, rows - firstRow);
    let buffer: GPUBuffer | undefined;
    for (let row = 0; row < count; row += slabRows) {
      const slab = await readSlab(firstRow + row, Math.min(slabRows, count - row));
      await commands.run(() => {
        buffer ??= commands.buffers.create('storage', count * stride, name);
        commands.write(buffer, row * stride, slab);
      });
    }
    if (buffer) parts.push({ buffer, firstRow, rows: count });
  }
  return { dtype, rows, columns, rowWords: stride / 4, parts };
}

/** The matrix with no parts but those of `count` rows from `first` on. */
export async function uploadMatrixRows(
  commands: Commands,
  weight: Weight,
  first: number,
  count: number,
): Promise<GpuMatrix> {
  const some = await uploadMatrix(commands, {
    ...weight,
    rows: count,
    readPacked: (firstRow, rowCount) => weight.readPacked(first + firstRow, rowCount),
    readRows: (firstRow, rowCount) => weight.readRows(first + firstRow, rowCount),
  });
  return {
    ...some,
    rows: weight.rows,
    parts: some.parts.map((part) => ({ ...part, firstRow: first + part.firstRow })),
  };
}

/** A norm's weight, a bias or another small weight, as F32. */
export async function uploadVector(commands: Commands, weight: Weight): Promise<GPUBuffer> {
  const values = await readWhole(weight);
  commands.buffers.rowsPerBinding(values.length * VALUE_BYTES, weight.name);
  return commands.run(() => {
    const buffer = commands.buffers.create('storage', values.length * VALUE_BYTES, weight.name);
    commands.write(buffer, 0, values);
    return buffer;
  });
}
