import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { LOOP_LIMITS } from '../../src/core/investigation/loops/loop.ts';
import { runLoop } from '../../src/main/investigation/loops/run-loop.ts';
import { isAlive } from '../../src/main/process/is-alive.ts';
import { faultline, folderWith, freshHistory, NODE } from '../support/investigation.ts';

const script = (source: string, ...args: string[]) => [NODE, '-e', source, ...args];
const STDIN = "const input = require('fs').readFileSync(0, 'utf8');";

function run(loop: object, { files = {}, task = {}, options = {} } = {}) {
  return runLoop(freshHistory(), { kind: 'command', folder: folderWith(files), ...loop } as any, options, task);
}

describe('a command', () => {
  test.each([
    ['passes', "console.log('fine')", undefined, 'green', null],
    ['fails', 'process.exit(3)', undefined, 'red', null],
    ['fails with the symptom', "throw new Error('boom 7')", '^Error: boom \\d$', 'red', true],
    ['fails without it', "throw new Error('other')", 'b[o]om', 'red', false],
    ['shows it, and exits 0', "console.log('\\x1b[31mbo\\x1b[0mom')", 'boom', 'red', true],
  ])('that %s', async (_, source, symptom, verdict, matchesSymptom) => {
    expect(await run({ command: script(source), symptom })).toMatchObject({
      verdict,
      runs: 1,
      rating: { matchesSymptom },
    });
  });

  test('has its output capped, and its symptom seen in the part that is dropped', async () => {
    const source =
      "const noise = 'noise\\n'.repeat(2e5); console.log('first\\n' + noise + 'needle\\n' + noise + 'last')";
    const { output, verdict } = await run({ command: script(source), symptom: '^needle$' });
    expect(verdict).toBe('red');
    expect(output.length).toBeLessThan(LOOP_LIMITS.output + 100);
    expect(output).toMatch(/^first\n[^]*characters left out[^]*last\n$/);
  });

  test('is not charged for the search of its output, and a search that never ends is no answer', async () => {
    // Every search seems to take an hour.
    const now = performance.now.bind(performance);
    const test = RegExp.prototype.test;
    let skippedMs = 0;
    const spies = [
      vi.spyOn(performance, 'now').mockImplementation(() => now() + skippedMs),
      vi.spyOn(RegExp.prototype, 'test').mockImplementation(function (this: RegExp, text: string) {
        if (this.source === 'Error.*timed out') skippedMs += 3_600_000;
        return test.call(this, text);
      }),
    ];
    onTestFinished(() => spies.forEach((spy) => spy.mockRestore()));
    const printing = (count: number) => ({
      command: script(`console.log('Error '.repeat(${count}))`),
      symptom: 'Error.*timed out',
    });
    const passing = await run(printing(10));
    expect([passing.verdict, passing.durationMs < 3_600_000, skippedMs]).toEqual(['green', true, 3_600_000]);
    await expect(run(printing(200_000))).rejects.toMatchObject({ code: 'slow-pattern' });
  });

  test('that cannot start is no answer', async () => {
    await expect(run({ command: ['no-such-program-here'] })).rejects.toMatchObject({ code: 'cannot-start' });
    await expect(run({ command: script(''), symptom: '(' })).rejects.toThrow(/regular expression/);
  });

  test('is ended by its time limit', async () => {
    const result = await run({ command: script('setInterval(() => {}, 1000)'), timeoutSeconds: 0.3 });
    expect(result).toMatchObject({ verdict: 'red', timeouts: 1, output: expect.stringContaining('time limit') });
  });

  test('is ended by cancelling, with all that it started', async () => {
    const source = `const start = (detached) => require('child_process').spawn(process.execPath, ['-e', 'setInterval(() => {}, 1000)'], { detached }).pid;
      console.log(process.pid, start(false), start(true));`;
    const controller = new AbortController();
    let pids: number[] = [];
    const onOutput = (text: string) => {
      pids = text.trim().split(' ').map(Number);
      controller.abort();
    };
    await expect(
      run({ command: script(source) }, { task: { signal: controller.signal, onOutput } }),
    ).rejects.toMatchObject({ name: 'AbortError' });
    // In a container, nothing may collect an orphan that has ended.
    const isRunning = (pid: number) =>
      isAlive(pid) && (process.platform !== 'linux' || !/\) Z/.test(readFileSync(`/proc/${pid}/stat`, 'utf8')));
    expect(pids).toHaveLength(3);
    await vi.waitFor(() => expect(pids.filter(isRunning)).toEqual([]), 30_000);
  });

  test('is repeated side by side under load', async () => {
    const result = await run({ command: 'exit 1' }, { options: { runs: 6, parallel: 3, load: true } });
    expect(result).toMatchObject({ verdict: 'red', runs: 6, failures: 6, rating: { repeatable: true } });
  });
});

