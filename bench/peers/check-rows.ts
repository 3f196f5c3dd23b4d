import type { CheckResult } from '../../src/core/integrity/check-result.ts';
import { shardsOf, syntheticModel } from './generated.ts';
import { inTurns, runFaultline, runProgram, warm } from './processes.ts';
import { alone, beside, type Row } from './row.ts';

const isScanned = ({ verdict, tensors }: CheckResult) =>
  verdict === 'intact' && tensors.every(({ statistics }) => statistics);

export const checkRow: Row = async function* (bench) {
  for (const [shardCount, atMost] of [
    [8, 1.0],
    [1, 1.3],
  ]) {
    const folder = syntheticModel(bench, 'llama-2gb', { shards: shardCount, hashed: true });
    const shards = shardsOf(folder);
    const isWhollyChecked = (result: CheckResult) =>
      isScanned(result) && result.hashes.filter((hash) => hash.matches).length === shards.length;
    await warm(folder);
    const [ours, peer] = await inTurns(bench.repeats, [
      () => runFaultline(bench, ['check', folder], isWhollyChecked),
      () => runProgram('openssl', ['dgst', '-sha256', ...shards]),
    ]);
    const work = `\`check\` of 2 GB in ${shards.length === 1 ? 'one file' : `${shards.length} shards`}, hashes and value scan`;
    yield beside(work, ours, '`openssl dgst -sha256`', peer, { atMost, underMegabytes: 300 });
  }
};

export const tensorsRow: Row = async function* (bench) {
  const folder = syntheticModel(bench, 'many-tensors');
  await warm(folder);
  const run = await runFaultline(bench, ['check', folder], isScanned);
  const work = `\`check\` of ${run.result.tensors.length.toLocaleString('en-US')} tensors`;
  yield alone(work, run, { underMegabytes: 300, keepsUnderMegabytes: 2 });
};
