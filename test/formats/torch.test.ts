import { existsSync, readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { memorySource } from '../../src/core/formats/byte-source.ts';
import { isFloatArray, readFloats, readNumbers } from '../../src/core/formats/plain-array.ts';
import { readTorchSave } from '../../src/core/formats/torch/pt.ts';
import { folderOf } from '../support/arrays.ts';
import { diagnosisOf } from '../support/diagnosis.ts';
import { fixture } from '../support/fixtures.ts';

const bytesOf = (name: string) => readFileSync(fixture('recorders', name));
const from = (first: number, count: number) => Array.from({ length: count }, (_, index) => first + index);

test.each(['kinds.pt', 'kinds-protocol-5.pt'])('%s gives its tensors, and its pickle is not run', async (file) => {
  const arrays = await readTorchSave(memorySource(file, bytesOf(file)), 'kinds');
  const read = arrays.map(async (array) => {
    const values = await (isFloatArray(array) ? readFloats(array) : readNumbers(array));
    return [array.name, array.dtype, array.shape, [...values]];
  });
  expect(await Promise.all(read)).toEqual([
    ['plain', 'F32', [2, 3, 4], from(0, 24)],
    ['views[0]', 'F32', [4, 3, 2], from(0, 4).flatMap((first) => [0, 12, 4, 16, 8, 20].map((at) => first + at))],
    ['views[1]', 'F32', [3, 2], [13, 14, 17, 18, 21, 22]],
    ['views[2]', 'F32', [2, 4], [0, 1, 2, 3, 0, 1, 2, 3]],
    ['narrow[0]', 'BF16', [3, 4], from(0, 12)],
    ['narrow.half', 'F16', [3, 4], from(0, 12)],
    ['out.logits', 'F32', [3, 4], from(12, 12)],
    ['input_ids', 'I32', [2], [3, 70000]],
  ]);
  expect(existsSync('made-by-a-pickle')).toBe(false);
});

test("a .pt file of Transformers' hidden states is diagnosed, and so is a folder of single tensors", async () => {
  const whole = await diagnosisOf({ candidate: fixture('recorders', 'llama.pt'), reference: 'demo' });
  expect(whole).toMatchObject({ verdict: 'match', coverage: { boundariesCompared: 4 } });
  const folder = folderOf({ 'tokens.pt': bytesOf('tokens.pt'), 'embeddings.pt': bytesOf('embeddings.pt') });
  expect((await diagnosisOf({ candidate: folder, reference: 'demo' })).coverage.boundariesCompared).toBe(1);
});

test('weights in a .pt file are no dump', async () => {
  const diagnosis = diagnosisOf({ candidate: fixture('recorders', 'weights.pt'), reference: 'demo' });
  await expect(diagnosis).rejects.toThrow('save_pretrained');
});
