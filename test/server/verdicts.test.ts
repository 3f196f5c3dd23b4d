// Stand-ins check the routes and the judging. test/interop/servers.test.ts has the real servers.
import { expect, test } from 'vitest';
import { diagnosisText } from '../../src/cli/text/diagnosis.ts';
import { hasTellingChoices } from '../../src/core/diagnosis/server/search/confirm.ts';
import type { Passage } from '../../src/core/diagnosis/server/passage.ts';
import { diagnoseArguments } from '../../src/core/investigation/from-model-run.ts';
import { diagnosisOf, findingOf } from '../support/diagnosis.ts';
import { listening, standInFor } from '../support/local-server.ts';

test.for([
  ['vllm', 'vLLM', 'match'],
  ['sglang', 'SGLang', 'match'],
  ['chat-only', 'OpenAI-compatible', 'match'],
  ['lm-studio', 'LM Studio', 'inconclusive'],
] as const)('a correct %s is not red', async ([kind, software, verdict]) => {
  const result = await diagnosisOf({ candidate: await listening(await standInFor(kind)), reference: 'demo' });
  expect([result.server?.software, result.verdict, result.causes], result.summary).toEqual([software, verdict, []]);
  expect(result.summary).toMatch(verdict === 'match' ? /more than .* nats .* is ruled out/ : /text alone/);
});

test('a second BOS is named where the server only counts its tokens', async () => {
  const candidate = await listening(await standInFor('ollama', { tokenizer: { bos: 'twice' } }));
  const request = { candidate, reference: 'demo', seed: 3, servedModel: 'tiny', allowRemote: true };
  const result = await diagnosisOf(request);
  expect(findingOf(result)).toEqual(['tokens', null, 'bos-doubled']);
  expect(diagnosisText(result)).toMatch(/x Token IDs.*Sent +\d+ requests of 48 allowed/s);
  // A loop asks the same questions, and does not inherit the consent.
  const flags = ['--reference', 'demo', '--served-model', 'tiny', '--seed', '3'];
  expect(diagnoseArguments(request, result)).toEqual(['diagnose', candidate, ...flags]);
});

test('a wrong choice that a loop repeats is one piece of evidence', () => {
  function isTelling(tokens: number[]) {
    const rows = tokens.slice(1).map((chosen, at) => ({ at, chosen }));
    const samples = rows.map(() => ({ error: 1, noise: 0.1, values: 0 }));
    return hasTellingChoices({ tokens, rows } as Passage, samples);
  }
  expect([isTelling([1, 2, 3, 4, 5, 6, 7]), isTelling([1, 2, 1, 2, 1, 2, 1])]).toEqual([true, false]);
});

test.for([
  [{ candidate: 'demo-server', control: 'demo' }, '--control has no use'],
  [{ candidate: 'demo-server', with: 'llama.cpp' }, '--with has no use'],
  [{ candidate: 'text:Hello', prompt: 'Say', seed: 1 }, '--seed has no use'],
  [{ candidate: 'demo', greedy: true }, '--greedy has no use'],
  [{ candidate: 'text:Hello' }, '--prompt'],
] as const)('%j is refused', async ([request, message]) => {
  await expect(diagnosisOf({ ...request, reference: 'demo' })).rejects.toThrow(message);
});
