// The merges of fixtures/adapters, with Transformers running the reference.
import { describe, expect, test } from 'vitest';
import { diagnosisOf, findingOf } from '../../support/diagnosis.ts';
import { fixture } from '../../support/fixtures.ts';
import { python } from './record.ts';

describe.skipIf(!python)('a base with an adapter, in Transformers', () => {
  const request = { reference: fixture('adapters', 'plain'), referenceEngine: 'transformers' } as const;
  const traceOf = (name: string) => fixture('adapters', `${name}.trace.safetensors`);

  test("matches PEFT's merge", async () => {
    const result = await diagnosisOf({ ...request, candidate: traceOf('right') });
    expect([result.verdict, result.reference.engine]).toEqual(['match', 'transformers']);
  });

  test.each([
    ['unscaled', 'adapter-scale', 'a scale of 1 (no scaling)'],
    ['no-o-proj', 'adapter-missing', 'left out of self_attn.o_proj. It fits every layer'],
  ])('names the merge %s', async (name, cause, words) => {
    const result = await diagnosisOf({ ...request, candidate: traceOf(name) });
    expect(findingOf(result).slice(1)).toEqual([0, cause]);
    expect(result.causes[0].explanation).toContain(words);
  });

  test('refuses one that would untie the head', async () => {
    const untying = { ...request, reference: fixture('adapters', 'conv1d'), candidate: traceOf('right') };
    await expect(diagnosisOf(untying)).rejects.toMatchObject({ code: 'unapplied-adapter' });
  });
});
