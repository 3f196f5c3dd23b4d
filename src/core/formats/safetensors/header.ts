import type { FaultlineError } from '../../errors.ts';
import { dataViewOf, requireRange, sliceSource, type ByteSource } from '../byte-source.ts';
import { notAModelFile } from '../damage.ts';
import { rowBytes, storageType } from '../dtypes.ts';
import { fieldsOf, isRecord } from '../json.ts';
import { requireWithinLimit } from '../limits.ts';
import { parseStrictJson } from '../read-json.ts';
import { formatShape, isCount, readShape, valueCount } from '../shape.ts';
import { decodeText } from '../text.ts';

interface SafetensorsEntry {
  name: string;
  dtype: string;
  shape: number[];
  /** From the start of the file. */
  offset: number;
  size: number;
}

export interface SafetensorsHeader {
  metadata: Record<string, string>;
  entries: SafetensorsEntry[];
  /** Where the tensors' bytes begin. */
  dataOffset: number;
}

const LENGTH_BYTES = 8;

/** A 64-bit length that fits 32 bits, then the opening brace of the header. */
export function looksLikeSafetensors(start: Uint8Array): boolean {
  return start[LENGTH_BYTES] === 0x7b && start.subarray(4, LENGTH_BYTES).every((byte) => byte === 0);
}

/** Whether the entries lie inside the file is left to the caller. */
export async function readSafetensorsHeader(source: ByteSource): Promise<SafetensorsHeader> {
  const start = await source.read(0, LENGTH_BYTES + 1);
  if (!looksLikeSafetensors(start)) throw malformed(source, 'it does not begin with a header');
  const length = dataViewOf(start).getUint32(0, true);
  requireRange(source, LENGTH_BYTES, length);
  requireWithinLimit('headerBytes', length, `The header of ${source.name}, in bytes`);
  const header = parseStrictJson(decodeText(await source.read(LENGTH_BYTES, length)), `The header of ${source.name}`);
  if (!isRecord(header)) throw malformed(source, 'its header is not an object');

  const { __metadata__: metadata, ...tensors } = header;
  requireWithinLimit('tensorCount', Object.keys(tensors).length, `The number of tensors in ${source.name}`);
  const dataOffset = LENGTH_BYTES + length;
  const entries = Object.entries(tensors).map(([name, entry]) => readEntry(source, name, entry, dataOffset));
  return { metadata: readMetadata(metadata), entries, dataOffset };
}

function readEntry(source: ByteSource, name: string, entry: unknown, dataOffset: number): SafetensorsEntry {
  const { dtype, shape: listedShape, data_offsets: offsets } = fieldsOf(entry);
  const shape = readShape(listedShape);
  const [begin, end]: unknown[] = Array.isArray(offsets) ? offsets : [];
  if (typeof dtype !== 'string' || !shape || !isCount(begin) || !isCount(end) || end < begin) {
    throw malformed(source, `the entry of ${name} needs a dtype, a shape and two ascending data_offsets`);
  }
  return { name, dtype: dtype.toUpperCase(), shape, offset: dataOffset + begin, size: end - begin };
}

/** The format allows only strings, but hand-written writers leave numbers and objects unquoted. */
function readMetadata(metadata: unknown): Record<string, string> {
  const pairs = Object.entries(fieldsOf(metadata)).filter(([, value]) => value !== null);
  return Object.fromEntries(
    pairs.map(([key, value]) => [key, typeof value === 'string' ? value : JSON.stringify(value)]),
  );
}

/** The size that the entry's type and shape imply. Undefined for an unknown type. */
export function impliedSize({ dtype, shape }: Pick<SafetensorsEntry, 'dtype' | 'shape'>): number | undefined {
  return storageType(dtype) && rowBytes(dtype, valueCount(shape));
}

/** For files that are no use unless whole, such as traces: a wrong range is an error here, not a finding. */
export function entryBytes(source: ByteSource, entry: SafetensorsEntry): ByteSource {
  requireRange(source, entry.offset, entry.size);
  const implied = impliedSize(entry) ?? entry.size;
  if (implied !== entry.size) {
    const layout = `${entry.dtype} ${formatShape(entry.shape)}`;
    throw malformed(source, `${entry.name} has ${entry.size} bytes, but ${layout} takes ${implied}`);
  }
  return sliceSource(source, entry.offset, entry.size);
}

function malformed(source: ByteSource, reason: string): FaultlineError {
  return notAModelFile(source.name, 'a valid safetensors file', reason);
}
