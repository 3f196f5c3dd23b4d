import { availableParallelism } from 'node:os';
import { join } from 'node:path';
import type { Model } from '../../src/core/model/model.ts';
import { createCpuEngine } from '../../src/core/reference/cpu-engine.ts';
import { withAllCores } from '../../src/main/compute/threads.ts';
import { openModel, resolveModelPath } from '../../src/main/models/resolve.ts';
import { runProgram } from './processes.ts';
import { someTokens } from './published-model.ts';
import { median, requireTool, tokensOf, type Row } from './row.ts';

interface Prefills {
  seconds: number[];
  topToken: number;
}

async function timePrefills(model: Model, tokens: number[], runs: number): Promise<Prefills> {
  const prefills: Prefills = { seconds: [], topToken: -1 };
  while (prefills.seconds.length < runs) {
    const start = performance.now();
    const logits = await createCpuEngine(model).forward(tokens, 'prefill');
    prefills.seconds.push((performance.now() - start) / 1000);
    prefills.topToken = logits.indexOf(logits.reduce((highest, logit) => Math.max(highest, logit)));
  }
  return prefills;
}

/** Both sides run the same folder on every core, and give the last token's logits. The first run is to warm up. */
export const prefillRow: Row = async function* (bench) {
  const python = requireTool('FAULTLINE_PYTHON');
  const source = await resolveModelPath(bench.model);
  const model = await openModel(source);
  const prompts = [32, 320].map((count) => someTokens(model, tokensOf(bench, count)));
  const runs = bench.repeats + 3;
  const args = [source, String(availableParallelism()), String(runs), JSON.stringify(prompts)];
  const peers: Prefills[] = JSON.parse(
    runProgram(python, [join(import.meta.dirname, 'time_prefill.py'), ...args]).stdout,
  );

  for (const [index, tokens] of prompts.entries()) {
    const sides = [await withAllCores(() => timePrefills(model, tokens, runs)), peers[index]];
    if (sides[0].topToken !== sides[1].topToken) throw new Error("The reference's top token is not PyTorch's.");
    const [ours, peer] = sides.map(({ seconds }) => tokens.length / median(seconds.slice(1)));
    yield {
      work: `The reference's prefill, ${tokens.length} tokens`,
      ours: `${ours.toFixed(0)} tokens/s`,
      peer: `PyTorch in F32: ${peer.toFixed(0)} tokens/s`,
      ratio: ours / peer,
      target: { atLeast: 0.5 },
    };
  }
};
