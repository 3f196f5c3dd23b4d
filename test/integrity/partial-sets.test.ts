import { spawnSync } from 'node:child_process';
import { cpSync, rmSync, truncateSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { runCheck } from '../../src/main/integrity/run-check.ts';
import { errorsOf, flipBit } from '../support/artifacts.ts';
import { CLI, fixture, modelPath, temporaryFolder } from '../support/fixtures.ts';
import { splitGguf } from '../support/gguf.ts';
import { useFreshHome } from '../support/harness.ts';
import { copyOf } from '../support/variants.ts';

useFreshHome();

const RDRR = fixture('rdrr', 'gemma3-q4k');
const SHARDS = [1, 2, 3].map((number) => `model-0000${number}-of-00003.safetensors`);

describe('shards 1 and 3 of 3', () => {
  function picked() {
    const folder = temporaryFolder();
    for (const name of [SHARDS[0], SHARDS[2]]) cpSync(join(modelPath('qwen2'), name), join(folder, name));
    return folder;
  }

  test('get a verdict that names shard 2, and says what no hash covers', async () => {
    const folder = picked();
    const result = await runCheck({ path: join(folder, SHARDS[0]), moreShards: [join(folder, SHARDS[2])] });
    expect(result).toMatchObject({ verdict: 'intact', notGiven: [SHARDS[1]], conversion: { complete: null } });
    expect(result.summary).toMatch(
      /a flipped bit would not show.*2 of 3 shards: model-00002-of-00003\S+ was not given/,
    );
  });

  test('are damaged as a folder, which stands for the whole model', async () => {
    expect(errorsOf(await runCheck({ path: picked() }))).toMatchObject([{ code: 'missing-shard', file: SHARDS[1] }]);
  });
});

describe.each(['shard_00002.bin', 'shard_00002 (1).bin'])('%s of an RDRR', (name) => {
  const alone = () => copyOf(join(RDRR, 'shard_00002.bin'), name);

  test('cannot be judged alone, whole or cut', async () => {
    const path = alone();
    const open = { verdict: 'inconclusive', summary: expect.stringContaining('cannot tell without manifest.json') };
    expect(await runCheck({ path })).toMatchObject({ ...open, shards: [{ state: 'unchecked' }] });
    truncateSync(path, 100_000);
    expect(await runCheck({ path })).toMatchObject(open);
  });

  test('is judged with a manifest from anywhere, and the absent shards are no damage', async () => {
    const request = { path: alone(), moreShards: [copyOf(join(RDRR, 'manifest.json'), 'manifest.json')] };
    expect(await runCheck(request)).toMatchObject({
      verdict: 'intact',
      summary: expect.stringMatching(/matches its hash.*1 of 8 shards/),
    });
    flipBit(request.path, 77);
    expect(errorsOf(await runCheck(request))).toMatchObject([{ code: 'hash-mismatch', file: name }]);
  });
});

describe('a part of a split GGUF', () => {
  test('is judged alone, unless it is the first, which stands for them all', async () => {
    const [first, second] = await splitGguf(fixture('gguf', 'llama-q4_k_m.gguf'), 3);
    const alone = copyOf(second, 'split-00002-of-00003.gguf');
    expect(await runCheck({ path: alone })).toMatchObject({
      verdict: 'intact',
      summary: expect.stringContaining('1 of 3 shards'),
    });
    truncateSync(alone, 50_000);
    expect(errorsOf(await runCheck({ path: alone }))).toMatchObject([{ code: 'truncated' }]);
    expect((await runCheck({ path: copyOf(first, 'split-00001-of-00003.gguf') })).verdict).toBe('inconclusive');
  });

  test('stands for the model where other parts are beside it', async () => {
    const [first, second, third] = await splitGguf(fixture('gguf', 'llama-q4_k_m.gguf'), 3);
    expect(await runCheck({ path: second, against: 'demo' })).toMatchObject({ verdict: 'intact', isLooseShard: false });
    rmSync(second);
    expect(errorsOf(await runCheck({ path: first }))).toMatchObject([{ code: 'missing-shard' }]);
    expect(await runCheck({ path: first, moreShards: [third] })).toMatchObject({
      verdict: 'intact',
      notGiven: ['split-00002-of-00003.gguf'],
    });
  });
});

test('the command exits with 2 where it cannot tell, and says what to give', () => {
  const path = copyOf(join(RDRR, 'shard_00002.bin'), 'shard_00002.bin');
  const run = spawnSync(process.execPath, [CLI, 'check', path], { encoding: 'utf8' });
  expect([run.status, run.stdout]).toEqual([2, expect.stringMatching(/^INCONCLUSIVE.*Give the manifest/s)]);
});
