import { createHash } from 'node:crypto';
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { createServer, type RequestListener } from 'node:http';
import type { AddressInfo } from 'node:net';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { expect, onTestFinished, test, vi } from 'vitest';
import { hubReference } from '../../src/main/models/hub/address.ts';
import { openModel, resolveModelPath } from '../../src/main/models/resolve.ts';
import { modelPath, temporaryFolder } from '../support/fixtures.ts';

const COMMIT = 'c0'.repeat(20);
const SHARD = 'model-00002-of-00003.safetensors';
const QWEN = Object.fromEntries(
  readdirSync(modelPath('qwen2')).map((name) => [name, readFileSync(join(modelPath('qwen2'), name))]),
);

async function listen(listener: RequestListener) {
  const server = createServer(listener);
  await new Promise<void>((resolve) => server.listen(0, '127.0.0.1', resolve));
  onTestFinished(() => void server.close().closeAllConnections());
  return `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
}

/** Like the Hub, it serves small files itself and sends large ones to a storage server. */
async function fakeHub(files: Record<string, Buffer> = { ...QWEN, 'pytorch_model.bin': Buffer.from('unwanted') }) {
  const hub = {
    home: temporaryFolder(),
    status: 200,
    cutAfter: Infinity,
    isCorrupt: false,
    downloads: [] as string[],
    tokens: new Set<string>(),
  };
  const storage = await listen((request, response) => {
    const name = request.url!.slice(1);
    const offset = Number(/\d+/.exec(request.headers.range ?? '0'));
    const bytes = hub.isCorrupt ? Buffer.alloc(files[name].length) : files[name].subarray(offset);
    hub.downloads.push(`${name} ${offset}`);
    hub.tokens.add(`storage ${request.headers.authorization}`);
    response.writeHead(offset > 0 ? 206 : 200, { 'content-length': bytes.length });
    if (bytes.length <= hub.cutAfter) response.end(bytes);
    else response.write(bytes.subarray(0, hub.cutAfter), () => response.socket?.end());
  });
  const endpoint = await listen((request, response) => {
    hub.tokens.add(`hub ${request.headers.authorization}`);
    if (hub.status !== 200) return void response.writeHead(hub.status).end();
    const siblings = Object.keys(files).map((rfilename) => ({ rfilename }));
    if (request.url === '/api/models/me/tiny/revision/main')
      return void response.end(JSON.stringify({ sha: COMMIT, siblings }));
    const name = request.url!.replace(`/me/tiny/resolve/${COMMIT}/`, '');
    const bytes = files[name];
    if (bytes.length < 100_000) {
      const etag = `"${createHash('sha1').update(`blob ${bytes.length}\0`).update(bytes).digest('hex')}"`;
      return void response.writeHead(200, { etag, 'content-length': bytes.length }).end(bytes);
    }
    const etag = `"${createHash('sha256').update(bytes).digest('hex')}"`;
    response
      .writeHead(302, { location: `${storage}/${name}`, 'x-linked-etag': etag, 'x-linked-size': bytes.length })
      .end();
  });
  const environment = {
    HF_ENDPOINT: endpoint,
    HF_HOME: hub.home,
    HF_TOKEN: 'test-token',
    HF_HUB_CACHE: '',
    HUGGINGFACE_HUB_CACHE: '',
    HF_HUB_OFFLINE: '',
  };
  for (const [name, value] of Object.entries(environment)) vi.stubEnv(name, value);
  onTestFinished(() => void vi.unstubAllEnvs());
  return hub;
}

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
  hub.status = 401;
  await expect(resolveModelPath('hf:me/tiny')).rejects.toThrow('set HF_TOKEN');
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
