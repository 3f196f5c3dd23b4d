// A check's evidence file by file: what a publisher can hold against their own copies.
import { errorsIn } from '../formats/finding.ts';
import type { CheckResult, HashCheck, ShardStatus } from './check-result.ts';

export const SHARD_STATE_WORDS: Record<ShardStatus['state'], string> = {
  waiting: 'waiting',
  reading: 'reading',
  verified: 'hash verified',
  sound: 'no damage, no hash',
  unchecked: 'not checked',
  damaged: 'damaged',
  missing: 'missing',
};

/** Without `origin` and `expected` where nothing says what the hash should be. */
export type FileHash = Pick<HashCheck, 'algorithm' | 'expected' | 'actual'> & { origin?: string };

export interface CheckedFile {
  name: string;
  /** In bytes. Null where it is missing, or was not measured. */
  size: number | null;
  state: ShardStatus['state'];
  hashes: FileHash[];
}

/** The shards, and any other file that has a hash or an error. */
export function checkedFiles({ shards, hashes, unmetHashes = [], findings }: CheckResult): CheckedFile[] {
  const errors = errorsIn(findings);
  const shardsByName = new Map(shards.map((shard) => [shard.name, shard]));
  const hashesByFile = Map.groupBy([...hashes, ...unmetHashes], ({ file }) => file);
  const names = new Set([...shardsByName.keys(), ...hashesByFile.keys(), ...errors.flatMap(({ file }) => file ?? [])]);

  function stateOfOther(name: string): CheckedFile['state'] {
    const error = errors.find(({ file }) => file === name);
    if (error) return error.code === 'missing-shard' ? 'missing' : 'damaged';
    return hashes.some(({ file, matches }) => file === name && matches) ? 'verified' : 'unchecked';
  }

  return Array.from(names, (name) => {
    const { state = stateOfOther(name), size = null } = shardsByName.get(name) ?? {};
    const own: (FileHash & Pick<HashCheck, 'file'>)[] = hashesByFile.get(name) ?? [];
    return {
      name,
      size: state === 'missing' ? null : size,
      state,
      hashes: own.map(({ algorithm, origin, expected, actual }) => ({ algorithm, origin, expected, actual })),
    };
  });
}
