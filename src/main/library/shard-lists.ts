// An entry of loose shards keeps their manifest or index among its `moreShards`.
import { basename } from 'node:path';
import { originalName } from '../../core/formats/file-names.ts';
import { isShardList } from '../../core/formats/open-artifact.ts';
import type { EntryFiles } from '../../core/integrity/library-entry.ts';

export function listAmong(paths: readonly string[]): string | undefined {
  return paths.find((path) => isShardList(originalName(basename(path))));
}

export function withListAt(list: string, moreShards: readonly string[]): string[] {
  const earlier = listAmong(moreShards);
  return [...moreShards.filter((path) => path !== earlier), list];
}

/** The `moreShards` of shards that are given again: without a list of their own, they keep the one that they had. */
export function keepingList(earlier: EntryFiles | null, { path, moreShards }: EntryFiles): string[] {
  const isSameShard = earlier !== null && basename(earlier.path) === basename(path);
  const list = listAmong(moreShards) ?? (isSameShard ? listAmong(earlier.moreShards) : undefined);
  return list ? withListAt(list, moreShards) : moreShards;
}
