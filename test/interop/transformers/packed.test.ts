// The checkpoints of fixtures/packed, with Transformers running the values that Faultline unpacks.
import { describe, expect, test } from 'vitest';
import { diagnoseTrace, diagnosisOf, faultyTrace } from '../../support/diagnosis.ts';
import { fixture } from '../../support/fixtures.ts';
import { PACKED_SOURCE, planted } from '../../support/packed-models.ts';
import { python } from './record.ts';

describe.skipIf(!python)('packed weights, in Transformers', () => {
  const request = { reference: PACKED_SOURCE, referenceEngine: 'transformers', prompt: 'Ada has a green owl' } as const;

  test.each(['awq', 'mlx-4'])('%s matches', async (maker) => {
    const result = await diagnosisOf({ ...request, candidate: fixture('packed', maker) });
    expect([result.verdict, result.reference.engine], result.summary).toEqual(['match', 'transformers']);
  });

  const offByOne = () => planted(fixture('packed', 'gptq'), { settings: { checkpoint_format: 'gptq_v2' } });
  const cause = { confirmed: true, explanation: expect.stringContaining('zero point off by one') };

  test('a zero point that is off by one is named in the files', async () => {
    expect((await diagnosisOf({ ...request, candidate: await offByOne() })).causes[0]).toMatchObject(cause);
  });

  test('a zero point that is off by one is named in a runtime', async () => {
    const trace = await faultyTrace(await offByOne(), {}, { prompt: request.prompt, decodeSteps: 0 });
    const { causes } = await diagnoseTrace(trace, PACKED_SOURCE, { ...request, model: fixture('packed', 'gptq') });
    expect(causes[0]).toMatchObject(cause);
  });
});
