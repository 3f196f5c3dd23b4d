// The care that is taken with a server. Each request goes to a listener that the test has started.
import type { IncomingMessage, ServerResponse } from 'node:http';
import { expect, test, vi } from 'vitest';
import { readAddress } from '../../src/core/diagnosis/server/address.ts';
import { SERVER_BUDGET } from '../../src/core/diagnosis/server/server.ts';
import { connect } from '../../src/core/diagnosis/server/wire/connect.ts';
import type { Task } from '../../src/core/task.ts';
import { runDiagnosis } from '../../src/main/diagnosis/run-diagnosis.ts';
import { openHistory } from '../../src/main/history/history.ts';
import { openConnection } from '../../src/main/server/http.ts';
import { temporaryFolder } from '../support/fixtures.ts';
import { asIfRemote, listening } from '../support/local-server.ts';

const KEY = 'a key of 2 words';

/** `answer` is told how many requests came before. */
async function serverThat(answer: (response: ServerResponse, earlier: number) => void, task: Task = {}, timeout = 60) {
  const requests: IncomingMessage[] = [];
  const url = await listening((request, response) => answer(response, requests.push(request) - 1));
  return { url, requests, ...openConnection(readAddress(url), timeout, task) };
}

function storedRuns() {
  const history = openHistory();
  return history.listRuns({ limit: 10 }).map(({ id }) => history.getRun(id));
}

test.for([
  ['localhost:8080', 'http://localhost:8080', true],
  ['http://127.1:11434/api/generate', 'http://127.0.0.1:11434', true],
  ['http://[::1]:8000/v1/', 'http://[::1]:8000', true],
  ['https://example.com/llm/v1/chat/completions', 'https://example.com/llm', false],
  ['http://localhost.example.com', 'http://localhost.example.com', false],
  ['http://127.0.0.1.example.com', 'http://127.0.0.1.example.com', false],
] as const)('%s is read as %s', ([given, base, isLocal]) => {
  expect(readAddress(given)).toEqual({ base, isLocal });
});

test('without consent, or with a secret in the address, nothing is sent and nothing is kept', async () => {
  vi.stubEnv('FAULTLINE_HOME', temporaryFolder());
  const { url, requests } = await serverThat((response) => response.end());
  const run = (candidate: string) => runDiagnosis({ candidate, reference: 'demo' });
  await expect(run(asIfRemote(url))).rejects.toThrow(/48 requests and 8,000 tokens.*--allow-remote/);
  for (const secret of [url.replace('//', '//me:hunter2@'), `${url}/?key=hunter2`]) {
    await expect(run(secret)).rejects.toThrow(/^(?!.*hunter2).*FAULTLINE_API_KEY/);
  }
  expect([requests, storedRuns()]).toEqual([[], []]);
});

test('a redirect is named, and not followed', async () => {
  const other = await serverThat((response) => response.end());
  const { send } = await serverThat((response) => response.writeHead(307, { location: other.url }).end());
  await expect(send('/v1/models')).rejects.toThrow(`redirects to "${other.url}"`);
  expect(other.requests).toEqual([]);
});

test('the key is sent, and is not kept even where the server repeats it', async () => {
  vi.stubEnv('FAULTLINE_HOME', temporaryFolder());
  vi.stubEnv('FAULTLINE_API_KEY', KEY);
  const { url, requests } = await serverThat((response, earlier) => {
    if (earlier === 0) response.end(JSON.stringify({ data: [{ id: 'tiny', owned_by: 'vllm' }] }));
    else response.writeHead(400).end(`Bad \u001b[2Jtoken ${KEY}`);
  });
  await expect(runDiagnosis({ candidate: url, reference: 'demo' })).rejects.toThrow('Bad \\\\x1b[2Jtoken [the key]');
  expect(new Set(requests.map(({ headers }) => headers.authorization))).toEqual(new Set([`Bearer ${KEY}`]));
  expect(storedRuns()).toHaveLength(1);
  expect(JSON.stringify(storedRuns())).not.toContain(KEY);
});

test('a server that wants a key says where to put it', async () => {
  vi.stubEnv('FAULTLINE_API_KEY', '');
  const { send } = await serverThat((response) => response.writeHead(401).end());
  await expect(send('/v1/models')).rejects.toThrow('Put it in FAULTLINE_API_KEY');
});

test('a busy server is asked again when it says, a few times', async () => {
  const busyFor = (times: number, wait: string) =>
    serverThat((response, earlier) =>
      response.writeHead(earlier < times ? 429 : 200, { 'retry-after': wait }).end('1'),
    );
  const [soon, never, late] = [await busyFor(2, '0'), await busyFor(99, '0'), await busyFor(1, '3600')];
  expect(await soon.send('/')).toMatchObject({ status: 200, body: 1 });
  for (const { send } of [never, late]) await expect(send('/')).rejects.toMatchObject({ code: 'server-busy' });
  expect([soon, never, late].map(({ requests }) => requests.length)).toEqual([3, 6, 1]);
});

test('no request goes beyond the budget', async () => {
  const { send, requests } = await serverThat((response) => response.end());
  for (let sent = 0; sent < SERVER_BUDGET.requests; sent++) await send('/');
  await expect(send('/')).rejects.toThrow('budget');
  expect(requests).toHaveLength(SERVER_BUDGET.requests);
});

test('a silent server times out, a dropped connection is named, and a wait can be cancelled', async () => {
  const silent = await serverThat((response) => response.write('{'), {}, 0.05);
  await expect(silent.send('/')).rejects.toMatchObject({ code: 'server-timeout' });
  const dropping = await serverThat((response) => response.destroy());
  await expect(dropping.send('/')).rejects.toMatchObject({ code: 'server-unreachable' });

  const [inAnswer, inBackOff] = [new AbortController(), new AbortController()];
  const slow = await serverThat(() => inAnswer.abort(), { signal: inAnswer.signal });
  const busy = await serverThat((response) => response.writeHead(429).end(), {
    signal: inBackOff.signal,
    onProgress: ({ label }) => label.includes('busy') && inBackOff.abort(),
  });
  for (const { send, requests } of [slow, busy]) {
    await expect(send('/')).rejects.toMatchObject({ name: 'AbortError' });
    expect(requests).toHaveLength(1);
  }
});

test('the model is never guessed, and a web page is no server', async () => {
  const data = ['small', 'large'].map((id) => ({ id, owned_by: 'vllm' }));
  const { send } = await serverThat((response) => response.end(JSON.stringify({ data })));
  await expect(connect(send)).rejects.toThrow(/small.*large.*--served-model/);
  await expect(connect(send, 'huge')).rejects.toThrow('no model "huge"');
  expect((await connect(send, 'large')).facts.model).toBe('large');
  const page = await serverThat((response) => response.end('<html>'));
  await expect(connect(page.send)).rejects.toMatchObject({ code: 'not-a-server' });
});
