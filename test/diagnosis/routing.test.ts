// A BF16 run of Transformers in which a near tie of the router really fell the other way.
import { describe, expect, test } from 'vitest';
import { readTraceFile } from '../../src/core/trace/trace-file.ts';
import { diagnose } from '../../src/main/diagnosis/run-diagnosis.ts';
import { fileSource } from '../../src/main/files/disk.ts';
import { diagnosisOf, findingOf, keepOnly, saved, valuesOf } from '../support/diagnosis.ts';
import { familyPath } from '../support/families.ts';
import { fixture } from '../support/fixtures.ts';

const reference = familyPath('qwen3-moe');
const pathOf = (name: string) => fixture('faults', `${name}.trace.safetensors`);

async function diagnoseSome(name: string, kept: RegExp) {
  const trace = await readTraceFile(await fileSource(pathOf(name)));
  return diagnosisOf({ candidate: saved(keepOnly(trace, kept)), reference });
}

test("the run chose another expert than the reference's own", async () => {
  const { traces } = await diagnose({ candidate: pathOf('flipped-tie'), reference });
  const [chosen, exact] = [traces.candidate, traces.reference].map((trace) =>
    Array.from(valuesOf(trace, 'layers.0.expert_weights'), (share) => share > 0),
  );
  expect(chosen).not.toEqual(exact);
});

describe.each([
  [/./, 'ffn_output'],
  [/embeddings|_output/, 'ffn_output'],
  [/embeddings|layer_output/, 'layer_output'],
])('recorded at %s', (kept, boundary) => {
  test('the flipped tie matches', async () => {
    expect((await diagnoseSome('flipped-tie', kept)).verdict).toBe('match');
  });

  test("and does not hide a 10% fault in that token's other expert", async () => {
    const result = await diagnoseSome('flipped-tie-and-fault', kept);
    expect(findingOf(result)).toEqual([boundary, 0, 'expert-wrong']);
    expect(result.causes[0].explanation).toMatch(/is 1\.(09|1)\d* times/);
  });
});

test('the flipped tie matches by its logits alone', async () => {
  expect((await diagnoseSome('flipped-tie', /logits/)).verdict).toBe('match');
});
