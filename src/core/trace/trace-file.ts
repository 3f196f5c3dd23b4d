import { FaultlineError } from '../errors.ts';
import { joinSources, memorySource, type ByteSource } from '../formats/byte-source.ts';
import { isRecord } from '../formats/json.ts';
import { requireWithinLimit } from '../formats/limits.ts';
import { readNumbers, type PlainArray } from '../formats/plain-array.ts';
import { parseJson } from '../formats/read-json.ts';
import { safetensorsArrays } from '../formats/safetensors/arrays.ts';
import { readSafetensorsHeader, type SafetensorsHeader } from '../formats/safetensors/header.ts';
import { writeSafetensorsHeader } from '../formats/safetensors/write.ts';
import { formatShape, isCount, valueCount } from '../formats/shape.ts';
import { VALUE_BYTES } from '../memory-budget.ts';
import { listSome } from '../wording.ts';
import { arrayRecording } from './array-recording.ts';
import { isOutputStep, parseStepName, splitStepName } from './boundaries.ts';
import { readRows } from './lazy-recording.ts';
import { Shelf } from './shelf.ts';
import { formatTraceMetadata, parseTraceMetadata } from './trace-metadata.ts';
import {
  addNote,
  consecutiveRows,
  setAside,
  type DenseRecording,
  type Recording,
  type SampledRecording,
  type Trace,
} from './trace.ts';

const TRACE_FORMAT = 'faultline-trace/1';

// A sparse step has a tensor NAME.rows. A sampled one has NAME.rows, NAME.samples and the metadata NAME.sampled.
const ROWS = '.rows';
const SAMPLES = '.samples';
const SAMPLED = '.sampled';
const SUMMARY_KEYS = ['sum', 'min', 'max', 'mean', 'std'] as const;

export function writeTraceFile(trace: Trace): Uint8Array {
  const { header, tensors } = layOut(trace);
  const file = new Uint8Array(tensors.reduce((total, { size }) => total + size, header.length));
  file.set(header);
  let offset = header.length;
  for (const { size, bytesAt } of tensors) {
    file.set(bytesAt(0, size), offset);
    offset += size;
  }
  return file;
}

/** The same file, made piece by piece as it is read. */
export function traceFileSource(trace: Trace, name: string): ByteSource {
  const { header, tensors } = layOut(trace);
  const sources = tensors.map(({ size, bytesAt }): ByteSource => ({
    name,
    size,
    read: async (offset, length) => bytesAt(offset, length),
  }));
  return joinSources(name, [memorySource(name, header), ...sources]);
}

interface FileTensor {
  name: string;
  dtype: string;
  shape: number[];
  size: number;
  bytesAt: (offset: number, length: number) => Uint8Array;
}

function layOut({ tokens, recordings, metadata }: Trace): { header: Uint8Array; tensors: FileTensor[] } {
  const strings: Record<string, string> = { format: TRACE_FORMAT, ...formatTraceMetadata(metadata) };
  const tensors = tokens ? [integerTensor('tokens', tokens)] : [];
  if (!tokens) strings.tokens = 'unknown';
  for (const [name, recording] of recordings) {
    const { rows, width } = recording;
    if (recording.kind === 'sampled' || rows.length !== tokens?.length) tensors.push(integerTensor(name + ROWS, rows));
    if (recording.kind === 'dense') {
      tensors.push(denseTensor(name, recording));
      continue;
    }
    const { samples, resolution, summary } = recording;
    const data = Float64Array.from(samples.flatMap(({ token, dim, value }) => [token, dim, value]));
    tensors.push({ name: name + SAMPLES, dtype: 'F64', shape: [samples.length, 3], ...heldBytes(data) });
    // JSON has no NaN or infinity, so those are written as strings.
    strings[name + SAMPLED] = JSON.stringify({ width, resolution, summary }, (_, value: unknown) =>
      typeof value === 'number' && !Number.isFinite(value) ? String(value) : value,
    );
  }
  return { header: writeSafetensorsHeader(tensors, strings), tensors };
}

function heldBytes({ buffer, byteOffset, byteLength }: ArrayBufferView): Pick<FileTensor, 'size' | 'bytesAt'> {
  return { size: byteLength, bytesAt: (offset, length) => new Uint8Array(buffer, byteOffset + offset, length) };
}

function integerTensor(name: string, values: number[]): FileTensor {
  return { name, dtype: 'I32', shape: [values.length], ...heldBytes(Int32Array.from(values)) };
}

function denseTensor(name: string, recording: DenseRecording): FileTensor {
  const { rows, width } = recording;
  const rowBytes = width * VALUE_BYTES;
  function bytesAt(offset: number, length: number): Uint8Array {
    const first = Math.floor(offset / rowBytes);
    const values = readRows(recording, first, Math.ceil((offset + length) / rowBytes) - first);
    return heldBytes(values).bytesAt(offset - first * rowBytes, length);
  }
  return { name, dtype: 'F32', shape: [rows.length, width], size: rows.length * rowBytes, bytesAt };
}

