import { rmSync } from 'node:fs';
import { join } from 'node:path';
import type { CheckResult } from '../../src/core/integrity/check-result.ts';
import { inTurns, runFaultline, runProgram } from './processes.ts';
import { formatSeconds, type Row } from './row.ts';
import { writeSyntheticLlama } from './synthetic-llama.ts';

export const checkRow: Row = async function* (bench) {
  for (const [shardCount, atMost] of [
    [8, 1.0],
    [1, 1.3],
  ]) {
    const folder = join(bench.folder, 'checked');
    const shards = writeSyntheticLlama(folder, 2e9, shardCount);
    const isWhollyChecked = (result: CheckResult) =>
      result.verdict === 'intact' &&
      result.hashes.filter((hash) => hash.matches).length === shardCount &&
      result.tensors.every((tensor) => tensor.statistics);
    const [ours, peer] = inTurns(bench.repeats, [
      () => runFaultline(bench, ['check', folder], isWhollyChecked),
      () => runProgram('openssl', ['dgst', '-sha256', ...shards]),
    ]);
    rmSync(folder, { recursive: true });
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
