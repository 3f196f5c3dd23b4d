import { originalName } from '../formats/file-names.ts';
import { count } from '../wording.ts';
import { allHold, type CheckResult } from './check-result.ts';
import { concludeCheck } from './verdict.ts';

/** One result for several loose shards that were each checked alone. */
export function mergeResults(results: CheckResult[]): CheckResult {
  const [first] = results;
  if (results.length === 1) return first;
  const byMessage = new Map(results.flatMap((result) => result.findings).map((finding) => [finding.message, finding]));
  const shards = results.flatMap((result) => result.shards);
  const given = new Set(shards.flatMap(({ name }) => [name, originalName(name)]));
  const others = new Set(results.flatMap(({ notGiven }) => notGiven ?? []));
  const agreed = (key: keyof CheckResult['conversion']): boolean | null =>
    allHold(results.map(({ conversion }) => conversion[key]));
  return concludeCheck({
    ...first,
    name: count(results.length, 'shard'),
    notGiven: results.every(({ notGiven }) => notGiven) ? [...others].filter((name) => !given.has(name)) : undefined,
    findings: [...byMessage.values()],
    conversion: {
      exited: agreed('exited'),
      manifest: agreed('manifest'),
      shards: agreed('shards'),
      report: agreed('report'),
      complete: agreed('complete'),
    },
    shards,
    hashes: results.flatMap((result) => result.hashes),
    unmetHashes: results.flatMap(({ unmetHashes = [] }) => unmetHashes),
    merkleRoots: results.reduce((sum, result) => sum + result.merkleRoots, 0),
    skipped: [...new Set(results.flatMap((result) => result.skipped))],
    tensors: results.flatMap((result) => result.tensors),
  });
}
