import { count } from '../wording.ts';
import { allHold, type CheckResult } from './check-result.ts';
import { hasErrors, orderFindings } from './finding.ts';

/** One result for several loose shards that were each checked alone. */
export function mergeResults(results: CheckResult[]): CheckResult {
  const [first] = results;
  if (results.length === 1) return first;
  const byMessage = new Map(results.flatMap((result) => result.findings).map((finding) => [finding.message, finding]));
  const findings = orderFindings([...byMessage.values()]);
  const agreed = (key: keyof CheckResult['conversion']): boolean | null =>
    allHold(results.map(({ conversion }) => conversion[key]));
  return {
    ...first,
    verdict: hasErrors(findings) ? 'damaged' : 'intact',
    name: count(results.length, 'shard'),
    findings,
    conversion: {
      exited: agreed('exited'),
      manifest: agreed('manifest'),
      shards: agreed('shards'),
      report: agreed('report'),
      complete: agreed('complete'),
    },
    shards: results.flatMap((result) => result.shards),
    hashes: results.flatMap((result) => result.hashes),
    merkleRoots: results.reduce((sum, result) => sum + result.merkleRoots, 0),
    skipped: [...new Set(results.flatMap((result) => result.skipped))],
    tensors: results.flatMap((result) => result.tensors),
  };
}
