import { existsSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { beforeEach, expect, test, vi } from 'vitest';
import type { DiagnosisRequest } from '../../src/core/diagnosis/result.ts';
import { withoutFolders } from '../../src/core/reduce/local-paths.ts';
import { runDiagnosis } from '../../src/main/diagnosis/run-diagnosis.ts';
import { openModel } from '../../src/main/models/resolve.ts';
import { runReduce } from '../../src/main/reduce/run-reduce.ts';
import { editedModel } from '../support/artifacts.ts';
import { diagnosisOf, findingOf, loadTrace, saved, valuesOf } from '../support/diagnosis.ts';
import { fixture, modelPath, ROOT, temporaryFolder, tracePath } from '../support/fixtures.ts';
import { readReproducer } from '../support/reproducer.ts';

const SHORT = { prompt: 'Ada has a green owl', decodeSteps: 0, engine: 'cpu' } as const;

beforeEach(() => void vi.stubEnv('FAULTLINE_HOME', temporaryFolder()));

async function reduced(request: DiagnosisRequest, model = false) {
  const { runId } = await runDiagnosis(request);
  const out = join(temporaryFolder(), 'reproducer');
  return { out, result: await runReduce({ run: runId!, out, model }) };
}

test("a reproducer holds one head of one token, with Transformers' values as the right ones", async () => {
  const trace = await loadTrace('qwen3');
  const [input, right] = ['pre', 'post'].map((step) => valuesOf(trace, `layers.0.q_${step}_rope`).slice());
  valuesOf(trace, 'layers.0.q_post_rope').set(input);
  const names = /embeddings|0\.(input_norm|q_)/;
  const candidate = saved({
    ...trace,
    recordings: new Map([...trace.recordings].filter(([name]) => names.test(name))),
  });
  const { out, result } = await reduced({ candidate, reference: modelPath('qwen3') });

  const { tensors } = await readReproducer(out);
  const { width, headDim } = (await openModel(modelPath('qwen3'))).spec.stages.find(
    ({ name }) => name === result.stage,
  )!;
  const cut = (values: Float32Array) => values.subarray(result.token * width).subarray(...result.columns);
  expect(result).toMatchObject({ stage: 'layers.0.q_post_rope', operations: ['rope'], model: null });
  expect(Object.keys(tensors)).toEqual(['expected', 'actual', 'layers.0.q_pre_rope']);
  expect(tensors.expected).toHaveLength(headDim!);
  expect([tensors.actual, tensors['layers.0.q_pre_rope']]).toEqual([cut(input), cut(input)]);
  cut(right).forEach((value, index) => expect(tensors.expected[index]).toBeCloseTo(value, 4));

  const readme = readFileSync(join(out, 'README.md'), 'utf8');
  expect(readme).toMatch(/Runtime:\*\* transformers \d.*layers\.0\.q_post_rope.*Proof/s);
  for (const folder of [ROOT, join(candidate, '..')]) expect(readme).not.toContain(folder);
  await expect(runReduce({ run: 'last', out: temporaryFolder(), model: true })).rejects.toThrow('not recorded here');

  writeFileSync(join(out, 'README.md'), 'my notes');
  await expect(runReduce({ run: 'last', out })).rejects.toMatchObject({ code: 'output-exists' });
  expect(readFileSync(join(out, 'README.md'), 'utf8')).toBe('my notes');
  writeFileSync(candidate, 'another run');
  await expect(runReduce({ run: 'last', out, overwrite: true })).rejects.toMatchObject({ code: 'file-changed' });
});

test('a dropped tile keeps the last product, and eight rows of its matrix', async () => {
  const planted = JSON.parse(readFileSync(fixture('faults', 'planted.json'), 'utf8')) as Record<string, string>[];
  const { model } = planted.find(({ name }) => name === 'tile-dropped')!;
  const candidate = fixture('faults', 'tile-dropped.trace.safetensors');
  const { out, result } = await reduced({ candidate, reference: fixture(model) });
  expect(result.operations).toEqual(['linear']);
  const { description, tensors } = await readReproducer(out);
  const [input, matrix] = [description.inputs[0].name, description.steps[0].weights[0]].map((name) => tensors[name]);
  expect(matrix).toHaveLength(8 * input.length);
  tensors.expected.forEach((value, row) => {
    const product = input.reduce((sum, term, column) => sum + term * matrix[row * input.length + column], 0);
    expect(product).toBeCloseTo(value, 4);
  });
});

test.each([
  ['a GGUF', fixture('gguf', 'llama-q4_k_m.gguf'), 'model.gguf'],
  ['a folder', modelPath('llama'), 'model'],
])('%s is cut down to one layer, keeps the pieces of the prompt, and still fails', async (_, candidate, name) => {
  const runtimeConfig = { model: { rope: { pairing: 'adjacent' } } };
  const { out, result } = await reduced({ candidate, reference: 'demo', ...SHORT, runtimeConfig }, true);
  expect(result.model).toMatchObject({ name, reference: null, layers: [0] });
  expect(result.model!.bytes).toBeLessThan(result.model!.originalBytes / 2);

  const path = join(out, name);
  const [whole, cut] = await Promise.all([candidate, path].map(async (one) => (await openModel(one)).tokenizer()));
  const [before, after] = [whole, cut].map((one) => one.encode(SHORT.prompt).map((id) => one.piece(id)));
  expect(after).toEqual(before);
  expect(cut.size).toBeLessThan(whole.size);
  const again = await diagnosisOf({ candidate: path, reference: path, ...SHORT, runtimeConfig });
  expect(findingOf(again)).toEqual(['q_post_rope', 0, 'rope-pairing']);
  expect(statSync(join(out, 'check.py')).size).toBeGreaterThan(0);
});

test('a fault in the files is not laid on the runtime, and comes with the reference that shows it', async () => {
  const candidate = await editedModel('llama', (tensors) => {
    tensors.get('model.layers.0.input_layernorm.weight')!.data.fill(1);
  });
  const { out } = await reduced({ candidate, reference: modelPath('llama'), ...SHORT }, true);
  const readme = readFileSync(join(out, 'README.md'), 'utf8');
  expect(readme.split('\n')[0]).toContain(`${basename(candidate)}: wrong values at`);
  expect(readme).toContain('faultline diagnose model --reference reference --engine cpu --prompt');
  const again = await diagnosisOf({ candidate: join(out, 'model'), reference: join(out, 'reference'), ...SHORT });
  expect(again).toMatchObject({ classification: 'artifact', firstDivergence: { layer: 0, boundary: 'input_norm' } });
});

test('layers are added until the fault shows again', async () => {
  const runtimeConfig = { model: { layers: { 1: { rope: { pairing: 'adjacent' } } } } };
  const { result } = await reduced({ candidate: 'demo', reference: 'demo', ...SHORT, runtimeConfig }, true);
  expect(result.model?.layers).toEqual([0, 1]);
});

test.each([
  ['no fault to reduce', { candidate: tracePath('llama') }],
  [
    'the fault is in the tokens',
    { candidate: 'demo', ...SHORT, runtimeConfig: { model: { tokenizer: { bos: 'twice' } } } },
  ],
])('a run with no wrong operation is refused: %s', async (message, request) => {
  await runDiagnosis({ reference: 'demo', ...request });
  const out = join(temporaryFolder(), 'reproducer');
  await expect(runReduce({ run: 'last', out })).rejects.toThrow(message);
  expect(existsSync(out)).toBe(false);
});

test.each([
  ['run -m /home/ada/models/a.gguf --lora=~/b.gguf ../c', 'run -m a.gguf --lora=b.gguf c'],
  ['{"from":"C:\\\\Users\\\\ada\\\\a.gguf"}', '{"from":"a.gguf"}'],
  ['/my models/a.gguf is wrong', 'a.gguf is wrong'],
  ['1 / sqrt(size), Q/K and hf:OWNER/NAME', '1 / sqrt(size), Q/K and hf:OWNER/NAME'],
])('%s is shared without its folders', (text, shared) => {
  expect(withoutFolders(text, ['/my models/a.gguf'])).toBe(shared);
});
