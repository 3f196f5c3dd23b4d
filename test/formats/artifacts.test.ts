import {
  appendFileSync,
  cpSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  renameSync,
  rmSync,
  symlinkSync,
  truncateSync,
  writeFileSync,
} from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { writeGgufHeader, type GgufMetadata } from '../../src/core/convert/gguf/header.ts';
import { openArtifact } from '../../src/core/formats/open-artifact.ts';
import { loadModel, loadModelAt } from '../../src/core/model/load-model.ts';
import { locate } from '../../src/main/files/disk.ts';
import { fileOf, folderOf } from '../support/arrays.ts';
import { fixture, modelPath, temporaryFolder } from '../support/fixtures.ts';
import { copyOf, editJson, readJson } from '../support/variants.ts';

const SHARD = 'model-00002-of-00003.safetensors';
const INDEX = 'model.safetensors.index.json';
const GGUF = fixture('gguf', 'llama-q4_k_m.gguf');
const RDRR = fixture('rdrr', 'gemma3-q4k');
const POINTER = `version https://git-lfs.github.com/spec/v1\noid sha256:${'5e'.repeat(32)}\nsize 1443840\n`;
const PAGE = '<!DOCTYPE html>\n<html><body>403 Forbidden</body></html>\n';

const open = async (path: string) => openArtifact(await locate(path));
const errorsOf = async (path: string) =>
  (await open(path)).findings.filter(({ severity }) => severity === 'error').map(({ code, file }) => `${code} ${file}`);

type Damage = [name: string, file: string, damage: (path: string) => void, code: string];

function rawSafetensors(header: object, dataBytes: number) {
  const json = Buffer.from(JSON.stringify(header));
  const length = Buffer.alloc(8);
  length.writeUInt32LE(json.length);
  return Buffer.concat([length, json, Buffer.alloc(dataBytes, 1)]);
}

