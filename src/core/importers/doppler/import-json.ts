import { FaultlineError } from '../../errors.ts';
import { isRecord, valueAt, type JsonObject } from '../../formats/json.ts';
import { LIMITS, requireWithinLimit } from '../../formats/limits.ts';
import { isCount, readShape, valueCount } from '../../formats/shape.ts';
import type { ModelSpec } from '../../model/spec.ts';
import { parsePrecision } from '../../trace/trace-metadata.ts';
import { addNote, consecutiveRows, type Recording, type Sample, type Trace } from '../../trace/trace.ts';
import { joinPasses, nameProjections } from '../recordings.ts';
import { guessKvPrecision } from './kv-precision.ts';
import { dopplerStep } from './stages.ts';

/** A record of a timeline or of a boundary capture, in one form. */
interface Captured {
  step: string;
  dtype: string;
  rowCount: number;
  width: number;
  data: unknown[] | null;
  /** By index in the tensor. */
  samples: [index: number, value: unknown][];
  statistics: JsonObject;
  /** What a null stands for, since JSON has no NaN or infinity. */
  nonFinite: number;
}

/** Where Doppler's commands and its JavaScript API put a timeline, with or without the `result` around it. */
const TIMELINE_PATHS = [
  ['timeline'],
  ['operatorDiagnostics', 'timeline'],
  ['metrics', 'operatorDiagnostics', 'timeline'],
  ['stats', 'operatorDiagnostics', 'timeline'],
  ['observed', 'operatorDiagnostics', 'timeline'],
];

/** Null where the JSON is neither a timeline nor a boundary capture. */
export function importDopplerJson(json: unknown, file: string, spec?: ModelSpec): Trace | null {
  const root = valueAt(json, ['result']) ?? json;
  const isBoundaryCapture = String(valueAt(root, ['schema'])).startsWith('doppler.runtime-boundary-capture/');
  const boundaries = isBoundaryCapture ? valueAt(root, ['boundaries']) : undefined;
  const bare = Array.isArray(root) && valueAt(root[0], ['stageName']) !== undefined ? root : undefined;
  const records = [boundaries, bare, ...TIMELINE_PATHS.map((path) => valueAt(root, path))].find(Array.isArray);
  if (!records) return null;
  requireWithinLimit('tensorCount', records.length, `The number of records in ${file}`);
  const captured = records
    .filter(isRecord)
    .flatMap((record) => (boundaries ? readBoundary(record) : readRecord(record)) ?? []);

  const precision =
    captured.map(({ dtype }) => parsePrecision(dtype)).find((found) => found && found !== 'f32') ?? 'f32';
  const cacheType =
    valueAt(root, ['memoryStats', 'kvCache', 'kvDtype']) ?? valueAt(root, ['metrics', 'kvCache', 'kvDtype']);
  const prompt = valueAt(root, ['metrics', 'prompt']);
  const trace: Trace = {
    tokens: null,
    recordings: new Map(),
    metadata: { runtime: 'Doppler', precision, ...(typeof prompt === 'string' ? { prompt } : {}) },
  };
  readSteps(trace, captured, file);
  trace.metadata.kvPrecision = parsePrecision(String(cacheType)) ?? guessKvPrecision(trace.recordings);
  nameProjections(trace.recordings, spec);
  if (trace.recordings.size > 0) return trace;
  const message = `${file} is a Doppler capture without values. Capture again with shared.harness.mode set to "diagnose".`;
  throw new FaultlineError('invalid-trace', message, { file });
}

function readRecord({ stageName, layerIndex, dtype, capture }: JsonObject): Captured | null {
  if (!isRecord(capture)) return null;
  const { sample, sampleCoordinates, data } = capture;
  const shape = readShape(capture.shape) ?? [];
  const indexOf = (position: number): number => {
    const coordinate: unknown = Array.isArray(sampleCoordinates) ? sampleCoordinates[position] : undefined;
    return Array.isArray(coordinate)
      ? shape.reduce((index, size, axis) => index * size + Number(coordinate[axis]), 0)
      : position;
  };
  return withShape(dopplerStep(stageName, layerIndex), shape, {
    dtype: String(dtype ?? capture.dtype),
    data: listOf(data),
    samples: Array.isArray(sample) ? sample.map((value, position) => [indexOf(position), value]) : [],
    statistics: isRecord(capture.stats) ? capture.stats : {},
    nonFinite: capture.hasInf && !capture.hasNaN ? Infinity : NaN,
  });
}

