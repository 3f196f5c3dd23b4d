import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { createGpuEngine, type GpuEngine } from '../../src/core/gpu/gpu-engine.ts';
import type { Model } from '../../src/core/model/model.ts';
import { TraceRecorder } from '../../src/core/runtime/trace-recorder.ts';
import { openDawn } from '../../src/main/gpu/dawn.ts';
import { openModel, resolveModelPath } from '../../src/main/models/resolve.ts';
import { bareMatvec } from './bare-matvec.ts';
import { runFaultline } from './processes.ts';
import { ggufOf, someTokens } from './published-model.ts';
import { formatSeconds, median, Skipped, type Bench, type Row } from './row.ts';

const PROMPT_TOKENS = 32;
const DECODE_STEPS = 8;

async function requireDawn() {
  const dawn = await openDawn();
  if (!dawn) throw new Skipped('Node has no WebGPU adapter');
  return dawn;
}

/** RDRR pads rows, so every layer's matrices are Q4_K. A GGUF needs other types where rows are no multiple of 256. */
async function q4kOf(bench: Bench) {
  const path = join(bench.folder, 'q4_k-rdrr');
  const args = ['convert', await resolveModelPath(bench.model), '--to', 'rdrr', '--type', 'Q4_K', '--out', path];
  await runFaultline(bench, args, () => existsSync(path));
  return path;
}

/** The weights that one decode step multiplies by: each layer's matrices, and the head. */
function weightsPerToken({ spec, weights }: Model) {
  const matrices = [...weights].filter(([name]) => name.endsWith('_proj.weight'));
  return matrices.reduce((sum, [, { rows, columns }]) => sum + rows * columns, spec.vocabSize * spec.hiddenSize);
}

async function secondsOf(work: () => Promise<unknown>) {
  const start = performance.now();
  await work();
  return (performance.now() - start) / 1000;
}

async function decode(engine: GpuEngine, tokens: number[], recorder?: TraceRecorder) {
  for (const token of tokens) await engine.forward([token], 'decode', recorder);
}

/** Whole decode steps after a prompt, logits read back. The two sides take turns, so that they share the machine's load. */
export const gpuDecodeRow: Row = async function* (bench) {
  const { device, deviceInfo, close } = await requireDawn();
  try {
    const measureBare = await bareMatvec(device);
    for (const type of ['F16', 'Q4_K']) {
      const model = await openModel(await (type === 'F16' ? ggufOf(bench, 'F16') : q4kOf(bench)));
      const engine = await createGpuEngine(device, model);
      await engine.forward(someTokens(model, PROMPT_TOKENS), 'prefill');
      await decode(engine, [0]);
      const speeds = { ours: [] as number[], bare: [] as number[] };
      for (let repeat = 0; repeat < bench.repeats; repeat++) {
        speeds.bare.push(await measureBare());
        const seconds = await secondsOf(() => decode(engine, someTokens(model, DECODE_STEPS)));
        speeds.ours.push((DECODE_STEPS * weightsPerToken(model)) / seconds);
      }
      engine.dispose();
      const [ours, bare] = [median(speeds.ours), median(speeds.bare)];
      yield {
        work: `WebGPU decode at ${type} on ${deviceInfo.name}`,
        ours: `${(ours / 1e6).toFixed(0)} million weights/s`,
        peer: `bare f32 kernel: ${(bare / 1e6).toFixed(0)} million weights/s`,
        ratio: ours / bare,
        target: { atLeast: type === 'F16' ? 0.7 : 0.5 },
      };
    }
  } finally {
    close();
  }
};

/** Recording costs the readbacks, and the logits of every prompt token where a plain run needs only the last one's. */
export const recordingRow: Row = async function* (bench) {
  const { device, deviceInfo, close } = await requireDawn();
  try {
    const model = await openModel(await ggufOf(bench, 'F16'));
    const engine = await createGpuEngine(device, model);
    const run = async (promptTokens: number, steps: number, recorder?: TraceRecorder) => {
      engine.reset();
      await engine.forward(someTokens(model, promptTokens), 'prefill', recorder);
      await decode(engine, someTokens(model, steps), recorder);
      recorder?.recordings();
    };
    await run(2, 1, new TraceRecorder());
    const times = { plain: [] as number[], recorded: [] as number[] };
    for (let repeat = 0; repeat < bench.repeats; repeat++) {
      times.plain.push(await secondsOf(() => run(PROMPT_TOKENS, DECODE_STEPS)));
      times.recorded.push(await secondsOf(() => run(PROMPT_TOKENS, DECODE_STEPS, new TraceRecorder())));
    }
    const [recorded, plain] = [median(times.recorded), median(times.plain)];
    yield {
      work: `Recording every boundary on ${deviceInfo.name}, ${PROMPT_TOKENS} + ${DECODE_STEPS} tokens`,
      ours: formatSeconds(recorded),
      peer: `the same run without: ${formatSeconds(plain)}`,
      ratio: recorded / plain,
      target: { atMost: 1.3 },
    };
  } finally {
    close();
  }
};
