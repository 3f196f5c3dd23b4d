import { copyFileSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { runConvert } from '../../src/main/convert/run-convert.ts';
import { runCapture } from '../../src/main/diagnosis/run-capture.ts';
import { resolveModelPath } from '../../src/main/models/resolve.ts';
import { diagnosisOf, findingOf } from '../support/diagnosis.ts';
import { temporaryFolder } from '../support/fixtures.ts';
import { editJson } from '../support/variants.ts';
import { llamaCpp, python, run } from './transformers/record.ts';

const reference = 'hf:HuggingFaceTB/SmolLM2-135M-Instruct';
const prompt = 'The quick brown fox jumps over the lazy dog, 12 times on 3 May. Paris is the capital of';

describe('SmolLM2', () => {
  test('with its rope_theta changed is diagnosed as that', async () => {
    const [source, candidate] = [await resolveModelPath(reference), temporaryFolder()];
    // File by file: a copy of the folder would keep the cache's links, and the edit would go through to the cache.
    for (const name of readdirSync(source)) copyFileSync(join(source, name), join(candidate, name));
    editJson(join(candidate, 'config.json'), (config) => (config.rope_theta = 10_000));
    const result = await diagnosisOf({ candidate, reference });
    expect([...findingOf(result), result.classification]).toEqual(['q_post_rope', 0, 'rope-theta', 'artifact']);
  });

  test.skipIf(!python)('as Transformers runs it in BF16, on a chat, matches', async () => {
    const out = join(temporaryFolder(), 'trace.safetensors');
    await runCapture({ model: reference, with: 'transformers', precision: 'bf16', prompt, chat: true, out });
    expect(await diagnosisOf({ candidate: out, reference })).toMatchObject({
      verdict: 'match',
      tokens: { status: 'match' },
    });
  });

  test.skipIf(!llamaCpp)('in llama.cpp at Q4_K_M matches, and with a wrong setting gives its cause', async () => {
    const [f16, model, out] = ['f16.gguf', 'q4.gguf', 'trace.safetensors'].map((name) => join(temporaryFolder(), name));
    await runConvert({ source: reference, to: 'gguf', type: 'F16', out: f16 });
    await run(join(llamaCpp!, 'llama-quantize'), [f16, model, 'Q4_K_M']);
    const diagnoseRun = async (...settings: string[]) => {
      await runCapture({ model, with: 'llama.cpp', prompt, out, arguments: settings });
      return diagnosisOf({ candidate: out, reference, model });
    };
    expect((await diagnoseRun()).verdict).toBe('match');
    expect((await diagnosisOf({ candidate: out, reference })).verdict).not.toBe('diverged');
    expect(findingOf(await diagnoseRun('--rope-freq-base', '10000'))).toEqual(['q_post_rope', 0, 'rope-theta']);
    expect(findingOf(await diagnoseRun('--rope-freq-scale', '0.25'))).toEqual(['q_post_rope', 0, 'rope-scaling']);
    const epsilon = await diagnoseRun('--override-kv', 'llama.attention.layer_norm_rms_epsilon=float:0.001');
    expect(findingOf(epsilon)).toEqual(['input_norm', 0, 'norm-epsilon']);
  });
});
