import { expect, test, vi } from 'vitest';
import { builtInPrompt } from '../../src/core/diagnosis/tokens/built-in-prompt.ts';
import type { Recipe } from '../../src/main/diagnosis/recipe.ts';
import { runDiagnosis } from '../../src/main/diagnosis/run-diagnosis.ts';
import { openHistory } from '../../src/main/history/history.ts';
import { openModel } from '../../src/main/models/resolve.ts';
import { temporaryFolder } from '../support/fixtures.ts';

test('a long prompt does not repeat itself, so its last tokens can show a loss', async () => {
  const model = await openModel('demo');
  const prompt = await builtInPrompt(model, 250);
  expect((await model.tokenizer()).encode(prompt)).toHaveLength(250);
  const sentences = prompt.replace(/\d+/g, '').split('. ');
  expect(sentences.length).toBeGreaterThan(8);
  expect(new Set(sentences).size).toBe(sentences.length);
});

test('a stored run keeps the text of the built-in prompt, and says that its files were not judged', async () => {
  vi.stubEnv('FAULTLINE_HOME', temporaryFolder());
  const result = await runDiagnosis({ candidate: 'demo', reference: 'demo', engine: 'cpu', promptTokens: 60 });
  const { request } = openHistory().recipeOf<Recipe>(result.runId!)!;
  expect([request.prompt, request.promptTokens]).toEqual([result.tokens.prompt, undefined]);
  expect(result.coverage.skipped).toContain("The candidate's files, since they are the reference too.");
});
