// The GGUFs are those of llama.cpp's converter. Their families are not used: they stand for architectures that have none.
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { openArtifact } from '../../src/core/formats/open-artifact.ts';
import { comparePairs } from '../../src/core/integrity/pairing/compare-pairs.ts';
import { locate } from '../../src/main/files/disk.ts';
import { runCheck } from '../../src/main/integrity/run-check.ts';
import { errorsOf } from '../support/artifacts.ts';
import { FAMILY_FIXTURES, familyGguf, familyPath } from '../support/families.ts';
import { fixture, temporaryFolder } from '../support/fixtures.ts';
import { editedGguf } from '../support/gguf.ts';
import { copyOf, editJson, readJson } from '../support/variants.ts';

const CHANGES = readJson(fixture('families', 'gguf', 'changes.json'));
const open = async (path: string): Promise<any> => openArtifact(await locate(path));

function sourceOf(name: string, config: object = {}) {
  const folder = copyOf(familyPath(name));
  editJson(join(folder, 'config.json'), (json) => Object.assign(json, CHANGES[name], config));
  return folder;
}

const checkAsNovel = (path: string, name: string) =>
  runCheck({ path, against: sourceOf(name, { model_type: 'novel' }) });

/** Their converters rearrange tensors in ways of their own. */
const REARRANGED = /qwen3-5|qwen3-moe/;

test.each(FAMILY_FIXTURES.filter((name) => existsSync(familyGguf(name)) && !name.includes('mxfp4')))(
  'a sound GGUF of %s is never damaged, and what has no counterpart is named',
  async (name) => {
    const { findings, weights } = await comparePairs(await open(familyGguf(name)), await open(sourceOf(name)), {});
    expect(errorsOf({ findings })).toEqual([]);
    expect(findings.filter(({ message }) => message.includes('not known to expect'))).toEqual([]);
    expect(weights.length).toBeGreaterThan(10);
    expect(findings.some(({ message }) => message.includes('no counterpart'))).toBe(REARRANGED.test(name));
  },
);

test('a source whose text model is packed is not paired as if its codes were values', async () => {
  const packed = { model_type: 'novel', text_config: { quantization_config: { quant_method: 'quanto' } } };
  const check = runCheck({ path: familyGguf('gemma'), against: sourceOf('gemma', packed) });
  await expect(check).rejects.toThrow('only one of them has a quantization_config');
});

test('a convention that every layer has is taken as meant, and said', async () => {
  const { verdict, skipped } = await checkAsNovel(familyGguf('gemma'), 'gemma');
  expect(verdict).toBe('intact');
  expect(skipped.join('\n')).toMatch(/Whether llama.cpp expects .*attn_norm.weight.* with 1 added/);
});

test("another architecture's convention in every layer is an open question", async () => {
  const { tensors } = await open(familyGguf('olmo2'));
  const [file, path] = [readFileSync(familyGguf('olmo2')), join(temporaryFolder(), 'edited.gguf')];
  for (const name of [...tensors.keys()].filter((each) => each.endsWith('post_ffw_norm.weight'))) {
    const [{ offset, size }] = tensors.get(name).spans;
    for (let at = offset; at < offset + size; at += 4) file.writeFloatLE(file.readFloatLE(at) + 1, at);
  }
  writeFileSync(path, file);
  const { verdict, summary } = await checkAsNovel(path, 'olmo2');
  expect(verdict).toBe('inconclusive');
  expect(summary).toContain('with 1 added, which llama.cpp is not known to expect of olmo2');
});

test('a layer that breaks the convention is damage', async () => {
  const [{ offset, size }] = (await open(familyGguf('gemma'))).tensors.get('blk.1.ffn_norm.weight').spans;
  const [file, path] = [readFileSync(familyGguf('gemma')), join(temporaryFolder(), 'edited.gguf')];
  for (let at = offset; at < offset + size; at += 4) file.writeFloatLE(file.readFloatLE(at) + 1, at);
  writeFileSync(path, file);
  expect(errorsOf(await checkAsNovel(path, 'gemma'))).toMatchObject([
    { tensor: 'blk.1.ffn_norm.weight', pattern: 'offset' },
  ]);
});

test('values do not pair what names show to be exchanged in every layer', async () => {
  const exchange = (name: string) =>
    name.replace(/ffn_(gate|up)/, (found) => (found === 'ffn_up' ? 'ffn_gate' : 'ffn_up'));
  const path = await editedGguf(familyGguf('olmo2'), {}, (all) =>
    all.map((one) => ({ ...one, name: exchange(one.name) })),
  );
  expect(errorsOf(await checkAsNovel(path, 'olmo2')).map(({ pattern }) => pattern)).toEqual(Array(4).fill('swapped'));
});

test('a changed setting is damage', async () => {
  const path = await editedGguf(familyGguf('olmo2'), { 'olmo2.rope.freq_base': 123.5 });
  expect(errorsOf(await checkAsNovel(path, 'olmo2'))).toMatchObject([{ setting: 'olmo2.rope.freq_base' }]);
});

test('a tensor that one layer lacks was dropped', async () => {
  const path = await editedGguf(familyGguf('olmo2'), {}, (all) =>
    all.filter(({ name }) => name !== 'blk.1.attn_v.weight'),
  );
  const { findings } = await comparePairs(await open(path), await open(sourceOf('olmo2')), {});
  expect(errorsOf({ findings })).toMatchObject([
    { pattern: 'dropped', tensor: 'model.layers.1.self_attn.v_proj.weight' },
  ]);
});

test('another model is refused', async () => {
  await expect(checkAsNovel(familyGguf('olmo2'), 'granite')).rejects.toMatchObject({ code: 'different-model' });
});
