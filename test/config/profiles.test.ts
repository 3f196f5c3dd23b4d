import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeEach, expect, test, vi } from 'vitest';
import { listProfiles, saveProfile } from '../../src/main/config/profiles.ts';
import { loadRuntimeConfig, readJsonArgument } from '../../src/main/config/read-config.ts';
import { temporaryFolder } from '../support/fixtures.ts';

let home: string;
beforeEach(() => {
  home = temporaryFolder();
  vi.stubEnv('FAULTLINE_HOME', home);
});

test('every built-in profile resolves for each intent that it lists', async () => {
  const profiles = await listProfiles();
  expect(profiles.map(({ id }) => id)).toEqual(
    expect.arrayContaining(['profiles/default', 'profiles/verbose-trace', 'diagnostics/debug-logits']),
  );
  for (const { id, intents } of profiles) {
    expect(intents).toContain('debug');
    for (const intent of intents) await loadRuntimeConfig({ profile: id, intent });
  }
});

test('a saved profile extends another, and is not overwritten unasked', async () => {
  const file = { extends: 'profiles/verbose-trace', runtime: { inference: { sampling: { seed: 3 } } } };
  const profile = await saveProfile('mine', file);
  const { config } = await loadRuntimeConfig({ profile });
  expect([config.inference.sampling.seed, config.shared.debug.trace.enabled]).toEqual([3, true]);
  await expect(loadRuntimeConfig({ profile, intent: 'bench' })).rejects.toMatchObject({ code: 'intent-mismatch' });
  await expect(saveProfile('mine', file)).rejects.toMatchObject({ code: 'profile-exists' });
  await expect(saveProfile('default', file, { overwrite: true })).rejects.toThrow(/built in/);
  await expect(saveProfile('../out', file)).rejects.toThrow(/cannot name a profile/);
  await expect(saveProfile('typo', { runtime: { inferance: {} } })).rejects.toThrow(/"inference"/);
});

test('a profile is updated by a patch over itself, and keeps what it had', async () => {
  const sampling = (values: object) => ({ inference: { sampling: values } });
  const first = { description: 'Mine', extends: 'profiles/throughput', runtime: sampling({ seed: 3, topK: 5 }) };
  const id = await saveProfile('mine', first);
  const update = (runtime: any) => saveProfile('mine', { extends: id, runtime }, { overwrite: true });
  await update(sampling({ seed: 4 }));
  await update([{ op: 'replace', path: '/inference/sampling/topP', value: 0.5 }]);
  const { config } = await loadRuntimeConfig({ profile: id });
  expect(config.inference.sampling).toMatchObject({ seed: 4, topK: 5, topP: 0.5 });
  expect((await listProfiles()).at(-1)).toMatchObject({ id, description: 'Mine', extends: 'profiles/throughput' });
  const child = await saveProfile('child', { extends: id });
  await expect(saveProfile('mine', { extends: child }, { overwrite: true })).rejects.toThrow(/cannot extend it/);
});

test('a profile named like a file is found again, and one with a trace does not claim to serve bench', async () => {
  const runtime = { shared: { debug: { trace: { enabled: true } } } };
  const id = await saveProfile('x.json', { intents: ['debug', 'bench'], runtime });
  for (const profile of [id, 'x.json']) await loadRuntimeConfig({ profile, intent: 'debug' });
  expect((await listProfiles()).at(-1)).toMatchObject({ id: 'profiles/x', intents: ['debug'] });
  await expect(saveProfile('y', { intents: ['bench'], runtime })).rejects.toThrow(/cannot serve bench/);
});

test('an unknown profile names the nearest, and a circle is refused', async () => {
  await expect(loadRuntimeConfig({ profile: 'profiles/verbose' })).rejects.toThrow(/"profiles\/verbose-trace"/);
  writeFileSync(join(home, 'a.json'), '{"extends": "b.json"}');
  writeFileSync(join(home, 'b.json'), '{"extends": "a.json"}');
  await expect(loadRuntimeConfig({ profile: join(home, 'a.json') })).rejects.toThrow(/circle/);
});

test('a patch file as PowerShell saves it finds the kernel beside it', async () => {
  const folder = join(home, 'é patches');
  mkdirSync(folder);
  writeFileSync(join(folder, 'mine.wgsl'), '// my norm');
  const text = '\uFEFF{\r\n// A comment\r\n"kernels": {"norm": {"file": "mine.wgsl"},},\r\n}';
  writeFileSync(join(folder, 'patch.json'), text, 'utf16le');
  const { config } = await loadRuntimeConfig({ patch: await readJsonArgument(join(folder, 'patch.json')) });
  expect(config.kernels.norm?.source).toBe('// my norm');
});

test('an argument is inline JSON or a file', async () => {
  expect(await readJsonArgument(' [1] ')).toEqual([1]);
  await expect(readJsonArgument('{"a": }')).rejects.toMatchObject({ code: 'invalid-json' });
  await expect(readJsonArgument('missing.json')).rejects.toMatchObject({ code: 'not-found' });
});
