import { existsSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test, vi } from 'vitest';
import { runCapture } from '../../../src/main/diagnosis/run-capture.ts';
import { diagnosisOf } from '../../support/diagnosis.ts';
import { PROMPT, temporaryFolder, tracePath } from '../../support/fixtures.ts';
import { modelWith } from '../../support/variants.ts';
import { python } from './record.ts';

/** The demo's Llama under another name, by code that leaves a file when it is imported. */
const codeThatLeaves = (marker: string) => `
from pathlib import Path
from transformers import LlamaConfig, LlamaForCausalLM

Path(${JSON.stringify(marker)}).touch()

class NovelConfig(LlamaConfig):
    model_type = "novel"

class NovelForCausalLM(LlamaForCausalLM):
    config_class = NovelConfig
`;

test.skipIf(!python)("a model's own code runs only with --trust-remote-code", async () => {
  const scratch = temporaryFolder();
  vi.stubEnv('HF_MODULES_CACHE', join(scratch, 'modules'));
  const marker = join(scratch, 'ran');
  const model = modelWith('llama', {
    model_type: 'novel',
    architectures: ['NovelForCausalLM'],
    auto_map: { AutoConfig: 'novel.NovelConfig', AutoModelForCausalLM: 'novel.NovelForCausalLM' },
  });
  writeFileSync(join(model, 'novel.py'), codeThatLeaves(marker));
  const request = { candidate: tracePath('llama'), reference: model };
  const capture = { model, with: 'transformers', prompt: PROMPT, out: join(scratch, 'trace.safetensors') } as const;

  await expect(diagnosisOf(request)).rejects.toMatchObject({ code: 'untrusted-code' });
  await expect(runCapture(capture)).rejects.toMatchObject({ code: 'untrusted-code' });
  expect(existsSync(marker)).toBe(false);

  expect((await diagnosisOf({ ...request, trustRemoteCode: true })).verdict).toBe('match');
  expect(existsSync(marker)).toBe(true);
});