describe('safetensors', () => {
  test.for<Damage>([
    ['a short shard', SHARD, (path) => truncateSync(path, 900_000), 'truncated'],
    ['a shard cut inside its header', SHARD, (path) => truncateSync(path, 100), 'truncated'],
    ['an empty shard', SHARD, (path) => truncateSync(path, 0), 'truncated'],
    ['a missing shard', SHARD, rmSync, 'missing-shard'],
    ['a pointer', SHARD, (path) => writeFileSync(path, POINTER), 'lfs-pointer'],
    ['an error page', SHARD, (path) => writeFileSync(path, PAGE), 'not-a-model-file'],
    ['a shard of zeros', SHARD, (path) => writeFileSync(path, Buffer.alloc(5000)), 'zero-filled'],
    ['bytes appended', SHARD, (path) => appendFileSync(path, 'more'), 'not-a-model-file'],
    ['a shard of another revision', SHARD, (path) => cpSync(path.replace('00002', '00003'), path), 'missing-tensor'],
    ['a stray copy', 'old.safetensors', (path) => cpSync(join(path, '..', SHARD), path), 'stray-shard'],
    ['no index', INDEX, rmSync, 'interrupted-conversion'],
    ['an index without a map', INDEX, (path) => writeFileSync(path, '{}'), 'not-a-model-file'],
    ['an error page as the tokenizer', 'tokenizer.json', (path) => writeFileSync(path, PAGE), 'not-a-model-file'],
    [
      'a hole in a large tokenizer',
      'tokenizer.json',
      (path) => writeFileSync(path, `{${' '.repeat(2e6)}${'\0'.repeat(4096)}${' '.repeat(99)}}`),
      'not-a-model-file',
    ],
    ['a short tokenizer', 'tokenizer.json', (path) => truncateSync(path, 3000), 'truncated'],
    [
      "a server's refusal as the config",
      'config.json',
      (path) => writeFileSync(path, '{"error":"Invalid credentials"}'),
      'not-a-model-file',
    ],
  ])('reports %s, and will not load it', async ([, file, damage, code]) => {
    const folder = copyOf(modelPath('qwen2'));
    damage(join(folder, file));
    expect(await errorsOf(folder)).toEqual([`${code} ${file}`]);
    await expect(loadModel(await open(folder))).rejects.toMatchObject({ code: 'damaged-artifact' });
  });

  test('accepts a second copy under other names, and files that macOS leaves', async () => {
    const folder = copyOf(modelPath('qwen2'));
    cpSync(join(modelPath('gpt2'), 'model.safetensors'), join(folder, 'consolidated.safetensors'));
    writeFileSync(join(folder, `._${SHARD}`), 'x');
    expect((await open(folder)).findings).toMatchObject([{ code: 'stray-shard', severity: 'info' }]);
  });

  test('opens a loose shard alone', async () => {
    const folder = copyOf(modelPath('qwen2'));
    rmSync(join(folder, 'model-00001-of-00003.safetensors'));
    const artifact = await open(join(folder, SHARD));
    const indexed = Object.values(readJson(join(folder, INDEX)).weight_map).filter((file) => file === SHARD);
    expect(artifact).toMatchObject({ isLooseShard: true, findings: [], tensors: { size: indexed.length } });
  });

  test("opens the variant whose index or shard is named, and not the folder's usual model", async () => {
    const folder = copyOf(modelPath('qwen2'));
    const variantOf = (text: string) => text.replaceAll('model-0', 'model.fp16-0');
    for (const name of readdirSync(folder).filter((each) => each.startsWith('model-0'))) {
      cpSync(join(folder, name), join(folder, variantOf(name)));
    }
    const index = join(folder, 'model.safetensors.index.fp16.json');
    writeFileSync(index, variantOf(readFileSync(join(folder, INDEX), 'utf8')));
    const filesOf = async (path: string) => {
      const { weights } = await loadModelAt(await locate(path));
      return new Set([...weights.values()].map(({ stored }) => stored.spans[0].file));
    };
    expect(await filesOf(folder)).toContain(SHARD);
    expect(await filesOf(index)).toContain(variantOf(SHARD));
    expect(await filesOf(join(folder, variantOf(SHARD)))).toContain(variantOf(SHARD));
  });

  test('does not take a shard for a model that it is no part of', async () => {
    const folder = copyOf(modelPath('gpt2'));
    cpSync(join(modelPath('qwen2'), SHARD), join(folder, SHARD));
    await expect(loadModelAt(await locate(join(folder, SHARD)))).rejects.toMatchObject({ code: 'loose-shard' });
  });

  test('does not choose between two copies that no index lists', async () => {
    const bytes = readFileSync(join(modelPath('gpt2'), 'model.safetensors'));
    const folder = folderOf({ 'a.safetensors': bytes, 'a.fp16.safetensors': bytes });
    await expect(open(folder)).rejects.toMatchObject({ code: 'ambiguous-model' });
    expect(await errorsOf(join(folder, 'a.safetensors'))).toEqual([]);
  });

  test('finds overlaps and wrong sizes, and keeps tensors of unknown types', async () => {
    const header = {
      a: { dtype: 'F32', shape: [2], data_offsets: [0, 8] },
      b: { dtype: 'F16', shape: [4], data_offsets: [4, 12] },
      c: { dtype: 'F32', shape: [3], data_offsets: [12, 16] },
      d: { dtype: 'F3_NEW', shape: [9], data_offsets: [16, 20] },
    };
    const { findings, tensors } = await open(fileOf('x', rawSafetensors(header, 20)));
    expect(findings.map(({ code, tensor }) => `${code} ${tensor}`)).toEqual(['shape-mismatch c', 'overlap b']);
    expect(tensors.get('d')).toMatchObject({ dtype: 'F3_NEW', bytes: { size: 4 } });
  });

  test('refuses a header past the limit', async () => {
    const path = fileOf('x.safetensors', Buffer.from([0, 0, 0, 8, 0, 0, 0, 0, 0x7b]));
    truncateSync(path, 2 ** 27 + 8);
    await expect(open(path)).rejects.toMatchObject({ code: 'limit-exceeded', details: { limit: 'headerBytes' } });
  });
});

