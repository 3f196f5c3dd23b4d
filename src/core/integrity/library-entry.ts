import type { ArtifactFormat } from '../formats/artifact.ts';
import { originalName } from '../formats/file-names.ts';
import { isShardList } from '../formats/open-artifact.ts';
import type { CheckResult } from './check-result.ts';

/** A model, or a loose shard, that the library knows by a short ID. */
export interface LibraryEntry {
  /** Accepted wherever a model's path is. */
  id: string;
  path: string;
  /** Where `path` is a loose shard: the paths of those that came with it, and of their manifest or index. */
  moreShards: string[];
  /** Whether its files were streamed into the data folder, and so go when the entry does. */
  isCopy: boolean;
  /** What it is compared with, and where its conversion report is. */
  against: string | null;
  report: string | null;
  /** The adapter that `against` is the base of. */
  adapter?: string;
  /** From its latest check. */
  lastCheck: {
    runId: string;
    verdict: CheckResult['verdict'];
    format: ArtifactFormat;
    bytes: number;
    /** An ISO date. */
    at: string;
    /** Where only some shards of a model were given: how many, of how many. */
    shards?: { given: number; total: number };
  } | null;
}

export type EntryFiles = Pick<LibraryEntry, 'path' | 'moreShards'>;

/** An entry as it stands now. */
export interface ListedEntry extends LibraryEntry {
  /** Why `lastCheck` no longer holds, as a clause: "model.gguf has changed". Null where it does, or there is none. */
  change: string | null;
  /** When its files were copied in, as an ISO date. Null for the user's own. */
  copiedAt: string | null;
}

/** A manifest or an index that was dropped without its shards. There is nothing in it to check. */
export function isBareList({ path, isCopy }: LibraryEntry): boolean {
  return isCopy && isShardList(originalName(path.split(/[\\/]/).at(-1) ?? ''));
}

/** The verdict in a word or a few. One that no longer holds is never given. */
export function verdictNow({ lastCheck, change }: ListedEntry): string {
  if (!lastCheck) return 'unchecked';
  if (change) return 'out of date';
  const { verdict, shards } = lastCheck;
  return shards && verdict === 'intact' ? `intact: ${shards.given} of ${shards.total} shards` : verdict;
}
