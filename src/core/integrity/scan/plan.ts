// Cuts the reading of an artifact into jobs that any thread can run. A job reads its bytes once, and feeds them to
// every hash and scan that wants them.
import type { Span, StoredTensor } from '../../formats/artifact.ts';
import { storageType } from '../../formats/dtypes.ts';
import { isOfTensorData, type HashAlgorithm } from '../hashes.ts';

export interface FileToRead {
  name: string;
  size: number;
  algorithms: HashAlgorithm[];
  /** What a hash of its tensor data covers, in order. */
  tensorData: Span[];
}

interface TensorToRead extends Pick<StoredTensor, 'name' | 'dtype' | 'spans'> {
  /** Where set, each piece of this size is hashed, for a Merkle root. */
  leafBytes?: number;
}

/** A run of one tensor's bytes, made of whole blocks or whole leaves. */
export interface ScanPart {
  tensor: string;
  dtype: string;
  tensorBytes: number;
  /** Set on a part that is hashed; any other has its values scanned. */
  leafBytes?: number;
  /** Where it begins in the tensor. */
  firstByte: number;
  /** Where it begins in the job's stream. */
  start: number;
  size: number;
}

export interface ScanJob {
  /** Read in order, as one stream. */
  spans: Span[];
  /** Hashes of the whole stream, which is then a whole file or all its tensor data. */
  algorithms: HashAlgorithm[];
  /** By `start`. */
  parts: ScanPart[];
}

/** Long enough that a job's fixed cost does not show, short enough that the threads finish together. */
const JOB_BYTES = 32 * 2 ** 20;

/**
 * Each part's sample of up to 16 kB is held until its job ends, and soon outlives V8's cheap collections. Hashing in the
 * same job saves a reading, so that takes more.
 */
const MOST_PARTS = { scanned: 32, alsoHashed: 4096 };

export function jobBytes(job: ScanJob): number {
  return job.spans.reduce((sum, span) => sum + span.size, 0);
}

/**
 * A file's hash needs one thread from end to end. So a file that is a large share of the work is hashed by one job and
 * scanned by others beside it; a smaller one is hashed and scanned by the same job.
 */
export function planScan(files: FileToRead[], tensors: Iterable<TensorToRead>, threads: number): ScanJob[] {
  const partsByFile = new Map<string, ScanPart[]>(files.map(({ name }) => [name, []]));
  const seams: ScanJob[] = [];
  for (const { part, spans } of Iterator.from(tensors).flatMap(cutTensor)) {
    if (spans.length === 1) partsByFile.get(spans[0].file)?.push(Object.assign(part, { start: spans[0].offset }));
    else seams.push({ spans, algorithms: [], parts: [part] });
  }

  const total = files.reduce((sum, { size }) => sum + size, 0);
  const jobs: ScanJob[] = [];
  const following: ScanJob[] = [];
  for (const { name, size, algorithms: wanted, tensorData } of files.toSorted((a, b) => b.size - a.size)) {
    const algorithms = wanted.filter((algorithm) => !isOfTensorData(algorithm));
    if (algorithms.length < wanted.length && tensorData.length > 0) {
      jobs.push({ spans: tensorData, algorithms: wanted.filter(isOfTensorData), parts: [] });
    }
    const parts = (partsByFile.get(name) ?? []).sort((a, b) => a.start - b.start);
    const isSmallShare = threads === 1 || size <= total / (2 * threads);
    const isOneJob = algorithms.length > 0 && isSmallShare && parts.length <= MOST_PARTS.alsoHashed;
    if (algorithms.length > 0) {
      jobs.push({ spans: [{ file: name, offset: 0, size }], algorithms, parts: isOneJob ? parts : [] });
    }
    if (!isOneJob) following.push(...groupParts(name, parts));
  }
  return [...jobs, ...following, ...seams];
}

interface PlacedPart {
  part: ScanPart;
  spans: Span[];
}

function cutTensor(tensor: TensorToRead): PlacedPart[] {
  const { leafBytes, dtype } = tensor;
  return [
    ...cutIntoUnits(tensor, storageType(dtype)?.blockBytes ?? 1),
    ...(leafBytes ? cutIntoUnits(tensor, leafBytes, leafBytes) : []),
  ];
}

/** RDRR cuts its shards at any byte. A unit that such a cut runs through becomes a part of its own, with two spans. */
function cutIntoUnits({ name, dtype, spans }: TensorToRead, unit: number, leafBytes?: number): PlacedPart[] {
  const tensorBytes = spans.reduce((sum, span) => sum + span.size, 0);
  const cuts = new Set([0, tensorBytes]);
  const step = Math.ceil(JOB_BYTES / unit) * unit;
  for (let cut = step; cut < tensorBytes; cut += step) cuts.add(cut);
  let spanEnd = 0;
  for (const span of spans.slice(0, -1)) {
    spanEnd += span.size;
    cuts.add(Math.floor(spanEnd / unit) * unit).add(Math.min(tensorBytes, Math.ceil(spanEnd / unit) * unit));
  }
  const sorted = [...cuts].sort((a, b) => a - b);
  return sorted.slice(1).map((end, index) => {
    const [firstByte, size] = [sorted[index], end - sorted[index]];
    const part = { tensor: name, dtype, tensorBytes, leafBytes, firstByte, start: 0, size };
    return { part, spans: sliceSpans(spans, firstByte, size) };
  });
}

/** Where `size` bytes of a tensor lie, from its byte `first` on. */
export function sliceSpans(spans: readonly Span[], first: number, size: number): Span[] {
  const pieces: Span[] = [];
  let spanStart = 0;
  for (const span of spans) {
    const [from, to] = [Math.max(first - spanStart, 0), Math.min(first + size - spanStart, span.size)];
    if (from < to) pieces.push({ file: span.file, offset: span.offset + from, size: to - from });
    spanStart += span.size;
  }
  return pieces;
}

/** `parts` are sorted, and start where they do in the file. Each is changed to start where it does in its job. */
function groupParts(file: string, parts: ScanPart[]): ScanJob[] {
  const jobs: ScanJob[] = [];
  for (const part of parts) {
    let job = jobs.at(-1);
    if (!job || part.start >= job.spans[0].offset + JOB_BYTES || job.parts.length === MOST_PARTS.scanned) {
      job = { spans: [{ file, offset: part.start, size: 0 }], algorithms: [], parts: [] };
      jobs.push(job);
    }
    const [span] = job.spans;
    part.start -= span.offset;
    job.parts.push(part);
    span.size = Math.max(span.size, part.start + part.size);
  }
  return jobs;
}
