import type { CheckResult } from '../../src/core/integrity/check-result.ts';
import { shardsOf, syntheticModel } from './generated.ts';
import { inTurns, runFaultline, runProgram } from './processes.ts';
import { formatSeconds, type Row } from './row.ts';

export const checkRow: Row = async function* (bench) {
  for (const [shardCount, atMost] of [
    [8, 1.0],
    [1, 1.3],
  ]) {
    const folder = syntheticModel(bench, 'llama-2gb', { shards: shardCount, hashed: true });
    const shards = shardsOf(folder);
    const isWhollyChecked = (result: CheckResult) =>
      result.verdict === 'intact' &&
      result.hashes.filter((hash) => hash.matches).length === shards.length &&
      result.tensors.every((tensor) => tensor.statistics);
    const [ours, peer] = inTurns(bench.repeats, [
      () => runFaultline(bench, ['check', folder], isWhollyChecked),
      () => runProgram('openssl', ['dgst', '-sha256', ...shards]),
    ]);
    yield {
      work: `\`check\` of 2 GB in ${shardCount === 1 ? 'one file' : `${shardCount} shards`}, hashes and value scan`,
      ours: formatSeconds(ours.seconds),
      peer: `\`openssl dgst -sha256\`: ${formatSeconds(peer.seconds)}`,
      ratio: ours.seconds / peer.seconds,
      peakMegabytes: ours.peakMegabytes,
      target: { atMost, underMegabytes: 300 },
    };
  }
};
