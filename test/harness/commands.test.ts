import { spawnSync } from 'node:child_process';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { CLI, temporaryFolder } from '../support/fixtures.ts';
import { useFreshHome } from '../support/harness.ts';

useFreshHome();

function faultline(...args: string[]) {
  const { status, stdout } = spawnSync(process.execPath, [CLI, ...args, '--json'], { encoding: 'utf8' });
  return { status, ...JSON.parse(stdout) };
}

test('debug prints one object with the request filled in, and takes its patch from a file', () => {
  const patch = join(temporaryFolder(), 'patch.json');
  writeFileSync(patch, '[{"op": "replace", "path": "/inference/generation/maxTokens", "value": 2}]');
  const config = { request: { modelId: 'demo', runtimeProfile: 'profiles/verbose-trace' }, run: { surface: 'auto' } };
  expect(faultline('debug', '--config', JSON.stringify(config), '--runtime-config', patch)).toMatchObject({
    status: 0,
    ok: true,
    schemaVersion: 1,
    surface: 'node',
    request: { modelId: 'demo', workload: 'inference', cacheMode: 'warm' },
    result: { output: ' green,', reportInfo: { backend: 'node-fs' } },
  });
});

test('verify exits 1 on a flipped shard byte', () => {
  const out = join(temporaryFolder(), 'rdrr');
  expect(faultline('convert', 'demo', '--to', 'rdrr', '--type', 'f16', '--out', out).status).toBe(0);
  const shard = readFileSync(join(out, 'shard_00000.bin'));
  shard[1000] ^= 1;
  writeFileSync(join(out, 'shard_00000.bin'), shard);
  const { status, ok, result } = faultline('verify', out);
  expect([status, ok, result.classification, result.findings[0].code]).toEqual([1, true, 'artifact', 'hash-mismatch']);
});

test('a wrong key is no answer', () => {
  expect(faultline('bench', 'demo', '--runtime-config', '{"inference": {"batching": {}}}')).toMatchObject({
    status: 2,
    ok: false,
    request: { modelId: 'demo' },
    error: { code: 'unknown-config-key' },
  });
});

test('profiles lists each with its intents', () => {
  const { profiles } = faultline('profiles').result;
  expect(profiles).toContainEqual(
    expect.objectContaining({ id: 'profiles/verbose-trace', intents: ['debug', 'verify'] }),
  );
});
