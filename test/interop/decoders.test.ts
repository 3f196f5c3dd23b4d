import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { test } from 'vitest';
import { temporaryFolder } from '../support/fixtures.ts';
import { QUANTIZED_TYPES } from '../support/packed.ts';
import { expectSampleToAgree } from '../support/quantized-samples.ts';

const { FAULTLINE_PYTHON: python, FAULTLINE_LLAMA_CPP: llamaCpp } = process.env;

test.skipIf(!python || !llamaCpp)(
  "decodes llama-quantize's output as the gguf package does, and knows its noise",
  async () => {
    const samples = join(temporaryFolder(), 'samples.safetensors');
    const script = join(import.meta.dirname, 'quantize_samples.py');
    execFileSync(python!, [script, join(llamaCpp!, 'llama-quantize'), samples, '2048']);
    const types = ['F16', 'BF16', ...QUANTIZED_TYPES].filter((dtype) => dtype !== 'MXFP4');
    for (const dtype of types) await expectSampleToAgree(samples, dtype, 0.02);
  },
);
