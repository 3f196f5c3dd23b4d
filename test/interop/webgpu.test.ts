import { expect, test } from 'vitest';
import { captureTrace } from '../../src/core/runtime/capture.ts';
import { GREEDY } from '../../src/core/runtime/sampling.ts';
import { captureWithTransformers } from '../../src/main/capture/transformers.ts';
import { openModel, resolveModelPath } from '../../src/main/models/resolve.ts';
import { useDevice, useEngine } from '../support/gpu.ts';
import { worstRow } from '../support/recordings.ts';

const device = useDevice();
const request = { prompt: 'In 1969, the first people to walk on the Moon', decodeSteps: 16, sampling: GREEDY };

test.skipIf(!process.env.FAULTLINE_PYTHON).each(['openai-community/gpt2', 'HuggingFaceTB/SmolLM2-135M-Instruct'])(
  '%s on WebGPU is within 1e-3 of Transformers, with the same 16 greedy tokens',
  async (name) => {
    const path = await resolveModelPath(`hf:${name}`);
    const expected = await captureWithTransformers(path, request);
    const model = await openModel(path);
    const actual = await captureTrace(await useEngine(device(), model), model, request);

    expect(actual.tokens).toEqual(expected.tokens);
    expect(actual.tokens!.length - actual.metadata.promptTokens!).toBe(16);
    expect([...expected.recordings.keys()]).toEqual(expect.arrayContaining([...actual.recordings.keys()]));
    const worst = worstRow(actual.recordings, expected.recordings);
    expect(worst.error, JSON.stringify(worst)).toBeLessThan(1e-3);
  },
);
