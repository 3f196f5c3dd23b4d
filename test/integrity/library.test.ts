import { cpSync, existsSync, mkdirSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeEach, describe, expect, test, vi } from 'vitest';
import type { Progress } from '../../src/core/task.ts';
import { openHistory } from '../../src/main/history/history.ts';
import { recordCheck } from '../../src/main/integrity/record-check.ts';
import { runCheck } from '../../src/main/integrity/run-check.ts';
import { addToLibrary } from '../../src/main/library/add-models.ts';
import { removeFromLibrary } from '../../src/main/library/change-entries.ts';
import { Library } from '../../src/main/library/library.ts';
import { resolveModelPath } from '../../src/main/models/resolve.ts';
import { converted, flipBit } from '../support/artifacts.ts';
import { copyOf } from '../support/variants.ts';
import { fixture, modelPath, temporaryFolder } from '../support/fixtures.ts';

let home: string;
beforeEach(() => void vi.stubEnv('FAULTLINE_HOME', (home = temporaryFolder())));

function drop(...files: string[]) {
  const folder = join(home, 'uploads', `drop-${Math.random().toString(36).slice(2)}`);
  mkdirSync(folder, { recursive: true });
  return files.map((file) => {
    const path = join(folder, file.split(/[\\/]/).at(-1)!);
    cpSync(file, path);
    return path;
  });
}

test('an ID stands for its model, and remembers its latest check', async () => {
  const [entry] = await addToLibrary([modelPath('gpt2')]);
  expect(entry.id).toBe('gpt2');
  expect(await resolveModelPath('GPT2')).toBe(modelPath('gpt2'));
  const { runId } = await recordCheck({ path: 'gpt2' });
  expect(new Library().get('gpt2')?.lastCheck).toMatchObject({ runId, verdict: 'intact', format: 'safetensors' });
  expect(openHistory().getRun(runId!)).toMatchObject({ kind: 'check', verdict: 'intact' });
});

test('IDs are plain and unique, and never hide the demo', () => {
  const library = new Library();
  const ids = ['Modèle Q4_K.gguf', 'modele q4_k', 'demo', '模型'].map(
    (name, at) => library.add({ path: join(home, `${at}`), name }).id,
  );
  expect(ids).toEqual(['modele-q4_k', 'modele-q4_k-2', 'demo-2', 'model']);
  expect(library.add({ path: join(home, '0') }).id).toBe('modele-q4_k');
});

test('a second "model" is named by its family and type, not by a number', async () => {
  const [first] = await addToLibrary([await converted(modelPath('gpt2'), 'gguf', 'F16')]);
  const [second] = await addToLibrary([copyOf(fixture('gguf', 'llama-q4_k_m.gguf'), 'model.gguf')]);
  expect([first.id, second.id]).toEqual(['model', 'model-llama-q4_k']);
});

test("removing an entry deletes a streamed copy, and never the user's files", async () => {
  const own = copyOf(modelPath('gpt2'));
  const streamed = drop(...readdirSync(own).map((name) => join(own, name)));
  const entries = [...(await addToLibrary([own])), ...(await addToLibrary(streamed))];
  expect(entries).toMatchObject([{ isCopy: false }, { isCopy: true }]);
  for (const { id } of entries) await removeFromLibrary(id);
  expect([existsSync(join(own, 'model.safetensors')), existsSync(streamed[0])]).toEqual([true, false]);
});

test.for(['notes.txt', 'notes.bin', 'notes'])('%s is no model, and is refused', async (name) => {
  const note = join(temporaryFolder(), name);
  writeFileSync(note, 'a\n');
  await expect(addToLibrary([note])).rejects.toMatchObject({ code: 'no-model' });
  expect(new Library().list()).toEqual([]);
});

describe('a loose shard', () => {
  const SHARD = 'shard_00002.bin';

  test('is checked against the manifest beside it', async () => {
    const path = join(await converted(modelPath('gpt2'), 'rdrr', 'Q4_K'), SHARD);
    expect(await runCheck({ path })).toMatchObject({
      verdict: 'intact',
      isLooseShard: true,
      shards: [{ state: 'verified' }],
    });
  });

  test('and others beside it are compared with one reading of the source', async () => {
    const against = modelPath('gpt2');
    const folder = await converted(against, 'rdrr', 'Q4_K');
    let readings = 0;
    const onProgress = ({ file, done, total }: Progress) => {
      if (file === 'model.safetensors' && done === total) readings++;
    };
    const request = { path: join(folder, SHARD), moreShards: [join(folder, 'shard_00001.bin')], against };
    expect(await runCheck(request, { onProgress })).toMatchObject({ verdict: 'intact', name: '2 shards' });
    expect(readings).toBe(1);
  });

  test("finds its own model in the library, and is not taken for another's", async () => {
    const [own, other] = [
      await converted(modelPath('gpt2'), 'rdrr', 'Q4_K'),
      await converted(modelPath('qwen3'), 'rdrr', 'Q4_K'),
    ];
    const [sound, damaged] = drop(join(own, 'shard_00001.bin'), join(own, SHARD));
    flipBit(damaged, 9);
    await addToLibrary([other]);
    expect(await runCheck({ path: sound })).toMatchObject({ verdict: 'inconclusive' });

    await addToLibrary([own]);
    const [entry] = await addToLibrary([sound, damaged]);
    const result = await recordCheck({ path: entry.id });
    expect(result.shards).toMatchObject([{ state: 'verified' }, { name: SHARD, state: 'damaged' }]);
  });

  test('is matched with the model that lacks it', async () => {
    const own = await converted(modelPath('gpt2'), 'rdrr', 'Q4_K');
    const [path] = drop(join(own, SHARD));
    rmSync(join(own, SHARD));
    await addToLibrary([own]);
    expect((await runCheck({ path })).shards).toMatchObject([{ state: 'verified' }]);
  });

  test('is not blamed for differing from a model that only lacks a shard of its name', async () => {
    const lacking = await converted(modelPath('gpt2'), 'rdrr', 'Q4_K');
    rmSync(join(lacking, SHARD));
    await addToLibrary([lacking]);
    const [path] = drop(join(await converted(modelPath('qwen3'), 'rdrr', 'Q4_K'), SHARD));
    const { verdict, findings } = await runCheck({ path });
    expect(verdict).toBe('inconclusive');
    expect(findings.at(-1)?.message).toContain("either another model's, or damaged");
  });

  test("of safetensors is held against the library's index", async () => {
    await addToLibrary([modelPath('qwen2')]);
    const [path] = drop(join(modelPath('qwen2'), 'model-00002-of-00003.safetensors'));
    expect((await runCheck({ path })).findings).toContainEqual(
      expect.objectContaining({ message: expect.stringContaining('index of "qwen2"') }),
    );
  });
});
