/** @module-tag slow */
import { readFileSync, truncateSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { openArtifact } from '../../src/core/formats/open-artifact.ts';
import { runDiagnosis } from '../../src/main/diagnosis/run-diagnosis.ts';
import { locate } from '../../src/main/files/disk.ts';
import { openHistory } from '../../src/main/history/history.ts';
import { converted, editedModel } from '../support/artifacts.ts';
import { diagnosisOf, findingOf } from '../support/diagnosis.ts';
import { fixture, modelPath, PROMPT } from '../support/fixtures.ts';
import { useFreshHome } from '../support/harness.ts';
import { copyOf, editJson } from '../support/variants.ts';

useFreshHome();

const Q4 = fixture('gguf', 'llama-q4_k_m.gguf');

async function withNibblesSwapped() {
  const path = copyOf(Q4);
  const [{ offset, size }] = (await openArtifact(await locate(path))).tensors.get('blk.1.ffn_gate.weight')!.spans;
  const bytes = readFileSync(path);
  for (let at = 0; at < size; at++) {
    if (at % 144 >= 16) bytes[offset + at] = (bytes[offset + at] << 4) | (bytes[offset + at] >> 4);
  }
  writeFileSync(path, bytes);
  return path;
}

test('a sound quantization matches, and is told how good it is', async () => {
  const result = await diagnosisOf({ candidate: Q4, reference: 'demo' });
  expect(result).toMatchObject({ verdict: 'match', candidate: { engine: 'cpu', weights: 'Q4_K_M' } });
  const { klDivergence, topTokenAgreement, costliestTensors } = result.quality!;
  expect(klDivergence.mean).toBeGreaterThan(1e-5);
  expect(klDivergence.mean).toBeLessThan(0.1);
  expect(topTokenAgreement).toBeGreaterThan(0.8);
  expect(costliestTensors[0].storage).toBe('Q4_K');
  expect(result.stages.find(({ name }) => name === 'logits')!.totalError).toBeGreaterThan(0.005);
});

test('the built-in prompt passes the sliding window, and holds a special token', async () => {
  const { tokens, coverage } = await diagnosisOf({
    candidate: fixture('rdrr', 'gemma3-q4k'),
    reference: modelPath('gemma3'),
  });
  expect(tokens.candidate.length).toBeGreaterThan(16);
  expect(tokens.prompt).toMatch(/<(start|end)_of_turn>/);
  expect(coverage.skipped.join()).not.toContain('window');
});

test('a fault far smaller than the 4-bit noise is still found', async () => {
  const runtimeConfig = { model: { ffn: { activation: 'gelu' } } };
  const result = await diagnosisOf({
    candidate: fixture('gguf', 'gpt2-q4_0.gguf'),
    reference: modelPath('gpt2'),
    runtimeConfig,
  });
  expect([...findingOf(result), result.classification]).toEqual(['ffn_output', 0, 'activation', 'numerics']);
  expect(result.firstDivergence!.error).toBeLessThan(1e-3);
});

test("a lost base is named where the file still holds llama3 scaling's divisors", async () => {
  const candidate = copyOf(Q4);
  const bytes = readFileSync(candidate);
  // The key is followed by its type, in four bytes, and then its value.
  bytes.writeFloatLE(10_000, bytes.indexOf('rope.freq_base') + 'rope.freq_base'.length + 4);
  writeFileSync(candidate, bytes);
  const request = { candidate, reference: 'demo', prompt: 'Ada has owls' };
  const result = await diagnosisOf(request);
  expect(findingOf(result)).toEqual(['q_post_rope', 0, 'rope-theta']);
  expect((await diagnosisOf({ ...request, runtimeConfig: result.causes[0].fixPatch })).verdict).toBe('match');
});

test('swapped nibbles in the file: named, mended by a patch, and set against a control', async () => {
  const request = { candidate: await withNibblesSwapped(), reference: 'demo', prompt: PROMPT };
  const result = await diagnosisOf(request);
  expect([...findingOf(result), result.classification]).toEqual(['ffn_output', 1, 'quant-layout', 'artifact']);
  expect(result.control).toEqual({ verdict: null, explanation: null });
  expect((await diagnosisOf({ ...request, runtimeConfig: result.causes[0].fixPatch })).verdict).toBe('match');

  const control = await converted(modelPath('llama'), 'gguf', 'F16');
  expect((await diagnosisOf({ ...request, control })).control.verdict).toBe('quantized-path');
  const runtimeConfig = { model: { rope: { theta: 1e4 } } };
  expect((await diagnosisOf({ ...request, control, runtimeConfig })).control.verdict).toBe('shared');
  for (const useless of ['demo', Q4]) {
    expect((await diagnosisOf({ ...request, control: useless })).control).toEqual({
      verdict: null,
      explanation: expect.stringContaining('proves nothing'),
    });
  }
});

test.each([
  ['norm-offset', 'gemma3', /norm\.weight$/, (value: number) => value + 1],
  ['weight-corrupt', 'llama', /1\.mlp\.up_proj/, (value: number, index: number) => (index % 7 ? value : -value)],
])('%s in the weights of a file is mended by its fix', async (id, family, names, edit) => {
  const candidate = await editedModel(family, (tensors) => {
    for (const [name, { data }] of tensors) if (names.test(name)) data.set(data.map(edit));
  });
  const request = { candidate, reference: modelPath(family), prompt: 'Ada has a green owl', decodeSteps: 1 };
  const { causes, classification } = await diagnosisOf(request);
  expect([classification, ...causes.map((cause) => cause.id)]).toEqual(['artifact', id]);
  expect((await diagnosisOf({ ...request, runtimeConfig: causes[0].fixPatch })).verdict).toBe('match');
});

test('a wrong setting that the prompt does not reach is still red', async () => {
  const candidate = copyOf(modelPath('gemma3'));
  editJson(join(candidate, 'config.json'), (config) => (config.sliding_window = 300));
  const result = await diagnosisOf({ candidate, reference: modelPath('gemma3'), prompt: 'Ada', decodeSteps: 0 });
  expect(result).toMatchObject({ verdict: 'diverged', classification: 'artifact', firstDivergence: null });
  expect(result.summary).toMatch(/this run does not show it\. .*300/);
  expect(result.coverage.skipped.join()).toContain('sliding window of 16');
});

test('a damaged model is red as a candidate, and refused as a reference', async () => {
  const damaged = copyOf(Q4);
  truncateSync(damaged, 900_000);
  const result = await diagnosisOf({ candidate: damaged, reference: 'demo' });
  expect(result).toMatchObject({ verdict: 'diverged', classification: 'artifact', stages: [] });
  expect(result.findings.map(({ code }) => code)).toContain('truncated');
  await expect(diagnosisOf({ candidate: 'demo', reference: damaged })).rejects.toMatchObject({
    code: 'damaged-reference',
  });
});

test('a run is kept with its traces, and changing a settled prompt is warned of', async () => {
  const request = {
    candidate: 'demo',
    reference: 'demo',
    engine: 'cpu' as const,
    runtimeConfig: { model: { tiedHead: true } },
  };
  const first = await runDiagnosis({ ...request, prompt: 'Ada has' });
  expect(
    openHistory()
      .getRun(first.runId!)
      ?.traces.map(({ role }) => role),
  ).toEqual(['candidate', 'expected', 'reference']);
  expect((await runDiagnosis({ ...request, prompt: 'Ada has' })).warnings).toEqual([]);
  expect((await runDiagnosis({ ...request, prompt: 'Ada has', chat: true })).warnings[0]).toContain('settled');
});