describe('paths in an index', () => {
  test.for([
    '../x.safetensors',
    'a/../../x',
    '..\\x',
    '/etc/hosts',
    'C:\\x',
    '\\\\server\\x',
    'https://example.invalid/x',
  ])('cannot be %s', async (name) => {
    const folder = folderOf({ [INDEX]: JSON.stringify({ weight_map: { a: name } }) });
    await expect(open(folder)).rejects.toMatchObject({ code: 'unsafe-path' });
  });

  test.skipIf(process.platform === 'win32')(
    "may be the Hugging Face cache's links, and no others that leave the folder",
    async () => {
      const [folder, outside] = [copyOf(modelPath('qwen2')), temporaryFolder()];
      const blob = join(outside, 'blobs', 'ab'.repeat(32));
      mkdirSync(join(outside, 'blobs'));
      renameSync(join(folder, SHARD), blob);
      symlinkSync(blob, join(folder, SHARD));
      expect(await errorsOf(folder)).toEqual([]);
      renameSync(blob, join(outside, SHARD));
      symlinkSync(join(outside, SHARD), blob);
      await expect(open(folder)).rejects.toMatchObject({ code: 'unsafe-path' });
    },
  );
});

describe('GGUF', () => {
  const patched = (edit: (bytes: Buffer) => void) => {
    const bytes = readFileSync(GGUF);
    edit(bytes);
    return fileOf('m.gguf', bytes);
  };
  /** The type follows the name, the rank and two sizes. The offset follows the type. */
  const typeAt = (bytes: Buffer, name = 'blk.1.ffn_up.weight') => bytes.indexOf(name) + name.length + 20;

  test('is known by its content, in versions 2 and 3', async () => {
    const artifact = await open(folderOf({ weights: readFileSync(patched((bytes) => bytes.writeUInt32LE(2, 4))) }));
    expect(artifact).toMatchObject({ format: 'gguf', findings: [] });
    expect(artifact.tensors.get('blk.0.ffn_up.weight')).toMatchObject({ dtype: 'Q4_K', shape: [512, 256] });
    await expect(open(patched((bytes) => bytes.writeUInt32BE(3, 4)))).rejects.toThrow('big-endian');
  });

  test.for([10, 500, 20_000, 1_200_000])('is truncated at %i bytes', async (size) => {
    expect(await errorsOf(fileOf('m.gguf', readFileSync(GGUF).subarray(0, size)))).toEqual(['truncated m.gguf']);
  });

  test('reports overlaps and impossible counts', async () => {
    expect(await errorsOf(patched((bytes) => bytes.writeUInt32LE(64, typeAt(bytes) + 4)))).toEqual(['overlap m.gguf']);
    expect(await errorsOf(patched((bytes) => bytes.fill(0xff, 8, 16)))).toEqual(['not-a-model-file m.gguf']);
    await expect(open(patched((bytes) => bytes.writeUInt32LE(600_000, 8)))).rejects.toMatchObject({
      code: 'limit-exceeded',
    });
  });

  test('keeps a tensor of an unknown type, but will not run it', async () => {
    const artifact = await open(patched((bytes) => bytes.writeUInt32LE(99, typeAt(bytes))));
    expect(artifact.findings).toEqual([]);
    await expect(loadModel(artifact)).rejects.toThrow('GGML_TYPE_99');
  });

  test('needs every part of a split file, in its place', async () => {
    const part = (number: number) => {
      const metadata: GgufMetadata = new Map([
        ['split.no', ['u32', number]],
        ['split.count', ['u32', 2]],
      ]);
      return writeGgufHeader(metadata, []);
    };
    const [first, second] = ['m-00001-of-00002.gguf', 'm-00002-of-00002.gguf'];
    expect(await errorsOf(folderOf({ [first]: part(0), [second]: part(1) }))).toEqual([]);
    expect(await errorsOf(folderOf({ [second]: part(1) }))).toEqual([`missing-shard ${first}`]);
    expect(await errorsOf(folderOf({ [first]: part(0), [second]: part(0) }))).toEqual([`missing-shard ${second}`]);
    expect(await errorsOf(fileOf('renamed.gguf', part(0)))).toEqual(['missing-shard renamed.gguf']);
  });
});

