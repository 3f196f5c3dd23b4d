// check.py in a real Python, whose NumPy operations share nothing with ours, and a cut-down model in llama.cpp.
import { spawnSync } from 'node:child_process';
import { join } from 'node:path';
import { beforeEach, expect, test, vi } from 'vitest';
import type { ModelPatch } from '../../src/core/model/patch/schema.ts';
import { runDiagnosis } from '../../src/main/diagnosis/run-diagnosis.ts';
import { runReduce } from '../../src/main/reduce/run-reduce.ts';
import { faultyTrace, keepOnly, saved } from '../support/diagnosis.ts';
import { fixture, modelPath, PROMPT, temporaryFolder, tracePath } from '../support/fixtures.ts';

beforeEach(() => void vi.stubEnv('FAULTLINE_HOME', temporaryFolder()));

function check(folder: string, ...args: string[]) {
  return spawnSync(process.env.FAULTLINE_PYTHON ?? 'python3', [join(folder, 'check.py'), ...args]).status;
}

test.each<[string, ModelPatch, RegExp]>([
  ['gpt2', { embeddingScale: 2 }, /embeddings/],
  ['gpt2', { ffn: { activation: 'relu' } }, /embeddings|layers\.0/],
  ['qwen3', { norms: { q_norm: { weightOffset: 1 } } }, /embeddings|layers\.0/],
  ['qwen2', { attention: { causal: false } }, /embeddings|layers\.0/],
  ['gemma3', { rope: { pairing: 'adjacent' } }, /embeddings|0\.layer_output/],
  ['llama', { logitSoftcap: 5 }, /./],
])('check.py fails %s with %j, and passes NumPy and Transformers', async (family, patch, recorded) => {
  const candidate = saved(keepOnly(await faultyTrace(family, patch, { decodeSteps: 0 }), recorded));
  await runDiagnosis({ candidate, reference: modelPath(family) });
  const out = temporaryFolder();
  await runReduce({ run: 'last', out });
  const outputs = [[], [candidate], ['--recompute'], [tracePath(family)], [join(out, 'README.md')]];
  expect(outputs.map((args) => check(out, ...args))).toEqual([1, 1, 0, 0, 2]);
});

test('a cut-down GGUF still fails in llama.cpp', async () => {
  const candidate = fixture('gguf', 'llama-q4_k_m.gguf');
  const run = { with: 'llama.cpp' as const, prompt: PROMPT, arguments: ['--rope-freq-base', '5000'] };
  await runDiagnosis({ candidate, reference: 'demo', ...run });
  const out = temporaryFolder();
  const { model } = await runReduce({ run: 'last', out, model: true });
  expect(model).toMatchObject({ name: 'model.gguf', layers: [0] });
  expect([check(out), check(out, '--recompute')]).toEqual([1, 0]);
});
