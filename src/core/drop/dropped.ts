import type { NameMap } from '../importers/dump/name-map.ts';

/**
 * `shards`: part of a model, which can be checked but not run. `shard-list`: a manifest or an index without its shards.
 * `other`: of no use to Faultline.
 */
export type DroppedKind = 'model' | 'shards' | 'shard-list' | 'trace' | 'name-map' | 'other';

/** One thing among those that were dropped or picked together. It may be made of several files. Plain data. */
export interface Dropped {
  kind: DroppedKind;
  name: string;
  /** What it is, or why it is of no use. */
  description: string;
  /** What stands for it in a request. Absolute. */
  path: string;
  /** Of `shards`: the paths of the others, and of their manifest or index. */
  moreShards: string[];
  /** The names of the loose files that it is made of. Empty for a folder. */
  files: string[];
  /** Whether it is in the form that conversions start from: safetensors weights, or a trace of Transformers. */
  isOriginal: boolean;
  /** The mean size of a model's stored values, in bits. */
  bits?: number;
  nameMap?: NameMap;
}

export function isCheckable({ kind }: Pick<Dropped, 'kind'>): boolean {
  return kind === 'model' || kind === 'shards' || kind === 'shard-list';
}

export function isRunnable({ kind }: Pick<Dropped, 'kind'>): boolean {
  return kind === 'model' || kind === 'trace';
}
