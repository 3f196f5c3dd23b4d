import { decodeValues, rowBytes } from '../formats/dtypes.ts';
import { isFloatArray, readFloats, type PlainArray } from '../formats/plain-array.ts';
import { lazyRecording, type RowReader } from './lazy-recording.ts';
import type { Shelf } from './shelf.ts';
import type { DenseRecording } from './trace.ts';

/** An array that holds [rows, width] in that order. Where the shelf is full, it is left in its file if it can be. */
export async function arrayRecording(
  array: PlainArray,
  { rows, width }: Pick<DenseRecording, 'rows' | 'width'>,
  shelf: Shelf,
): Promise<DenseRecording> {
  const staysInFile = isFloatArray(array) && !shelf.hasRoomFor(rows.length * width);
  const readNow = staysInFile ? (await array.inPlace?.())?.readNow : undefined;
  if (!readNow) return shelf.put({ kind: 'dense', width, rows, values: await readFloats(array) });
  const { dtype } = array;
  const bytesOfRow = rowBytes(dtype, width);
  const read: RowReader = (first, count) => {
    const bytes = readNow(first * bytesOfRow, count * bytesOfRow);
    return dtype === 'F32' ? new Float32Array(bytes.buffer) : decodeValues(dtype, bytes, count * width);
  };
  // This opens the file, which then outlasts its name.
  readNow(0, 0);
  return lazyRecording(width, rows, read);
}
