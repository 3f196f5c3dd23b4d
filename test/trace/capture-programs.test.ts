import { join } from 'node:path';
import { expect, test } from 'vitest';
import { GREEDY } from '../../src/core/runtime/sampling.ts';
import { captureWithLlamaCpp } from '../../src/main/capture/llama-cpp.ts';
import { captureWithTransformers } from '../../src/main/capture/transformers.ts';
import { fixture, modelPath, temporaryFolder } from '../support/fixtures.ts';

test('a capture without Python says what to install', async () => {
  const request = { prompt: 'a', decodeSteps: 0, sampling: GREEDY };
  const capture = captureWithTransformers(modelPath('gpt2'), request, { python: join(temporaryFolder(), 'python') });
  await expect(capture).rejects.toThrow('pip install torch transformers safetensors');
});

test('a capture without llama.cpp says what to install', async () => {
  const capture = captureWithLlamaCpp(
    fixture('gguf', 'gpt2-q4_0.gguf'),
    { prompt: 'a', decodeSteps: 0, sampling: GREEDY },
    { binary: temporaryFolder() },
  );
  await expect(capture).rejects.toThrow('Install llama.cpp');
});