describe('RDRR', () => {
  const withManifest = (edit: (manifest: any, folder: string) => unknown) => {
    const folder = copyOf(RDRR);
    editJson(join(folder, 'manifest.json'), (manifest) => edit(manifest, folder));
    return folder;
  };

  test.for<Damage>([
    ['no manifest', 'manifest.json', rmSync, 'interrupted-conversion'],
    ['half a manifest', 'manifest.json', (path) => truncateSync(path, 900), 'truncated'],
    ['a missing shard', 'shard_00001.bin', rmSync, 'missing-shard'],
    ['a short shard', 'shard_00001.bin', (path) => truncateSync(path, 900), 'truncated'],
    ['a pointer', 'shard_00001.bin', (path) => writeFileSync(path, POINTER), 'lfs-pointer'],
    ['a missing tokenizer', 'tokenizer.json', rmSync, 'missing-shard'],
  ])('reports %s', async ([, file, damage, code]) => {
    const folder = copyOf(RDRR);
    damage(join(folder, file));
    expect(await errorsOf(folder)).toEqual([`${code} ${file}`]);
  });

  test('reports tensors that overlap or leave their shard', async () => {
    const moved = (offset: number) =>
      withManifest(({ tensors }) => (tensors['model.layers.0.input_layernorm.weight'].offset = offset));
    expect(await errorsOf(moved(0))).toEqual(['overlap shard_00001.bin']);
    expect(await errorsOf(moved(199_999))).toEqual(['truncated shard_00001.bin']);
  });

  test('reads other spellings and a tensorsFile the same', async () => {
    const folder = withManifest((manifest, root) => {
      writeFileSync(join(root, 'list.json'), JSON.stringify(manifest.tensors).replaceAll('"shard"', '"shardIndex"'));
      const shards = manifest.shards.map(({ filename, ...rest }: any) => ({ ...rest, fileName: filename }));
      Object.assign(manifest, { tensors: undefined, tensorsFile: 'list.json', version: '1', shards });
    });
    const spansOf = async (path: string) => [...(await open(path)).tensors.values()].map(({ spans }) => spans);
    expect(await spansOf(folder)).toHaveLength(80);
    expect(await spansOf(folder)).toEqual(await spansOf(RDRR));
  });

  test('follows a weightsRef only inside the folder', async () => {
    const referring = (artifactRoot: string) => withManifest((manifest) => (manifest.weightsRef = { artifactRoot }));
    for (const root of ['https://example.invalid/pack', '../pack', '/pack']) {
      await expect(open(referring(root))).rejects.toThrow('fetches no address');
    }
    const folder = referring('./pack');
    cpSync(RDRR, join(folder, 'pack'), { recursive: true });
    expect((await open(folder)).shards[0]).toMatchObject({ name: 'pack/shard_00000.bin', source: { size: 200_000 } });
  });

  test('will not run a tensor that is packed in another way', async () => {
    const folder = withManifest(({ tensors }) => (tensors['model.norm.weight'].sourceTransform = { kind: 'int4' }));
    await expect(loadModel(await open(folder))).rejects.toThrow('REPACKED_F16');
  });
});

test.for([
  [{}, 'no-model'],
  [{ 'pytorch_model.bin': 'PK' }, 'unsupported-format'],
  [{ 'a.gguf': 'GGUF', 'b.gguf': 'GGUF' }, 'ambiguous-model'],
] as const)('says why a folder of %j is no model', async ([files, code]) => {
  await expect(open(folderOf(files))).rejects.toMatchObject({ code });
});