test('an HTTP loop judges status and body, and a HAR file is replayed to the base URL only', async () => {
  const seen: string[] = [];
  const server = createServer((request, response) => {
    seen.push(`${request.method} ${request.url} ${request.headers['x-user'] ?? ''}`.trim());
    response.writeHead(request.url === '/broken' ? 500 : 200).end('total: 7');
  }).listen(0, '127.0.0.1');
  await once(server, 'listening');
  onTestFinished(() => void server.close().closeAllConnections());
  const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;

  expect((await run({ kind: 'http', url, expectBody: 'total: 7' })).verdict).toBe('green');
  expect((await run({ kind: 'http', url, expectBody: 'total: 8' })).verdict).toBe('red');
  expect(await run({ kind: 'http', url: `${url}/broken` })).toMatchObject({
    verdict: 'red',
    output: expect.stringContaining('500'),
  });

  seen.length = 0;
  const entry = (address: string) => ({
    request: { method: 'POST', url: address, headers: [{ name: 'X-User', value: 'ada' }] },
  });
  const entries = ['https://shop.invalid/cart?a=1', 'https://ads.invalid/pixel', 'https://shop.invalid/broken'].map(
    entry,
  );
  const files = { 'session.har': JSON.stringify({ log: { entries } }) };
  expect((await run({ kind: 'replay', capture: 'session.har', baseUrl: url }, { files })).verdict).toBe('red');
  expect(seen).toEqual(['POST /cart?a=1 ada', 'POST /broken ada']);
});

test('a snapshot ignores line ends and a byte order mark, and shows what differs', async () => {
  const files = { 'expected.txt': '\ufeffone\r\ntwo\r\n' };
  const loop = (text: string) => ({
    kind: 'snapshot',
    snapshot: 'expected.txt',
    command: script(`console.log('${text}')`),
  });
  expect((await run(loop('one\\ntwo'), { files })).verdict).toBe('green');
  expect(await run(loop('one\\n2'), { files })).toMatchObject({
    verdict: 'red',
    output: expect.stringContaining('-two\n+2'),
  });
});

test('two commands, or two configs, are compared', async () => {
  const differential = { kind: 'differential', command: script('console.log(4)') };
  expect((await run({ ...differential, other: script('console.log(2 + 2)') })).verdict).toBe('green');
  expect((await run({ ...differential, other: script('console.log(5)') })).verdict).toBe('red');
  const command = script('console.log(require(process.argv[1]).size)', '{input}');
  const files = { 'a.json': '{"size": 1}', 'b.json': '{"size": 2}' };
  expect((await run({ kind: 'differential', command, configs: ['a.json', 'b.json'] }, { files })).output).toContain(
    '-1\n+2',
  );
});

test('the first of two commands can skip the run, or pass the time limit', async () => {
  const differential = { kind: 'differential', other: 'exit 0' };
  expect((await run({ ...differential, command: 'exit 125' })).rating.matchesSymptom).toBe(false);
  const endless = script('setInterval(() => {}, 1000)');
  expect((await run({ ...differential, command: endless, timeoutSeconds: 0.5 })).timeouts).toBe(1);
});

test('a capture is fed to a command', async () => {
  const loop = { kind: 'replay', capture: 'event.json', command: script(`${STDIN} JSON.parse(input).user.name`) };
  expect((await run(loop, { files: { 'event.json': '{"user": {}}' } })).verdict).toBe('green');
  expect((await run(loop, { files: { 'event.json': '{}' } })).verdict).toBe('red');
});

test('seeded random inputs keep the one that fails, the same each time', async () => {
  const command = script(
    `${STDIN} if (input.split('\\n').some((line) => Number(line) > 2 ** 31)) throw new Error('too big')`,
  );
  const loop = { kind: 'fuzz', generator: 'integers', seed: 1, tries: 50, command };
  const [first, second] = [await run(loop), await run(loop)];
  expect(first.failingInput!.split('\n').some((line) => Number(line) > 2 ** 31)).toBe(true);
  expect([second.verdict, second.failingInput]).toEqual(['red', first.failingInput]);
});

test('a timing is judged against its baseline', async () => {
  const loop = { kind: 'timing', command: script('setTimeout(() => {}, 30)'), tolerance: 0 };
  expect((await run({ ...loop, baselineMs: 10 })).verdict).toBe('red');
  expect((await run({ ...loop, baselineMs: 3_600_000 })).verdict).toBe('green');
  expect((await run({ ...loop, baselineMs: 10, command: 'exit 1' })).rating.matchesSymptom).toBe(false);
});

test('a person answers a list of questions', async () => {
  const loop = {
    kind: 'manual',
    questions: [
      { text: 'Does it open?', expected: true },
      { text: 'Does it flicker?', expected: false },
    ],
  };
  const answering = (yes: RegExp) => ({ task: { ask: async (question: string) => yes.test(question) } });
  expect(await run(loop, answering(/open/))).toMatchObject({ verdict: 'green', rating: { unattended: false } });
  expect((await run(loop, answering(/./))).verdict).toBe('red');
  await expect(run(loop)).rejects.toMatchObject({ code: 'needs-a-person' });
});

test('faultline loop gives the verdict, the counts and the exit code, and keeps the run', () => {
  const history = freshHistory();
  const folder = folderWith();
  const everyOther =
    "const fs = require('fs'); fs.appendFileSync('count', 'x'); console.log('--json'); process.exit(fs.statSync('count').size % 2)";
  const flaky = faultline(folder, 'loop', '--runs', '4', '--', ...script(everyOther));
  expect(flaky).toMatchObject({
    status: 1,
    ok: true,
    result: { verdict: 'flaky', runs: 4, failures: 2, output: '--json\n' },
  });
  expect(history.getRun(flaky.result.runId)).toMatchObject({
    kind: 'loop',
    verdict: 'flaky',
    environment: { tools: { node: process.version } },
  });
  expect(faultline(folder, 'loop', '--', 'exit 0')).toMatchObject({ status: 0, result: { verdict: 'green' } });
  expect(faultline(folder, 'loop', '--runs', '0', '--', 'exit 0')).toMatchObject({ status: 2, ok: false });
});
