import { joinRows } from '../../compute/arrays.ts';
import type { StoredTensor } from '../../formats/artifact.ts';
import { valueCount } from '../../formats/shape.ts';
import { advance, type Task } from '../../task.ts';
import type { TensorStatistics } from '../check-result.ts';
import { merkleRoot, type CreateHasher, type HashAlgorithm } from '../hashes.ts';
import { jobBytes, planScan, type FileToRead, type ScanPart, type ScanJob } from './plan.ts';
import type { JobResult, PartResult } from './run-job.ts';
import { statisticsOf } from './statistics.ts';
import { addTotals, NO_VALUES } from './totals.ts';
import { longRuns, type ZeroRun } from './zero-runs.ts';

/** What reads the files, on this thread or on many. */
export interface Scanner {
  readonly threads: number;
  readonly createHasher: CreateHasher;
  /** A listener may throw, which ends the run. */
  run(jobs: ScanJob[], listener: JobListener): Promise<void>;
}

export interface JobListener {
  onBytes(job: ScanJob, bytes: number): void;
  onResult(job: ScanJob, result: JobResult): void;
}

export interface TensorReading {
  statistics: TensorStatistics | null;
  nonFinite: number;
  zeroRuns: ZeroRun[];
  merkleRoot: string | null;
}

export interface Readings {
  /** By file. */
  digests: Map<string, Map<HashAlgorithm, string>>;
  tensors: Map<string, TensorReading>;
}

export interface ReadingRequest {
  files: FileToRead[];
  tensors: readonly StoredTensor[];
  /** The size of a tensor's Merkle leaves, where it has a root. */
  leafBytes?: (tensor: string) => number | undefined;
  /** Hears the share of a file that has been read, and its hashes once they are known. */
  onFile?: (file: string, done: number, digests: ReadonlyMap<HashAlgorithm, string> | undefined) => void;
}

/** Hashes the files and scans the tensors, in one pass. */
export async function readArtifact(request: ReadingRequest, scanner: Scanner, task: Task): Promise<Readings> {
  const { files, tensors, leafBytes, onFile } = request;
  const wanted = tensors
    .values()
    .map(({ name, dtype, spans }) => ({ name, dtype, spans, leafBytes: leafBytes?.(name) }));
  const jobs = planScan(files, wanted, scanner.threads);
  const readings: Readings = { digests: new Map(), tensors: new Map() };

  // A tensor's parts are merged as soon as the last is in, so that no more than a few samples are ever held.
  const byName = new Map(tensors.values().map((tensor) => [tensor.name, tensor]));
  const partCounts = new Map<string, number>();
  const pending = new Map<string, PlacedResult[]>();
  const progress = new Map(files.map(({ name }) => [name, { done: 0, total: 0 }]));
  let done = 0;
  let total = 0;
  for (const job of jobs) {
    for (const { tensor } of job.parts) partCounts.set(tensor, (partCounts.get(tensor) ?? 0) + 1);
    entryOf(progress, job.spans[0].file).total += jobBytes(job);
    total += jobBytes(job);
  }
  const tell = (file: string): void => {
    const { done, total } = entryOf(progress, file);
    onFile?.(file, total > 0 ? done / total : 1, readings.digests.get(file));
  };

  await scanner.run(jobs, {
    onBytes({ spans: [{ file }] }, bytes) {
      done += bytes;
      entryOf(progress, file).done += bytes;
      advance(task, { label: `Reading ${file}`, done, total, unit: 'bytes', file });
      tell(file);
    },
    onResult({ spans: [{ file }], algorithms, parts }, result) {
      if (algorithms.length > 0) {
        const found = algorithms.map((each, at) => [each, result.digests[at]] as const);
        readings.digests.set(file, new Map([...(readings.digests.get(file) ?? []), ...found]));
      }
      // They are taken out of the job, which lives as long as the plan.
      parts.splice(0).forEach((part, at) => {
        const name = part.tensor;
        const placed = [...(pending.get(name) ?? []), { part, result: result.parts[at] }];
        if (placed.length < entryOf(partCounts, name)) return void pending.set(name, placed);
        readings.tensors.set(name, mergeParts(entryOf(byName, name), placed, scanner.createHasher));
        for (const unfinished of [pending, partCounts, byName]) unfinished.delete(name);
      });
      tell(file);
    },
  });
  return readings;
}

interface PlacedResult {
  part: ScanPart;
  result: PartResult;
}

function entryOf<Value>(map: ReadonlyMap<string, Value>, key: string): Value {
  const value = map.get(key);
  if (value === undefined) throw new RangeError(`${key} is not in the plan.`);
  return value;
}

function mergeParts(tensor: StoredTensor, placed: PlacedResult[], createHasher: CreateHasher): TensorReading {
  const results = placed.sort((a, b) => a.part.firstByte - b.part.firstByte).map(({ result }) => result);
  const values = results.filter((result) => result.kind === 'values');
  const leaves = results.filter((result) => result.kind === 'leaves').flatMap((result) => result.leaves);
  const totals = values.reduce((sum, result) => addTotals(sum, result.totals), NO_VALUES);
  const sample = joinRows(values.map((result) => result.sample));
  return {
    statistics: statisticsOf(totals, sample, valueCount(tensor.shape)),
    nonFinite: totals.nonFinite,
    zeroRuns: longRuns(values.flatMap((result) => result.zeroRuns)),
    merkleRoot: leaves.length > 0 ? merkleRoot(createHasher, leaves) : null,
  };
}
