import { simd } from '../../compute/simd/module.ts';
import { canDecode, decodeValues, requireStorageType, storageType } from '../../formats/dtypes.ts';
import { totalsOf, type ValueTotals } from '../../formats/scan-values.ts';
import { LeafHasher, type CreateHasher } from '../hashes.ts';
import type { ScanPart, ScanJob } from './plan.ts';
import { addTotals, NO_VALUES } from './totals.ts';
import { findZeroRuns, type ZeroRun } from './zero-runs.ts';

interface ScanHost {
  /** Fills `target` from the file, or throws. */
  read(file: string, offset: number, target: Uint8Array): void;
  createHasher: CreateHasher;
}

interface ValuesResult {
  kind: 'values';
  totals: ValueTotals;
  zeroRuns: ZeroRun[];
  /** Short runs of values at even distances, leaving out those that are all zeros. */
  sample: Float32Array;
}

export type PartResult = ValuesResult | { kind: 'leaves'; leaves: string[] };

export interface JobResult {
  /** In hex, one for each of the job's algorithms. */
  digests: string[];
  /** One for each of the job's parts. */
  parts: PartResult[];
}

/** Stays in a core's own cache from the read, through the hash, to the scan. */
const CHUNK_BYTES = 256 * 1024;
/** More than any block, so a block that a chunk cuts short is whole in the next window. */
const KEPT_BYTES = 512;
const SAMPLE = { values: 4096, runValues: 32 };

interface PartReader {
  readonly part: ScanPart;
  /** Takes as many of these bytes as it can use, and returns how many. */
  take(bytes: Uint8Array, offset: number): number;
  finish(): PartResult;
}

/** Yields after each chunk with the number of bytes it read, so that its caller can report progress or stop. */
export function* runScanJob(job: ScanJob, host: ScanHost): Generator<number, JobResult> {
  const window = simd().borrow(KEPT_BYTES + CHUNK_BYTES);
  try {
    return yield* scanThrough(window.bytes, job, host);
  } finally {
    window.giveBack();
  }
}

function* scanThrough(window: Uint8Array, job: ScanJob, host: ScanHost): Generator<number, JobResult> {
  const hashers = job.algorithms.map((algorithm) => host.createHasher(algorithm, job.spans[0].size));
  const { parts } = job;
  const results: PartResult[] = [];
  // Only the parts that the chunk touches have a reader, which holds far more than its result does.
  let active: { index: number; next: number; reader: PartReader }[] = [];
  let position = 0;
  let waiting = 0;
  for (const span of job.spans) {
    for (let done = 0; done < span.size; done += CHUNK_BYTES) {
      const chunk = window.subarray(KEPT_BYTES, KEPT_BYTES + Math.min(CHUNK_BYTES, span.size - done));
      host.read(span.file, span.offset + done, chunk);
      for (const hasher of hashers) hasher.update(chunk);

      const windowStart = position - KEPT_BYTES;
      position += chunk.length;
      for (; waiting < parts.length && parts[waiting].start < position; waiting++) {
        active.push({ index: waiting, next: parts[waiting].start, reader: openPart(parts[waiting], host) });
      }
      active = active.filter((entry) => {
        const { start, size, firstByte } = entry.reader.part;
        const bytes = window.subarray(entry.next - windowStart, Math.min(start + size, position) - windowStart);
        entry.next += entry.reader.take(bytes, firstByte + entry.next - start);
        if (start + size > position) return true;
        results[entry.index] = entry.reader.finish();
        return false;
      });
      window.copyWithin(0, chunk.length, chunk.length + KEPT_BYTES);
      yield chunk.length;
    }
  }
  return { digests: hashers.map((hasher) => hasher.digest()), parts: results };
}

function openPart(part: ScanPart, { createHasher }: ScanHost): PartReader {
  if (!part.leafBytes) return valueReader(part);
  const hasher = new LeafHasher(createHasher, part.leafBytes);
  return {
    part,
    take(bytes) {
      hasher.update(bytes);
      return bytes.length;
    },
    finish: () => ({ kind: 'leaves', leaves: hasher.finish() }),
  };
}

function valueReader(part: ScanPart): PartReader {
  const { dtype } = part;
  const { blockValues, blockBytes } = storageType(dtype) ?? { blockValues: 1, blockBytes: 1 };
  const runBlocks = Math.ceil(SAMPLE.runValues / blockValues);
  const runCount = SAMPLE.values / (runBlocks * blockValues);
  // An odd distance does not fall on the same columns of every row.
  const evenStride = Math.floor(part.tensorBytes / blockBytes / runCount);
  const strideBytes = (evenStride > runBlocks ? evenStride | 1 : runBlocks) * blockBytes;
  const zeroRuns: ZeroRun[] = [];
  const sampledRuns: Uint8Array[] = [];
  let totals = NO_VALUES;
  return {
    part,
    take(available, offset) {
      const bytes = available.subarray(0, available.length - (available.length % blockBytes));
      findZeroRuns(bytes, offset, zeroRuns);
      if (!canDecode(dtype) || bytes.length === 0) return bytes.length;
      totals = addTotals(totals, totalsOf(dtype, bytes, (bytes.length / blockBytes) * blockValues));
      for (let at = (strideBytes - (offset % strideBytes)) % strideBytes; at < bytes.length; at += strideBytes) {
        sampledRuns.push(bytes.slice(at, at + runBlocks * blockBytes));
      }
      return bytes.length;
    },
    finish: () => ({ kind: 'values', totals, zeroRuns, sample: decodeSample(dtype, sampledRuns) }),
  };
}

/** Decodes all the runs in one call, and leaves out those that are all zeros. */
function decodeSample(dtype: string, runs: Uint8Array[]): Float32Array {
  if (runs.length === 0) return new Float32Array(0);
  const { blockValues, blockBytes } = requireStorageType(dtype);
  const countIn = ({ length }: Uint8Array): number => (length / blockBytes) * blockValues;
  const packed = new Uint8Array(runs.reduce((length, run) => length + run.length, 0));
  let filled = 0;
  for (const run of runs) {
    packed.set(run, filled);
    filled += run.length;
  }
  const values = decodeValues(dtype, packed, countIn(packed));
  let start = 0;
  let kept = 0;
  for (const run of runs) {
    const end = start + countIn(run);
    if (values.subarray(start, end).some((value) => value !== 0)) {
      values.copyWithin(kept, start, end);
      kept += end - start;
    }
    start = end;
  }
  return values.subarray(0, kept);
}