/** In this version of the format or any other. */
export function claimsToBeTrace({ format }: SafetensorsHeader['metadata']): boolean {
  return format?.startsWith('faultline-trace/') ?? false;
}

/** Whether it holds one sequence under the names of a trace. Only a trace has sparse tensors, whatever else it holds. */
export function isReadAsTraceFile({ metadata, entries }: SafetensorsHeader): boolean {
  const names = entries.map(({ name }) => name.replace(/\.(rows|samples)$/, '')).filter((name) => name !== 'tokens');
  const tokens = entries.find(({ name }) => name === 'tokens');
  const saysSo = claimsToBeTrace(metadata);
  const isSparse = entries.some(({ name }) => name.endsWith(ROWS));
  if (saysSo && (metadata.format !== TRACE_FORMAT || isSparse || metadata.order)) return true;
  if (!names.every((name) => parseStepName(name))) return false;
  if (!tokens) return saysSo;
  // Which tokens a few rows of the output are of, only `promptTokens` or their values can say.
  const hasSomeOutputs = entries.some(({ name, shape }) => {
    const rows = valueCount(shape.slice(0, -1));
    return isOutputStep(name) && rows > 1 && rows < valueCount(tokens.shape);
  });
  return !isBatch(tokens.shape) && (!hasSomeOutputs || isSparse || metadata.promptTokens !== undefined);
}

function isBatch(shape: readonly number[]): boolean {
  return shape.filter((size) => size > 1).length > 1;
}

/** `wants` can leave steps unread, by name. What the shelf has no room for stays in the file until it is needed. */
export async function readTraceFile(
  source: ByteSource,
  wants: (name: string) => boolean = () => true,
  shelf = new Shelf(),
): Promise<Trace> {
  const header = await readSafetensorsHeader(source);
  const file = source.name;
  const { format } = header.metadata;
  if (claimsToBeTrace(header.metadata) && format !== TRACE_FORMAT) {
    throw invalid(file, `its format is ${format}, and this version reads ${TRACE_FORMAT}. Update Faultline`);
  }
  const arrays = new Map(safetensorsArrays(source, header).map((array) => [array.name, array]));
  requireTraceFits([...arrays.values()], file);

  const metadata = parseTraceMetadata(header.metadata, file);
  const tokenArray = arrays.get('tokens');
  if (!tokenArray && header.metadata.tokens !== 'unknown') {
    throw invalid(file, 'it has no "tokens" tensor. Add the token IDs that were fed to the model');
  }
  const tokens = tokenArray ? await readTokens(tokenArray, file) : null;
  const { promptTokens } = metadata;
  if (promptTokens === 0 || (tokens && promptTokens !== undefined && promptTokens > tokens.length)) {
    throw invalid(file, `promptTokens is ${promptTokens}, but it must be from 1 to the number of tokens`);
  }

  const trace: Trace = { tokens, recordings: new Map(), metadata };
  const ordered = new Set(metadata.order);
  const ignored: string[] = [];
  for (const array of arrays.values()) {
    if (array.name === 'tokens' || array.name.endsWith(ROWS)) continue;
    const isSampled = array.name.endsWith(SAMPLES);
    const name = isSampled ? array.name.slice(0, -SAMPLES.length) : array.name;
    // A runtime's own steps count where the trace says in which order they run.
    if (!parseStepName(name) && !(splitStepName(name) && ordered.has(name))) {
      ignored.push(array.name);
      continue;
    }
    if (!wants(name)) continue;
    const rowArray = arrays.get(name + ROWS);
    const rows = rowArray && (await readRowIndexes(rowArray, tokens, file));
    const recording: Recording = isSampled
      ? await readSampled(array, rows ?? [], header.metadata[name + SAMPLED] ?? '{}', file)
      : await arrayRecording(array, denseShape(array, rows, trace, file), shelf);
    trace.recordings.set(name, recording);
  }
  if (ignored.length > 0) {
    const what = `${file} holds ${listSome(ignored)}, and no boundary has such a name.`;
    setAside(trace, { what, next: 'Save each under the name of its boundary, or leave it out.' });
  }
  return trace;
}

export function requireTraceFits(arrays: readonly PlainArray[], file: string): void {
  const bytesOf = (some: readonly PlainArray[]): number =>
    some.reduce((bytes, { shape }) => bytes + VALUE_BYTES * valueCount(shape), 0);
  const copied = arrays.filter(({ inPlace }) => !inPlace);
  requireWithinLimit('traceBytes', bytesOf(copied), `The values of ${file}, in bytes`);
  requireWithinLimit('traceFileBytes', bytesOf(arrays), `The values of ${file}, in bytes`);
}

