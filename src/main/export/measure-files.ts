// A check hashes only the files that have a hash to meet. A report gives every file's, for its publisher to compare.
import { basename } from 'node:path';
import { FaultlineError, orFailure } from '../../core/errors.ts';
import type { ByteSource } from '../../core/formats/byte-source.ts';
import type { CheckRequest, CheckResult } from '../../core/integrity/check-result.ts';
import type { CheckedFile, FileHash } from '../../core/integrity/checked-files.ts';
import { isOfTensorData, type HashAlgorithm } from '../../core/integrity/hashes.ts';
import { advance, type Task } from '../../core/task.ts';
import { fileSource, locate } from '../files/disk.ts';
import { canHash, createHasher } from '../integrity/hashers.ts';

const CHUNK_BYTES = 1 << 22;

/** The files must be as they were when they were checked. One that cannot be read is left as it is. */
export async function measureFiles(
  files: CheckedFile[],
  { path, moreShards = [] }: Pick<CheckResult, 'path'> & Pick<CheckRequest, 'moreShards'>,
  task: Task,
): Promise<CheckedFile[]> {
  async function open(name: string): Promise<ByteSource | null> {
    const loose = moreShards.find((shard) => basename(shard) === name);
    return loose ? fileSource(loose) : (await locate(path)).folder.open(name, { isListed: true });
  }

  const measured: CheckedFile[] = [];
  for (const file of files) {
    const source = await orFailure(open(file.name));
    if (!source || source instanceof FaultlineError) measured.push(file);
    else measured.push({ ...file, size: source.size, hashes: await withActualHashes(file, source, task) });
  }
  return measured;
}

async function withActualHashes(file: CheckedFile, source: ByteSource, task: Task): Promise<FileHash[]> {
  const isOfWholeFile = ({ algorithm }: FileHash): boolean => !isOfTensorData(algorithm) && canHash(algorithm);
  const wanted: FileHash[] = file.hashes.some(isOfWholeFile) ? file.hashes : [...file.hashes, { algorithm: 'sha256' }];
  const hashes: FileHash[] = [];
  for (const hash of wanted) {
    const isLacking = hash.actual === undefined && isOfWholeFile(hash);
    hashes.push(isLacking ? { ...hash, actual: await digestOf(source, hash.algorithm, task) } : hash);
  }
  return hashes;
}

async function digestOf(source: ByteSource, algorithm: HashAlgorithm, task: Task): Promise<string> {
  const hasher = createHasher(algorithm, source.size);
  for (let done = 0; done < source.size; done += CHUNK_BYTES) {
    advance(task, { label: `Hashing ${source.name} for the report`, done, total: source.size, unit: 'bytes' });
    hasher.update(await source.read(done, Math.min(CHUNK_BYTES, source.size - done)));
  }
  return hasher.digest();
}
