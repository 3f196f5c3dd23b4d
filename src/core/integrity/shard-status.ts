import type { Artifact } from '../formats/artifact.ts';
import type { Finding } from '../formats/finding.ts';
import type { HashCheck, ShardStatus } from './check-result.ts';
import { isMetBy, type ExpectedHash, type HashAlgorithm } from './hashes.ts';
import type { ReadingRequest } from './scan/read-artifact.ts';

const UPDATE_INTERVAL_MS = 100;

/** Findings that say a file is not as it was written, rather than that it differs from a source. */
function isDamaged(file: string, findings: readonly Finding[]): boolean {
  return findings.some((each) => each.file === file && each.severity === 'error' && each.code !== 'weight-mismatch');
}

export function shardStatuses(artifact: Artifact, findings: readonly Finding[], hashes: HashCheck[]): ShardStatus[] {
  const unhashed = artifact.format === 'rdrr' && !artifact.manifest ? 'unchecked' : 'sound';
  return artifact.shards.map((shard): ShardStatus => {
    const { name, source } = shard;
    if (!source) return { name, size: 'size' in shard ? shard.size : 0, done: 0, state: 'missing' };
    const isVerified = hashes.some(({ file, matches }) => file === name && matches);
    const undamaged = isVerified ? 'verified' : unhashed;
    return { name, size: source.size, done: 1, state: isDamaged(name, findings) ? 'damaged' : undamaged };
  });
}

/** Turns the reading's progress into a map of the shards. Their values are judged only at the end. */
export function shardProgress(
  artifact: Artifact,
  expected: ExpectedHash[],
  onShards: (shards: ShardStatus[]) => void,
): ReadingRequest['onFile'] {
  const shards = new Map<string, ShardStatus>();
  for (const status of shardStatuses(artifact, artifact.findings, [])) {
    shards.set(status.name, status.state === 'sound' ? { ...status, done: 0, state: 'waiting' } : status);
  }
  onShards([...shards.values()]);
  let lastUpdate = 0;
  return (file, done, digests) => {
    const shard = shards.get(file);
    if (shard?.state !== 'waiting' && shard?.state !== 'reading') return;
    const hashes = expected.filter((hash) => hash.file === file);
    shards.set(file, { ...shard, done, state: done === 1 && digests ? stateByHash(hashes, digests) : 'reading' });
    if (performance.now() - lastUpdate < UPDATE_INTERVAL_MS) return;
    lastUpdate = performance.now();
    onShards([...shards.values()]);
  };
}

/** A hash that may be of another algorithm, or out of date, settles nothing yet. */
function stateByHash(hashes: ExpectedHash[], digests: ReadonlyMap<HashAlgorithm, string>): ShardStatus['state'] {
  const failed = hashes.filter((hash) => !isMetBy(hash, digests.get(hash.algorithms[0])));
  if (failed.length === 0) return 'verified';
  return failed.some(({ algorithms, mayBeStale, isGuess }) => algorithms.length === 1 && !mayBeStale && !isGuess)
    ? 'damaged'
    : 'reading';
}
