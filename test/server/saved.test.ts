// The responses are llama-server's, with llama-q4_k_m.gguf. fixtures/responses/record-responses.ts makes them.
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import type { DiagnosisRequest } from '../../src/core/diagnosis/result.ts';
import { readSavedAnswer } from '../../src/core/diagnosis/server/wire/saved-answer.ts';
import { sortDrop } from '../../src/main/library/sort-drop.ts';
import { diagnosisOf } from '../support/diagnosis.ts';
import { fixture, PROMPT, temporaryFolder } from '../support/fixtures.ts';

const CORRECT = fixture('responses', 'correct.json');
const model = fixture('gguf', 'llama-q4_k_m.gguf');

const diagnosed = (candidate: string, more: Partial<DiagnosisRequest> = {}) =>
  diagnosisOf({ candidate, reference: 'demo', prompt: PROMPT, ...more });

function edited(change: (tops: { logprob: number | null }[][]) => void) {
  const response = JSON.parse(readFileSync(CORRECT, 'utf8'));
  change(response.choices[0].logprobs.content.map((entry: { top_logprobs: unknown }) => entry.top_logprobs));
  const path = join(temporaryFolder(), 'response.json');
  writeFileSync(path, JSON.stringify(response));
  return path;
}

test('a correct quantized response matches with its file, and is not red without it', async () => {
  expect(await diagnosed(CORRECT, { model })).toMatchObject({ verdict: 'match', candidate: { kind: 'response' } });
  const without = await diagnosed(CORRECT, { weights: 'Q4_K_M' });
  expect(without.verdict, without.summary).not.toBe('diverged');
  expect(without.server?.fit?.assumes).toContain('not at hand');
});

test('a row that is not numbers is red, and one masked token is not', async () => {
  const overflowed = edited((tops) => tops[3].forEach((entry) => (entry.logprob = null)));
  expect((await diagnosed(overflowed, { model })).summary).toMatch(/diverge.*not numbers/);
  const masked = edited((tops) => (tops[3].at(-1)!.logprob = null));
  expect((await diagnosed(masked, { model })).verdict).toBe('match');
});

test("a response to another prompt, or text that could be the reference's, is no answer", async () => {
  const ofAnother = await diagnosed(CORRECT, { prompt: 'Ada has' });
  expect(ofAnother).toMatchObject({ verdict: 'inconclusive', summary: expect.stringContaining('exact text') });
  const { text } = JSON.parse(readFileSync(CORRECT, 'utf8')).choices[0];
  const pasted = await diagnosed(`text:${PROMPT}${text}`, { model, greedy: true });
  expect(pasted).toMatchObject({ verdict: 'inconclusive', summary: expect.stringContaining('text alone') });
});

test('a stream is joined, and a dropped response is known', async () => {
  const events = ['Hel', 'lo'].map((content) => `data: ${JSON.stringify({ choices: [{ delta: { content } }] })}\n\n`);
  expect(readSavedAnswer(`${events.join('')}data: [DONE]`)?.answer).toMatchObject({ text: 'Hello', isChat: true });
  const lines = '{"response":"Hel","done":false}\n{"response":"lo","done":true,"prompt_eval_count":7}';
  expect(readSavedAnswer(lines)).toMatchObject({ kind: 'ollama', answer: { text: 'Hello', promptCount: 7 } });
  expect(readSavedAnswer('{"model_type":"llama"}')).toBeNull();
  expect(await sortDrop([CORRECT])).toMatchObject([{ kind: 'trace', description: "A server's response" }]);
});
