import { availableParallelism } from 'node:os';
import { join } from 'node:path';
import { createCpuEngine } from '../../src/core/reference/cpu-engine.ts';
import { withAllCores } from '../../src/main/compute/threads.ts';
import { openModel } from '../../src/main/models/resolve.ts';
import { runProgram } from './processes.ts';
import { ggufOf, someTokens } from './published-model.ts';
import { median, requireTool, type Row } from './row.ts';

/** Both sides run the same F16 file on every core, after one run to warm up, and give the last token's logits. */
export const prefillRow: Row = async function* (bench) {
  const llamaBench = join(requireTool('FAULTLINE_LLAMA_CPP'), 'llama-bench');
  const path = await ggufOf(bench, 'F16');
  const model = await openModel(path);
  const repeats = bench.repeats + 2;

  for (const count of [32, 320]) {
    const tokens = someTokens(model, count);
    const speeds: number[] = [];
    await withAllCores(async () => {
      while (speeds.length <= repeats) {
        const start = performance.now();
        await createCpuEngine(model).forward(tokens, 'prefill');
        speeds.push((1000 * count) / (performance.now() - start));
      }
    });
    const settings = { m: path, p: count, n: 0, t: availableParallelism(), r: repeats, ngl: 0, dev: 'none', o: 'json' };
    const flags = Object.entries(settings).flatMap(([flag, value]) => [`-${flag}`, String(value)]);
    const peer = median(JSON.parse(runProgram(llamaBench, flags).stdout)[0].samples_ts);
    const ours = median(speeds.slice(1));
    yield {
      work: `The reference's prefill at F16, ${count} tokens`,
      ours: `${ours.toFixed(0)} tokens/s`,
      peer: `llama.cpp: ${peer.toFixed(0)} tokens/s`,
      ratio: ours / peer,
      target: { atLeast: 0.5 },
    };
  }
};
