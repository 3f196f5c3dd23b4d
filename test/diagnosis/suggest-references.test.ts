import { cpSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeEach, expect, test, vi } from 'vitest';
import { runDiagnosis } from '../../src/main/diagnosis/run-diagnosis.ts';
import { suggestReferences } from '../../src/main/diagnosis/suggest-references.ts';
import { modelPath, temporaryFolder, tracePath } from '../support/fixtures.ts';
import { ggufOfMetadata } from '../support/gguf.ts';
import { hubCacheWith } from '../support/hub-cache.ts';
import { freshHistory } from '../support/investigation.ts';

beforeEach(() => {
  freshHistory();
  vi.stubEnv('HF_HUB_CACHE', hubCacheWith(['me/Tiny-1.5B', 'me/Tiny-1.5B-Instruct'], modelPath('llama')));
});

async function suggestedFor(name: string, metadata: Record<string, string> = {}) {
  const path = join(temporaryFolder(), name);
  writeFileSync(path, ggufOfMetadata(new Map([['general.architecture', 'llama']]), metadata));
  return (await suggestReferences(path)).map(({ reference }) => reference);
}

test('a downloaded model is offered only where its whole name is the candidate’s', async () => {
  expect(await suggestedFor('tiny-1.5b-instruct.Q4_K_M.gguf')).toEqual(['hf:me/Tiny-1.5B-Instruct']);
  expect(await suggestedFor('Tiny-1.5B-bf16.gguf')).toEqual(['hf:me/Tiny-1.5B']);
  expect(await suggestedFor('model.gguf', { 'general.name': 'Tiny 1.5B' })).toEqual(['hf:me/Tiny-1.5B']);
  expect(await suggestedFor('Tiny-1.5B-Chat-Q8_0.gguf')).toEqual([]);
});

test('the source in a header is offered, but not the base of a fine-tune', async () => {
  const [address, named] = ['https://huggingface.co/you/tuned', ['hf:you/tuned']];
  expect(await suggestedFor('a.gguf', { 'general.source.url': address })).toEqual(named);
  expect(await suggestedFor('a.gguf', { 'general.source.huggingface.repository': 'you/tuned' })).toEqual(named);
  expect(await suggestedFor('a.gguf', { 'general.base_model.0.repo_url': address })).toEqual([]);
});

test('a GGUF that lies in a model’s folder is offered that model', async () => {
  const folder = temporaryFolder();
  cpSync(modelPath('gpt2'), folder, { recursive: true });
  writeFileSync(join(folder, 'a.gguf'), ggufOfMetadata(new Map([['general.architecture', 'gpt2']]), {}));
  expect(await suggestReferences(join(folder, 'a.gguf'))).toMatchObject([{ reference: folder }]);
});

test('an earlier reference is offered once, and a failed one or a missing file gives none', async () => {
  const candidate = tracePath('llama');
  await expect(runDiagnosis({ candidate, reference: 'nowhere' })).rejects.toThrow('no file');
  for (let run = 0; run < 2; run++) await runDiagnosis({ candidate, reference: 'demo' });
  expect(await suggestReferences(candidate)).toEqual([{ reference: 'demo', reason: 'used with it before' }]);
  expect(await suggestReferences('nowhere.gguf')).toEqual([]);
});
