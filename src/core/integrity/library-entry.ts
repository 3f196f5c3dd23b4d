import type { ArtifactFormat } from '../formats/artifact.ts';
import type { CheckResult } from './check-result.ts';

/** A model, or a loose shard, that the library knows by a short ID. */
export interface LibraryEntry {
  /** Accepted wherever a model's path is. */
  id: string;
  path: string;
  /** Where `path` is a loose shard: the paths of those that came with it. */
  moreShards: string[];
  /** Whether its files were streamed into the data folder, and so go when the entry does. */
  isCopy: boolean;
  /** What it is compared with, and where its conversion report is. */
  against: string | null;
  report: string | null;
  /** From its latest check. */
  lastCheck: {
    runId: string;
    verdict: CheckResult['verdict'];
    format: ArtifactFormat;
    bytes: number;
    at: string;
  } | null;
}
