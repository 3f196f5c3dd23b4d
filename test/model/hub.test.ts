import { createHash } from 'node:crypto';
import { existsSync, mkdirSync, readdirSync, readFileSync, rmSync, truncateSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { beforeEach, expect, onTestFinished, test, vi } from 'vitest';
import { downloadCommand } from '../../src/core/model/hub-download.ts';
import { runCheck } from '../../src/main/integrity/run-check.ts';
import { hubReference } from '../../src/main/models/hub/address.ts';
import { downloadVerified, openModel, resolveModelPath } from '../../src/main/models/resolve.ts';
import { flipBit } from '../support/artifacts.ts';
import { COMMIT, fakeHub, listen, QWEN, SHARD } from '../support/fake-hub.ts';
import { modelPath, temporaryFolder } from '../support/fixtures.ts';

/** The pauses that were asked for, in milliseconds. None is waited out. */
const pauses = vi.hoisted((): number[] => []);
vi.mock('node:timers/promises', async (importOriginal) => {
  const real = await importOriginal<typeof import('node:timers/promises')>();
  return { ...real, setTimeout: (time: number, ...rest: []) => (pauses.push(time), real.setTimeout(1, ...rest)) };
});
beforeEach(() => void pauses.splice(0));

test('downloads into the standard cache with progress, and gives the token only to the Hub', async () => {
  const hub = await fakeHub();
  const labels = new Set<string>();
  const model = await openModel('hf:me/tiny', { onProgress: ({ label }) => labels.add(label) });
  const repository = join(hub.home, 'hub', 'models--me--tiny');
  expect(model).toMatchObject({ name: 'me/tiny', spec: { family: 'qwen2' } });
  expect(readFileSync(join(repository, 'refs', 'main'), 'utf8')).toBe(COMMIT);
  expect(readdirSync(join(repository, 'snapshots', COMMIT))).toEqual(Object.keys(QWEN));
  expect(existsSync(join(repository, 'blobs', createHash('sha256').update(QWEN[SHARD]).digest('hex')))).toBe(true);
  expect(labels).toContain(`Downloading ${SHARD}`);
  expect([...hub.tokens]).toEqual(['hub Bearer test-token', 'storage undefined']);
});

test('downloads nothing twice, and uses the cache when the Hub is down or HF_HUB_OFFLINE is set', async () => {
  const hub = await fakeHub();
  const path = await resolveModelPath('hf:me/tiny');
  hub.downloads = [];
  expect(await resolveModelPath('hf:me/tiny')).toBe(path);
  hub.status = 503;
  expect(await resolveModelPath('hf:me/tiny')).toBe(path);
  vi.stubEnv('HF_HUB_OFFLINE', '1');
  hub.tokens.clear();
  expect(await resolveModelPath('hf:me/tiny')).toBe(path);
  await expect(resolveModelPath('hf:me/other')).rejects.toThrow('HF_HUB_OFFLINE');
  expect([...hub.downloads, ...hub.tokens]).toEqual([]);
});

test('carries on after dropped connections', async () => {
  const hub = await fakeHub();
  hub.cutAfter = 500_000;
  expect(readFileSync(join(await resolveModelPath('hf:me/tiny'), SHARD)).equals(QWEN[SHARD])).toBe(true);
  expect(hub.downloads.filter((download) => download.startsWith(SHARD)).length).toBeGreaterThan(2);
});

test('resumes a cancelled download, which is not taken for the model meanwhile', async () => {
  const hub = await fakeHub();
  const controller = new AbortController();
  const onProgress = ({ file, done = 0 }: any) => file === SHARD && done > 100_000 && controller.abort();
  await expect(resolveModelPath('hf:me/tiny', { signal: controller.signal, onProgress })).rejects.toMatchObject({
    name: 'AbortError',
  });
  hub.status = 503;
  await expect(resolveModelPath('hf:me/tiny')).rejects.toMatchObject({ code: 'download-failed' });
  Object.assign(hub, { status: 200, downloads: [] });
  expect(readFileSync(join(await resolveModelPath('hf:me/tiny'), SHARD)).equals(QWEN[SHARD])).toBe(true);
  expect(Number(hub.downloads[0].replace(SHARD, ''))).toBeGreaterThan(100_000);
});

test('discards bytes with the wrong hash, and explains a refusal', async () => {
  const hub = await fakeHub();
  hub.isCorrupt = true;
  await expect(resolveModelPath('hf:me/tiny')).rejects.toThrow('wrong hash');
  hub.status = 404;
  await expect(resolveModelPath('hf:me/tiny')).rejects.toThrow('set HF_TOKEN');
});

test('reads a public model without a token that has expired, and says so', async () => {
  const hub = await fakeHub();
  vi.stubEnv('HF_TOKEN', '');
  writeFileSync(join(hub.home, 'token'), 'expired\n');
  const onWarning = vi.fn();
  await resolveModelPath('hf:me/tiny', { onWarning });
  expect(onWarning.mock.calls).toEqual([[expect.stringContaining('hf auth login')]]);
  hub.status = 401;
  await expect(resolveModelPath('hf:me/private', { onWarning })).rejects.toThrow('may have expired');
  expect(onWarning).toHaveBeenCalledOnce();
});

test('sends no token under HF_HUB_DISABLE_IMPLICIT_TOKEN', async () => {
  const hub = await fakeHub();
  vi.stubEnv('HF_HUB_DISABLE_IMPLICIT_TOKEN', '1');
  await resolveModelPath('hf:me/tiny');
  expect([...hub.tokens]).toEqual(['hub undefined', 'storage undefined']);
});

test('says that a gated model is gated, though its hashes are hidden', async () => {
  const hub = await fakeHub({ 'model.safetensors': QWEN[SHARD] });
  hub.isGated = true;
  await expect(resolveModelPath('hf:me/tiny')).rejects.toThrow('accept its terms');
});

test('waits as long as a busy Hub asks, and otherwise longer each time, five times', async () => {
  const hub = await fakeHub();
  hub.busyAnswers = [
    [429, { ratelimit: '"api";r=0;t=55' }],
    [503, { 'retry-after': '7' }],
    [502, {}],
  ];
  await resolveModelPath('hf:me/tiny');
  expect(pauses.splice(0)).toEqual([56_000, 7000, 4000]);

  hub.status = 500;
  await resolveModelPath('hf:me/tiny');
  expect(pauses, 'with a cached copy').toEqual([]);
  await expect(resolveModelPath('hf:me/other')).rejects.toThrow('answered 500');
  expect(pauses).toEqual([1000, 2000, 4000, 8000, 8000]);
  hub.busyAnswers = [[429, { 'retry-after': '86400' }]];
  await expect(resolveModelPath('hf:me/other')).rejects.toThrow('86400 s');
});

test('two downloads at once fetch each file once', async () => {
  const hub = await fakeHub();
  const [path] = await Promise.all([resolveModelPath('hf:me/tiny'), resolveModelPath('hf:me/tiny')]);
  expect(hub.downloads.filter((download) => download.startsWith(SHARD))).toEqual([`${SHARD} 0`]);
  expect((await runCheck({ path })).verdict).toBe('intact');
});

test('expands ~ in HF_HOME', async () => {
  const { home } = await fakeHub();
  for (const name of ['HOME', 'USERPROFILE']) vi.stubEnv(name, home);
  vi.stubEnv('HF_HOME', '~/models');
  expect(await resolveModelPath('hf:me/tiny')).toContain(join(home, 'models', 'hub'));
});

test("follows a mirror's redirect to the Hub, with the token", async () => {
  const hub = await fakeHub();
  const mirror = await listen(({ url }, response) =>
    response.writeHead(308, { location: `https://huggingface.co${url}` }).end(),
  );
  vi.stubEnv('HF_ENDPOINT', mirror);
  // The fake stands in for the Hub itself.
  const realFetch = fetch;
  vi.stubGlobal('fetch', (url: URL, options: RequestInit) =>
    realFetch(String(url).replace('https://huggingface.co', hub.endpoint), options),
  );
  onTestFinished(() => void vi.unstubAllGlobals());
  await resolveModelPath('hf:me/tiny');
  expect([...hub.tokens]).toEqual(['hub Bearer test-token', 'storage undefined']);
});

test('fetches again the damaged files of a download, in the cache that holds it', async () => {
  const hub = await fakeHub();
  const path = await resolveModelPath('hf:me/tiny');
  flipBit(join(path, SHARD), 200_000);
  truncateSync(join(path, 'config.json'), 10);
  expect((await runCheck({ path })).verdict).toBe('damaged');

  expect(downloadCommand(path)).toBe(`faultline download hf:me/tiny@${COMMIT}`);
  vi.stubEnv('HF_HOME', temporaryFolder());
  hub.status = 503;
  await expect(downloadVerified(path)).rejects.toMatchObject({ code: 'download-failed' });
  hub.status = 200;
  expect(await downloadVerified(path)).toEqual({ path, fetched: [], replaced: ['config.json', SHARD] });
  expect((await runCheck({ path })).verdict).toBe('intact');
  await expect(downloadVerified(modelPath('qwen2'))).rejects.toThrow("not in Hugging Face's cache");
});

test('a damaged file that the user deletes does not come back from its blob', async () => {
  await fakeHub();
  const shard = join(await resolveModelPath('hf:me/tiny'), SHARD);
  flipBit(shard, 200_000);
  rmSync(shard);
  await resolveModelPath('hf:me/tiny');
  expect(readFileSync(shard).equals(QWEN[SHARD])).toBe(true);
});

test('names a cache that cannot be written', async () => {
  const { home } = await fakeHub();
  mkdirSync(join(home, 'hub'));
  writeFileSync(join(home, 'hub', 'models--me--tiny'), '');
  await expect(resolveModelPath('hf:me/tiny')).rejects.toMatchObject({ code: 'unwritable' });
});

test('takes an adapter that lies beside the weights', async () => {
  const adapter = { 'adapter_config.json': Buffer.from('{}'), 'adapter_model.safetensors': Buffer.from('lora') };
  await fakeHub({ ...QWEN, ...adapter });
  expect(readdirSync(await resolveModelPath('hf:me/tiny'))).toEqual(expect.arrayContaining(Object.keys(adapter)));
});

test('takes one GGUF of several by name', async () => {
  await fakeHub({ 'a.gguf': Buffer.from('a'), 'b.gguf': Buffer.from('b') });
  await expect(resolveModelPath('hf:me/tiny')).rejects.toThrow('hf:me/tiny/a.gguf');
  expect(readFileSync(await resolveModelPath('hf:me/tiny/b.gguf@main'), 'utf8')).toBe('b');
  await expect(resolveModelPath('hf:me/tiny@a/../../x')).rejects.toMatchObject({ code: 'unsafe-path' });
  await expect(resolveModelPath('hf:tiny')).rejects.toThrow('hf:OWNER/NAME');
});

test('takes a path as people paste it, and a shard for its model', async () => {
  const path = modelPath('qwen2');
  for (const typed of [`"${path}" `, pathToFileURL(path).href]) expect(await resolveModelPath(typed)).toBe(path);
  expect((await openModel(join(path, SHARD))).weights.size).toBe(38);
});

test.each([
  ['https://huggingface.co/me/tiny', 'hf:me/tiny'],
  [' hf.co/me/tiny/?library=gguf ', 'hf:me/tiny'],
  ['https://huggingface.co/me/tiny/tree/main', 'hf:me/tiny'],
  ['https://huggingface.co/me/tiny/tree/refs%2Fpr%2F3', 'hf:me/tiny@refs/pr/3'],
  ['https://huggingface.co/me/tiny/blob/v2/q4/a%20b.gguf', 'hf:me/tiny/q4/a b.gguf@v2'],
  ['https://huggingface.co/me/tiny/resolve/main/a.gguf?download=true', 'hf:me/tiny/a.gguf'],
  ['https://huggingface.co/me/tiny/tree/main/onnx', null],
  ['https://huggingface.co.example/me/tiny', null],
])('the address %s is %s', (address, reference) => expect(hubReference(address)).toBe(reference));

test("takes the address of a model's page, and says how to write a bare name", async () => {
  await fakeHub();
  expect(await resolveModelPath('https://huggingface.co/me/tiny')).toBe(await resolveModelPath('hf:me/tiny'));
  await expect(resolveModelPath('me/tiny')).rejects.toThrow('write hf:me/tiny');
  await expect(resolveModelPath('models/tiny.gguf')).rejects.toThrow('Give a path');
});
