import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { memorySource } from '../../src/core/formats/byte-source.ts';
import { decodeValues, storageNoise } from '../../src/core/formats/dtypes.ts';
import { safetensorsArrays } from '../../src/core/formats/safetensors/arrays.ts';
import { readSafetensorsHeader } from '../../src/core/formats/safetensors/header.ts';
import { writeSafetensors } from '../../src/core/formats/safetensors/write.ts';
import { applyModelPatch } from '../../src/core/model/patch/apply-patch.ts';
import { readWhole } from '../../src/core/model/weight.ts';
import { storedWeight } from '../../src/core/model/weights/views.ts';
import { fileSource } from '../../src/main/files/disk.ts';
import { openModel } from '../../src/main/models/resolve.ts';
import { folderOf } from '../support/arrays.ts';
import { fixture, modelPath } from '../support/fixtures.ts';
import { relativeError } from '../support/variants.ts';

async function tensorsOf(path: string) {
  const source = await fileSource(path);
  const arrays = safetensorsArrays(source, await readSafetensorsHeader(source));
  return Promise.all(arrays.map(async (array) => ({ ...array, data: await array.readBytes() })));
}

test.for([
  ['gguf/llama-q4_k_m.gguf', 'llama'],
  ['gguf/gemma3-q8_0.gguf', 'gemma3'],
  ['gguf/gpt2-q4_0.gguf', 'gpt2'],
  ['rdrr/gemma3-q4k', 'gemma3'],
])("each weight of %s is its source's, up to rounding", async ([path, family]) => {
  const [converted, source] = [await openModel(fixture(path)), await openModel(modelPath(family))];
  expect([...converted.weights.keys()]).toEqual([...source.weights.keys()]);
  for (const [name, weight] of converted.weights) {
    const error = relativeError(await readWhole(weight), await readWhole(source.weights.get(name)!));
    expect(error, name).toBeLessThan(1.25 * storageNoise(weight.stored.dtype) + 1e-5);
  }
});

test.for([
  ['gguf/llama-q4_k_m.gguf', 'layers.1.q_proj.weight', 'Q4_K'],
  ['gguf/gpt2-q4_0.gguf', 'layers.1.v_proj.weight', 'Q4_0'],
  ['models/gpt2', 'layers.1.k_proj.weight', 'F32'],
])('rows of %s %s come packed as %s, across the ends of heads', async ([path, name, packedType]) => {
  const weight = (await openModel(fixture(path))).weights.get(name)!;
  const expected = (await readWhole(weight)).slice(50 * 256, 140 * 256);
  expect(weight.packedType).toBe(packedType);
  expect(decodeValues(packedType, await weight.readPacked(50, 90), 90 * 256)).toEqual(expected);
  await expect(weight.readRows(250, 7)).rejects.toThrow('has 256 rows');
});

test.for(['row', 'col'] as const)("reads Doppler's padded Q4_K by %s", async (layout) => {
  const tensors = new Map(
    (await tensorsOf(fixture('rdrr', 'padded-q4k.safetensors'))).map(({ name, data }) => [name, data]),
  );
  const bytes = memorySource(layout, tensors.get(layout)!);
  const weight = storedWeight('w', { name: 'w', dtype: 'Q4_K', shape: [256, 384], layout, spans: [], bytes });
  const source = decodeValues('BF16', tensors.get('source')!, 256 * 384);
  expect(relativeError(await weight.readRows(3, 250), source.subarray(3 * 384, 253 * 384))).toBeLessThan(0.09);
});

test("a patch reorders Q's rows as llama.cpp's file has them, and back", async () => {
  const name = 'layers.1.q_proj.weight';
  const model = await openModel(fixture('gguf', 'llama-q4_k_m.gguf'));
  const weight = model.weights.get(name)!;
  const paired = await applyModelPatch(model, { weights: { [name]: { reorder: 'to-adjacent' } } });
  expect(await readWhole(paired.weights.get(name)!)).toEqual(await readWhole(storedWeight(name, weight.stored)));
  const restored = await applyModelPatch(paired, { weights: { [name]: { reorder: 'to-half' } } });
  expect(await readWhole(restored.weights.get(name)!)).toEqual(await readWhole(weight));
});

test('reads GPT-2 without the "transformer." prefix', async () => {
  const tensors = await tensorsOf(join(modelPath('gpt2'), 'model.safetensors'));
  expect(tensors[0].name).toMatch(/^transformer\./);
  const folder = folderOf({
    'config.json': readFileSync(join(modelPath('gpt2'), 'config.json')),
    'model.safetensors': writeSafetensors(
      tensors.map((tensor) => ({ ...tensor, name: tensor.name.replace('transformer.', '') })),
    ),
  });
  const read = async (path: string) => readWhole((await openModel(path)).weights.get('layers.1.k_proj.bias')!);
  expect(await read(folder)).toEqual(await read(modelPath('gpt2')));
});
