import { once } from 'node:events';
import { existsSync, readFileSync } from 'node:fs';
import { request } from 'node:http';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { WebSocket } from 'ws';
import { remoteLocation, upload } from '../../src/core/formats/remote-folder.ts';
import { locate } from '../../src/main/files/disk.ts';
import { startLoopbackHost, type LoopbackHost } from '../../src/main/hosts/loopback.ts';
import { ensureBuilt } from '../support/build.ts';
import { modelPath, temporaryFolder } from '../support/fixtures.ts';

let host: LoopbackHost;
let origin: string;
let secretPath: string;

beforeAll(async () => {
  ensureBuilt('renderer');
  host = await startLoopbackHost();
  ({ origin, pathname: secretPath } = new URL(host.url));
});
afterAll(() => host.close());

/** Unlike fetch, it sends the path and headers just as they are given. */
async function statusOf(path: string, headers = {}) {
  const [response] = await once(request(origin, { path, headers }).end(), 'response');
  response.resume();
  return response.statusCode;
}

function opensSocket(path: string, headers = {}) {
  const socket = new WebSocket(`${origin}${path}`, { headers });
  return once(socket, 'open').then(
    () => (socket.close(), true),
    () => false,
  );
}

test('it listens on 127.0.0.1, with a new secret for each launch', async () => {
  const other = await startLoopbackHost();
  await other.close();
  expect(host.url).toMatch(/^http:\/\/127\.0\.0\.1:\d+\/[\w-]{32}\/$/);
  expect(new URL(other.url).pathname).not.toBe(secretPath);
});

test('a request needs the secret', async () => {
  expect(await statusOf(secretPath)).toBe(200);
  for (const path of ['/', '/index.html', `/${'x'.repeat(32)}/`, `${secretPath.slice(0, -2)}/`]) {
    expect(await statusOf(path), path).toBe(403);
  }
});

test('a request needs our own Host and Origin', async () => {
  expect(await statusOf(secretPath, { origin })).toBe(200);
  expect(await statusOf(secretPath, { host: `other.test:${new URL(origin).port}` })).toBe(403);
  for (const other of ['http://other.test', 'http://127.0.0.1:1', 'null']) {
    expect(await statusOf(secretPath, { origin: other }), other).toBe(403);
  }
});

test("the API's socket needs all three", async () => {
  const path = `${secretPath}api`;
  expect(await opensSocket(path, { origin })).toBe(true);
  expect(await opensSocket('/api', { origin })).toBe(false);
  expect(await opensSocket(path)).toBe(false);
  expect(await opensSocket(path, { origin: 'http://other.test' })).toBe(false);
  expect(await opensSocket(path, { origin, host: 'other.test' })).toBe(false);
});

test.each(['not a message', '[null]', '[{"type":1},"call"]'])('the host outlives the message %s', async (text) => {
  const socket = new WebSocket(`${host.url}api`, { headers: { origin } });
  await once(socket, 'open');
  socket.send(text);
  socket.close();
  await once(socket, 'close');
  expect(await statusOf(secretPath)).toBe(200);
});

test('the address for starting a browser works once', async () => {
  const url = host.oneTimeUrl();
  expect((await fetch(url)).url).toBe(host.url);
  expect((await fetch(url)).status).toBe(403);
});

test('nothing outside the built page is served', async () => {
  expect(await statusOf(`${secretPath}../../package.json`)).toBe(404);
  expect(await statusOf(`${secretPath}files/unknown/`)).toBe(404);
});

test('a busy port is named', async () => {
  await expect(startLoopbackHost(Number(new URL(origin).port))).rejects.toMatchObject({ code: 'port-in-use' });
});

test('a shared folder reads as it does on disk, and no further', async () => {
  const shared = host.context.shares.share(await locate(modelPath('qwen2')));
  const { folder } = remoteLocation(shared);
  const onDisk = readFileSync(join(modelPath('qwen2'), 'config.json'));
  const source = (await folder.open('config.json'))!;

  expect(await folder.list()).toContain('config.json');
  expect(source.size).toBe(onDisk.length);
  expect(Buffer.from(await source.read(5, 20))).toEqual(onDisk.subarray(5, 25));
  expect(await folder.open('absent.json')).toBeNull();
  await expect(source.read(source.size - 1, 2)).rejects.toMatchObject({ code: 'truncated' });
  await expect(folder.open('../gpt2/config.json')).rejects.toMatchObject({ code: 'unsafe-path' });
  await expect(upload(shared.url, 'new.txt', new Blob(['x']))).rejects.toMatchObject({ code: 'not-found' });
});

test('uploads stay inside their folder', async () => {
  const parent = temporaryFolder();
  const url = host.context.shares.accept(join(parent, 'inbox'));
  await upload(url, 'my model/é.txt', new Blob(['hello']));
  expect(readFileSync(join(parent, 'inbox', 'my model', 'é.txt'), 'utf8')).toBe('hello');
  await expect(upload(url, '../outside.txt', new Blob(['x']))).rejects.toMatchObject({ code: 'not-found' });
  expect(existsSync(join(parent, 'outside.txt'))).toBe(false);
});