export async function readTokens(array: PlainArray, file: string): Promise<number[]> {
  requireWithinLimit('traceTokens', valueCount(array.shape), `The number of tokens in ${file}`);
  if (isBatch(array.shape)) {
    throw invalid(file, `${array.name} has shape ${formatShape(array.shape)}. Record one sequence, not a batch`);
  }
  const tokens = Array.from(await readNumbers(array));
  if (tokens.length === 0 || !tokens.every(isCount)) {
    throw invalid(file, `${array.name} must hold one or more token IDs, none negative`);
  }
  return requireTokensFit(tokens, `The highest value of ${array.name} in ${file}`);
}

/** `what` names the highest of them for the user. */
export function requireTokensFit(tokens: number[], what: string): number[] {
  const highest = tokens.reduce((most, token) => Math.max(most, token));
  requireWithinLimit('dimension', highest, what);
  return tokens;
}

async function readRowIndexes(array: PlainArray, tokens: number[] | null, file: string): Promise<number[]> {
  const rows = await readTokens(array, file);
  const last = rows[rows.length - 1];
  requireWithinLimit('traceTokens', last, `The last row of ${array.name}`);
  if (rows.some((row, index) => index > 0 && row <= rows[index - 1]) || (tokens && last >= tokens.length)) {
    throw invalid(file, `${array.name} must list token indexes in ascending order`);
  }
  return rows;
}

function denseShape(
  array: PlainArray,
  rows: number[] | undefined,
  trace: Trace,
  file: string,
): Pick<DenseRecording, 'rows' | 'width'> {
  const { name } = array;
  const expected = rows?.length ?? trace.tokens?.length;
  // A batch axis of one is dropped, and heads are flattened: [1, tokens, heads, size] is [tokens, heads * size].
  const hasBatchAxis = array.shape.length > 2 && array.shape[0] === 1 && expected !== 1;
  const shape = array.shape.length < 2 ? [1, ...array.shape] : array.shape.slice(hasBatchAxis ? 1 : 0);
  const [rowCount, width] = [shape[0], valueCount(shape.slice(1))];
  const mayHaveFewerRows = !rows && shape.length === 2;
  const fits = expected === undefined || rowCount === expected || (mayHaveFewerRows && rowCount < expected);
  if (!fits || rowCount * width === 0) {
    throw invalid(
      file,
      `${name} has shape ${formatShape(array.shape)}. Save it as [${expected ?? 'tokens'}, width], one row a token`,
    );
  }
  requireWithinLimit('traceTokens', rowCount, `The number of rows of ${name}`);
  return { width, rows: rows ?? consecutiveRows(firstRowOf(name, rowCount, trace), rowCount) };
}

/** Row i belongs to token i, except that many runtimes apply the output head only where they sample. */
function firstRowOf(name: string, rowCount: number, trace: Trace): number {
  const count = trace.tokens?.length ?? rowCount;
  const promptTokens = trace.metadata.promptTokens ?? count;
  if (rowCount >= count) return 0;
  if (isOutputStep(name) && (rowCount === 1 || rowCount === count - promptTokens + 1)) {
    addNote(trace, `${name} has ${rowCount} of ${count} rows, which were taken as the last tokens'.`);
    return count - rowCount;
  }
  addNote(trace, 'Some tensors have fewer rows than there are tokens. Row i was taken as that of token i.');
  return 0;
}

async function readSampled(
  array: PlainArray,
  rows: number[],
  description: string,
  file: string,
): Promise<SampledRecording> {
  const parsed = parseJson(description, `The description of ${array.name} in ${file}`);
  const { width, resolution, summary } = isRecord(parsed) ? parsed : ({} as Record<string, unknown>);
  const numbers = await readNumbers(array);
  const samples = Array.from({ length: numbers.length / 3 }, (_, index) => {
    const [token, dim, value] = numbers.subarray(3 * index, 3 * index + 3);
    return { token, dim, value };
  });
  const held = new Set(rows);
  if (!isCount(width) || typeof resolution !== 'number' || rows.length === 0) {
    throw invalid(file, `${array.name} needs its rows, its width and its resolution`);
  }
  if (!samples.every(({ token, dim }) => held.has(token) && isCount(dim) && dim < width)) {
    throw invalid(file, `${array.name} holds a sample outside its tensor`);
  }
  const recording: SampledRecording = { kind: 'sampled', width, rows, samples, resolution };
  if (isRecord(summary)) {
    recording.summary = Object.fromEntries(
      SUMMARY_KEYS.filter((key) => key in summary).map((key) => [key, Number(String(summary[key]))]),
    );
  }
  return recording;
}

function invalid(file: string, reason: string): FaultlineError {
  return new FaultlineError('invalid-trace', `${file} is not a valid trace: ${reason}.`, { file });
}
