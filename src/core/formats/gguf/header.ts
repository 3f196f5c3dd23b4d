import { FaultlineError } from '../../errors.ts';
import type { GgufValue } from '../artifact.ts';
import { requireRange, type ByteSource } from '../byte-source.ts';
import { notAModelFile } from '../damage.ts';
import { ggmlTypeName } from '../dtypes.ts';
import { LIMITS, requireWithinLimit, type Limit } from '../limits.ts';
import { isCount, readShape } from '../shape.ts';
import { Cursor } from './cursor.ts';

interface GgufEntry {
  name: string;
  /** `GGML_TYPE_57` for a type newer than this reader. */
  dtype: string;
  /** Slowest axis first: the reverse of the file's order. */
  shape: number[];
  /** From the start of the file. */
  offset: number;
}

export interface GgufHeader {
  metadata: Map<string, GgufValue>;
  /** By key: where the file has its type and value. */
  valueSpans: Map<string, [offset: number, size: number]>;
  entries: GgufEntry[];
  alignment: number;
}

const MAGIC = [0x47, 0x47, 0x55, 0x46];
const DEFAULT_ALIGNMENT = 32;
const STRING = 8;
const ARRAY = 9;
const FLOAT32 = 6;
const MAX_ARRAY_DEPTH = 4;

/** By type ID. */
const SCALARS = new Map<number, [bytes: number, get: (view: DataView, offset: number) => number | boolean]>([
  [0, [1, (view, offset) => view.getUint8(offset)]],
  [1, [1, (view, offset) => view.getInt8(offset)]],
  [2, [2, (view, offset) => view.getUint16(offset, true)]],
  [3, [2, (view, offset) => view.getInt16(offset, true)]],
  [4, [4, (view, offset) => view.getUint32(offset, true)]],
  [5, [4, (view, offset) => view.getInt32(offset, true)]],
  [FLOAT32, [4, (view, offset) => view.getFloat32(offset, true)]],
  [7, [1, (view, offset) => view.getUint8(offset) !== 0]],
  [10, [8, (view, offset) => Number(view.getBigUint64(offset, true))]],
  [11, [8, (view, offset) => Number(view.getBigInt64(offset, true))]],
  [12, [8, (view, offset) => view.getFloat64(offset, true)]],
]);

export function looksLikeGguf(start: Uint8Array): boolean {
  return MAGIC.every((byte, index) => start[index] === byte);
}

export async function readGgufHeader(source: ByteSource): Promise<GgufHeader> {
  if (!looksLikeGguf(await source.read(0, MAGIC.length))) throw malformed(source, 'it does not begin with "GGUF"');
  const cursor = new Cursor(source);
  await cursor.load(24);
  cursor.position += MAGIC.length;
  requireVersion(source, cursor.u32());
  const tensorCount = readCount(cursor, 'tensorCount', 'tensors');
  const keyCount = readCount(cursor, 'metadataKeys', 'metadata keys');

  const metadata = new Map<string, GgufValue>();
  const valueSpans: GgufHeader['valueSpans'] = new Map();
  const budget = { values: 4 * LIMITS.arrayLength };
  for (let index = 0; index < keyCount; index++) {
    const [key] = await cursor.strings(1);
    const start = cursor.position;
    await cursor.load(4);
    const type = cursor.u32();
    const [value] = await readValues(cursor, type, 1, 0, budget);
    if (metadata.has(key)) throw malformed(source, `it has the key "${key.slice(0, 80)}" twice`);
    metadata.set(key, type === FLOAT32 ? shortestDecimal(value as number) : value);
    valueSpans.set(key, [start, cursor.position - start]);
  }
  const entries: GgufEntry[] = [];
  for (let index = 0; index < tensorCount; index++) entries.push(await readEntry(cursor));

  const alignment = metadata.get('general.alignment') ?? DEFAULT_ALIGNMENT;
  if (!isCount(alignment) || !Number.isInteger(Math.log2(alignment))) {
    throw malformed(source, 'its alignment is not a power of two');
  }
  const dataOffset = Math.ceil(cursor.position / alignment) * alignment;
  for (const entry of entries) entry.offset += dataOffset;
  return { metadata, valueSpans, entries, alignment };
}

function requireVersion(source: ByteSource, version: number): void {
  if (version === 2 || version === 3) return;
  const isBigEndian = version === 2 << 24 || version === 3 << 24;
  if (!isBigEndian && (version === 0 || version > 255)) throw malformed(source, `its version is ${version}`);
  const kind = isBigEndian ? 'a big-endian GGUF file' : `a GGUF file of version ${version}`;
  const message = `${source.name} is ${kind}. Faultline reads little-endian versions 2 and 3: convert the model again.`;
  throw new FaultlineError('unsupported-format', message, { file: source.name });
}

function readCount(cursor: Cursor, limit: Limit, what: string): number {
  const count = cursor.u64();
  const { source } = cursor;
  if (count >= 2 ** 32) throw malformed(source, `it claims ${count} ${what}`);
  requireRange(source, cursor.position, count);
  requireWithinLimit(limit, count, `The number of ${what} in ${source.name}`);
  return count;
}

/** `budget` bounds the values of all arrays together, since each takes more memory than it does bytes in the file. */
async function readValues(
  cursor: Cursor,
  type: number,
  count: number,
  depth: number,
  budget: { values: number },
): Promise<GgufValue[]> {
  budget.values -= type === ARRAY ? 8 * count : count;
  if (budget.values < 0) throw malformed(cursor.source, 'its metadata holds more values than any model needs');
  if (type === STRING) return cursor.strings(count);
  const scalar = SCALARS.get(type);
  if (scalar) {
    await cursor.load(count * scalar[0]);
    return Array.from({ length: count }, () => cursor.take(...scalar));
  }
  if (type !== ARRAY) throw malformed(cursor.source, `its metadata has the unknown type ${type}`);
  if (depth === MAX_ARRAY_DEPTH) throw malformed(cursor.source, 'its metadata is nested too deeply');
  const arrays: GgufValue[] = [];
  while (arrays.length < count) {
    await cursor.load(12);
    const itemType = cursor.u32();
    arrays.push(
      await readValues(cursor, itemType, readCount(cursor, 'arrayLength', 'array entries'), depth + 1, budget),
    );
  }
  return arrays;
}

/** The number that the writer meant: an F32 holds 1e-5 as 0.00000999999974. */
function shortestDecimal(value: number): number {
  for (let digits = 1; digits < 10; digits++) {
    const rounded = Number(value.toPrecision(digits));
    if (Math.fround(rounded) === value) return rounded;
  }
  return value;
}

async function readEntry(cursor: Cursor): Promise<GgufEntry> {
  const [name] = await cursor.strings(1);
  await cursor.load(4);
  const rank = cursor.u32();
  if (rank > LIMITS.tensorRank) throw malformed(cursor.source, `${name.slice(0, 80)} has ${rank} axes`);
  await cursor.load(8 * rank + 12);
  const shape = readShape(Array.from({ length: rank }, () => cursor.u64()).reverse());
  const typeId = cursor.u32();
  const offset = cursor.u64();
  if (!shape || !isCount(offset)) {
    throw malformed(cursor.source, `${name.slice(0, 80)} has an impossible shape or offset`);
  }
  return { name, dtype: ggmlTypeName(typeId) ?? `GGML_TYPE_${typeId}`, shape, offset };
}

function malformed(source: ByteSource, reason: string): FaultlineError {
  return notAModelFile(source.name, 'a valid GGUF file', reason);
}
