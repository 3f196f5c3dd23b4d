import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { readTraceFile } from '../../src/core/trace/trace-file.ts';
import { runCapture } from '../../src/main/diagnosis/run-capture.ts';
import { runDiagnosis } from '../../src/main/diagnosis/run-diagnosis.ts';
import { fileSource } from '../../src/main/files/disk.ts';
import { diagnosisOf, loadTrace, saved, valuesOf } from '../support/diagnosis.ts';
import { fakeRuntime } from '../support/fake-runtime.ts';
import { modelPath, temporaryFolder, tracePath } from '../support/fixtures.ts';
import { freshHistory } from '../support/investigation.ts';
import { open } from './steps.ts';

describe.skipIf(process.platform === 'win32')("a recorded trace's command", () => {
  async function record() {
    freshHistory();
    const runtime = fakeRuntime();
    await runtime.plant({ rope: { theta: 10_000 } });
    const out = join(temporaryFolder(), 'run.safetensors');
    await runCapture({ model: 'demo', with: 'mlx', program: runtime.python, prompt: 'Ada has a green owl', out });
    return { runtime, out };
  }

  test('becomes the loop, which turns green when the runtime is fixed', async () => {
    const { runtime, out } = await record();
    const { runId } = await runDiagnosis({ candidate: out, reference: 'demo' });
    const { now, act } = await open({ runId });
    expect(now()).toMatchObject({ seenRed: true, loop: { command: expect.arrayContaining(['--with', 'mlx']) } });
    await runtime.plant({});
    expect(await act({ type: 'run' })).toMatchObject({ evidence: { verdict: 'green' } });
  });

  test('is not run where it was changed, or came from elsewhere', async () => {
    const trace = await readTraceFile(await fileSource((await record()).out));
    trace.metadata.command = ['capture', modelPath('llama'), '--with', 'mlx', '--program', 'other'];
    const candidate = saved(trace);
    const { runId } = await runDiagnosis({ candidate, reference: 'demo' });
    expect((await open({ runId })).now().loop).toMatchObject({
      command: ['diagnose', candidate, '--reference', 'demo'],
    });
  });
});

test.each([
  [{ candidate: tracePath('llama'), with: 'mlx' }, '--with runs a model'],
  [{ with: 'onnx' }, 'holds no ONNX file'],
  [{ with: 'llama.cpp' }, 'only GGUF'],
  [{ with: 'mlx', provider: 'CUDA' }, 'only for --with onnx'],
  [{ with: 'mlx', program: '/no/python' }, 'pip install mlx-lm'],
  [{ arguments: ['sky'] }, 'Put a prompt in quotes'],
] as const)('%j is refused', async (request, words) => {
  const asked = { candidate: 'demo', reference: 'demo', engine: undefined, ...request };
  await expect(diagnosisOf(asked as Parameters<typeof diagnosisOf>[0])).rejects.toThrow(words);
});

test("the next probe is in the runtime's own words", async () => {
  const trace = await loadTrace('llama');
  const values = valuesOf(trace, 'logits');
  values.forEach((value, at) => (values[at] = value + Math.sin(at ** 2)));
  const origins = { logits: 'the MUL_MAT node "result_output"' };
  Object.assign(trace.metadata, { runtime: 'llama.cpp 1', backend: 'Vulkan', origins, sampling: undefined });
  const { nextProbe } = await diagnosisOf({ candidate: saved(trace), reference: 'demo', model: 'demo' });
  expect(nextProbe?.reason).toMatch(/"result_output".*-- -dev none.*test-backend-ops -o MUL_MAT/);
});
