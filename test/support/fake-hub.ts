import { createHash } from 'node:crypto';
import { readdirSync, readFileSync } from 'node:fs';
import { createServer, type RequestListener } from 'node:http';
import type { AddressInfo } from 'node:net';
import { join } from 'node:path';
import { onTestFinished, vi } from 'vitest';
import { modelPath, temporaryFolder } from './fixtures.ts';

export const COMMIT = 'c0'.repeat(20);
export const SHARD = 'model-00002-of-00003.safetensors';
export const QWEN = Object.fromEntries(
  readdirSync(modelPath('qwen2')).map((name) => [name, readFileSync(join(modelPath('qwen2'), name))]),
);

const isLarge = (bytes: Buffer) => bytes.length >= 100_000;

export async function listen(listener: RequestListener) {
  const server = createServer(listener);
  await new Promise<void>((resolve) => server.listen(0, '127.0.0.1', resolve));
  onTestFinished(() => void server.close().closeAllConnections());
  return `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
}

function treeEntry(path: string, bytes: Buffer, isGated: boolean) {
  const size = bytes.length;
  if (!isLarge(bytes)) {
    return { type: 'file', path, size, oid: createHash('sha1').update(`blob ${size}\0`).update(bytes).digest('hex') };
  }
  const oid = isGated ? '*'.repeat(64) : createHash('sha256').update(bytes).digest('hex');
  return { type: 'file', path, size, oid: 'ab'.repeat(20), lfs: { oid, size } };
}

/** Serves me/tiny. Like the Hub, it serves small files itself and sends large ones to a storage server. */
export async function fakeHub(
  files: Record<string, Buffer> = { ...QWEN, 'pytorch_model.bin': Buffer.from('unwanted') },
) {
  const hub = {
    home: temporaryFolder(),
    endpoint: '',
    status: 200,
    /** The status and headers of the next answers. */
    busyAnswers: [] as [number, Record<string, string>][],
    cutAfter: Infinity,
    isCorrupt: false,
    isGated: false,
    /** What its main branch points at. Only `COMMIT` is served. */
    head: COMMIT,
    ignoresRange: false,
    etag: 'first',
    /** Called before the storage server answers. */
    onDownload: () => {},
    /** By the storage server. */
    sentBytes: 0,
    downloads: [] as string[],
    tokens: new Set<string>(),
  };
  const storage = await listen((request, response) => {
    const name = request.url!.slice(1);
    hub.onDownload();
    const { length } = files[name];
    const range = hub.ignoresRange ? null : /(\d+)-(\d*)/.exec(request.headers.range ?? '');
    const [offset, last] = [Number(range?.[1] ?? 0), Number(range?.[2] || length - 1)];
    const bytes = hub.isCorrupt ? Buffer.alloc(length) : files[name].subarray(offset, last + 1);
    hub.sentBytes += Math.min(bytes.length, hub.cutAfter);
    hub.downloads.push(`${name} ${offset}`);
    hub.tokens.add(`storage ${request.headers.authorization}`);
    const part = range && { 'content-range': `bytes ${offset}-${last}/${length}` };
    response.writeHead(range ? 206 : 200, { 'content-length': bytes.length, etag: `"${hub.etag}"`, ...part });
    if (bytes.length <= hub.cutAfter) response.end(bytes);
    else response.write(bytes.subarray(0, hub.cutAfter), () => response.socket?.end());
  });
  hub.endpoint = await listen(({ url, headers: { authorization } }, response) => {
    hub.tokens.add(`hub ${authorization}`);
    const [status, headers] = hub.busyAnswers.shift() ?? [authorization === 'Bearer expired' ? 401 : hub.status, {}];
    if (status !== 200) return void response.writeHead(status, headers).end();
    const [path] = url!.split('?');
    const [, revision] = /^\/api\/models\/me\/tiny\/revision\/(.+)/.exec(path) ?? [];
    if (revision) return void response.end(JSON.stringify({ sha: revision === COMMIT ? COMMIT : hub.head }));
    if (path === `/api/models/me/tiny/tree/${COMMIT}`) {
      const tree = Object.entries(files).map(([name, bytes]) => treeEntry(name, bytes, hub.isGated));
      return void response.end(JSON.stringify(tree));
    }
    const name = path.replace(`/me/tiny/resolve/${COMMIT}/`, '');
    if (hub.isGated || !files[name]) response.writeHead(hub.isGated ? 403 : 404).end();
    else if (isLarge(files[name])) response.writeHead(302, { location: `${storage}/${name}` }).end();
    else response.end(files[name]);
  });
  const environment = {
    HF_ENDPOINT: hub.endpoint,
    HF_HOME: hub.home,
    HF_TOKEN: 'test-token',
    HUGGING_FACE_HUB_TOKEN: '',
    HF_TOKEN_PATH: '',
    HF_HUB_CACHE: '',
    HUGGINGFACE_HUB_CACHE: '',
    HF_HUB_OFFLINE: '',
    HF_HUB_DISABLE_IMPLICIT_TOKEN: '',
  };
  for (const [name, value] of Object.entries(environment)) vi.stubEnv(name, value);
  onTestFinished(() => void vi.unstubAllEnvs());
  return hub;
}