/** JSON.stringify writes a typed array as an object. */
function listOf(data: unknown): unknown[] | null {
  if (Array.isArray(data)) return data;
  return isRecord(data) ? Object.values(data) : null;
}

/** Its ID may promise more than the stage that it was taken from, as when `q.pre_rope` is taken before the norm. */
function readBoundary({ boundaryId, execution, shape, dtype, samples, statistics }: JsonObject): Captured | null {
  const [, layer, id] = /^(?:layer\.(\d+)\.)?(.*)$/s.exec(String(boundaryId)) ?? [];
  return withShape(
    dopplerStep(valueAt(execution, ['stageName']), layer) ?? dopplerStep(id, layer),
    readShape(shape) ?? [],
    {
      dtype: String(dtype),
      data: null,
      samples: (Array.isArray(samples) ? samples : [])
        .filter(isRecord)
        .map(({ flatIndex, value }) => [Number(flatIndex), value]),
      statistics: isRecord(statistics) ? statistics : {},
      nonFinite: NaN,
    },
  );
}

function withShape(
  step: string | null,
  shape: number[],
  rest: Omit<Captured, 'step' | 'rowCount' | 'width'>,
): Captured | null {
  const rowCount = shape.length > 1 ? shape[0] : 1;
  const width = valueCount(shape) / rowCount;
  return step && shape.length > 0 && width > 0 && width <= LIMITS.dimension ? { step, rowCount, width, ...rest } : null;
}

/** Records carry no token index: each `embed.out` starts a step, whose rows follow those of the step before. */
function readSteps(trace: Trace, captured: Captured[], file: string): void {
  const steps: Captured[][] = [];
  for (const record of captured) {
    if (steps.length === 0 || record.step === 'embeddings') steps.push([]);
    steps[steps.length - 1].push(record);
  }
  const rerun = steps.findIndex(([first], index) => index > 0 && first.rowCount > 1);
  if (rerun >= 0) addNote(trace, 'The timeline holds more than one run. Only the first was read.');

  let tokenCount = 0;
  const passes = steps.slice(0, rerun < 0 ? undefined : rerun).map((records) => {
    const count = records[0].rowCount;
    tokenCount += count;
    requireWithinLimit('traceTokens', tokenCount, `The number of tokens in ${file}`);
    trace.metadata.promptTokens ??= count;
    const rows = consecutiveRows(tokenCount - count, count);
    const recordings = new Map<string, Recording>();
    for (const record of records.filter(({ rowCount }) => rowCount === count || rowCount === 1)) {
      const recording = toRecording(record, record.rowCount === count ? rows : rows.slice(-1), file);
      if (recording) recordings.set(record.step, recording);
    }
    return recordings;
  });
  trace.recordings = joinPasses(passes);
}

function toRecording(
  { step, width, data, samples, statistics, nonFinite }: Captured,
  rows: number[],
  file: string,
): Recording | null {
  const size = rows.length * width;
  const numeric = (value: unknown): number =>
    typeof value === 'number' || typeof value === 'string' ? Number(value) : nonFinite;
  if (data && data.length > 0) {
    if (data.length === size) return { kind: 'dense', width, rows, values: Float32Array.from(data, numeric) };
    throw new FaultlineError(
      'invalid-trace',
      `${step} in ${file} has ${data.length} values, but its shape takes ${size}. Capture it again.`,
      { file },
    );
  }
  const placed: Sample[] = samples
    .filter(([index]) => isCount(index) && index < size)
    .map(([index, value]) => ({ token: rows[Math.floor(index / width)], dim: index % width, value: numeric(value) }));
  const stated = (['min', 'max', 'mean', 'std'] as const).filter((key) => statistics[key] !== undefined);
  const summary = Object.fromEntries(stated.map((key) => [key, numeric(statistics[key])]));
  return placed.length + stated.length > 0
    ? { kind: 'sampled', width, rows, samples: placed, resolution: 0, summary }
    : null;
}
