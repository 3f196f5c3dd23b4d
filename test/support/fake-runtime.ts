import { copyFileSync } from 'node:fs';
import { join } from 'node:path';
import type { ModelPatch } from '../../src/core/model/patch/schema.ts';
import { faultyTrace, saved } from './diagnosis.ts';
import { writeProgram } from './fake-python.ts';
import { temporaryFolder } from './fixtures.ts';

/** A stand-in for a Python with MLX. It gives the demo model's trace, with the fault that `plant` was last given. */
export function fakeRuntime() {
  const folder = temporaryFolder();
  const trace = join(folder, 'trace');
  const code = `if (process.argv[2] === '-c') console.error('mlx mlx_lm');
    else fs.copyFileSync(${JSON.stringify(trace)}, process.argv.at(-1) + '/trace.safetensors');`;
  async function plant(patch: ModelPatch) {
    const run = await faultyTrace('llama', patch, { prompt: 'Ada has a green owl', decodeSteps: 1 });
    Object.assign(run.metadata, { runtime: 'mlx 1.0', backend: 'CPU' });
    copyFileSync(saved(run), trace);
  }
  return { python: writeProgram(join(folder, 'python'), code), plant };
}
