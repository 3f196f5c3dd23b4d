import { expect, test } from 'vitest';
import { FAMILIES } from '../../src/core/model/families/index.ts';
import { createCpuEngine } from '../../src/core/reference/cpu-engine.ts';
import { openModel } from '../../src/main/models/resolve.ts';
import { diagnosisOf } from '../support/diagnosis.ts';
import { FAMILY_FIXTURES, familyPath, familyTrace } from '../support/families.ts';
import { recordRun, worstRow } from '../support/recordings.ts';

test.each(FAMILY_FIXTURES)('the CPU is within 1e-4 of Transformers at every boundary and row: %s', async (name) => {
  const [model, trace] = [await openModel(familyPath(name)), await familyTrace(name)];
  const recordings = await recordRun(createCpuEngine(model), trace.tokens!, trace.metadata.promptTokens!);
  const worst = worstRow(recordings, trace.recordings);
  expect(worst.error, JSON.stringify(worst)).toBeLessThan(1e-4);
});

test.each(FAMILY_FIXTURES)("Transformers' trace is a match: %s", async (name) => {
  const result = await diagnosisOf({ candidate: `${familyPath(name)}.trace.safetensors`, reference: familyPath(name) });
  expect(result.verdict, result.summary).toBe('match');
  expect(result.stages.filter(({ status }) => status !== 'match').map((stage) => stage.name)).toEqual([]);
});

test('every family has a fixture', async () => {
  const models = await Promise.all(FAMILY_FIXTURES.map((name) => openModel(familyPath(name))));
  // These have trained models, or variants of them.
  const covered = ['llama', 'qwen2', 'qwen3', 'gemma2', 'gemma3', 'gpt2', ...models.map(({ spec }) => spec.family)];
  expect(FAMILIES.map(({ name }) => name).filter((name) => !covered.includes(name))).toEqual([]);
});
