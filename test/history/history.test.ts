import { spawn } from 'node:child_process';
import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import Sqlite from 'better-sqlite3';
import { describe, expect, test, vi } from 'vitest';
import { compareRuns } from '../../src/core/history/compare-runs.ts';
import { diskUse, reclaim } from '../../src/main/history/disk-use.ts';
import { openHistory } from '../../src/main/history/history.ts';
import { MIGRATIONS } from '../../src/main/history/migrations.ts';
import { watchHistory } from '../../src/main/history/watch.ts';
import { openInvestigation } from '../../src/main/investigation/open.ts';
import { temporaryFolder } from '../support/fixtures.ts';
import { folderWith, freshHistory, NODE } from '../support/investigation.ts';

const RUN = { kind: 'loop', title: 'a run', verdict: 'red', request: {}, result: {} };

/** The IDs that a writer acknowledged. The first is of a run that it never finishes. */
async function write({ count = 100, killAfter = Infinity }) {
  const writer = spawn(NODE, [join(import.meta.dirname, 'writer.ts'), String(count)], {
    stdio: ['ignore', 'pipe', 'inherit'],
  });
  let printed = '';
  writer.stdout.on('data', (chunk) => {
    printed += chunk;
    if (printed.split('\n').length > killAfter) writer.kill('SIGKILL');
  });
  await once(writer, 'close');
  return printed.split('\n').slice(0, -1);
}

test('runs are listed newest first, by kind, by text and a page at a time', () => {
  const history = freshHistory();
  const ids = [0, 1, 2, 3, 4].map((n) =>
    history.saveRun({ ...RUN, kind: n % 2 ? 'check' : 'loop', title: `100% run ${n}` }),
  );
  const list = (query: object) => history.listRuns({ limit: 10, ...query }).map(({ id }) => ids.indexOf(id));
  expect(list({ limit: 2 })).toEqual([4, 3]);
  expect(list({ before: ids[3] })).toEqual([2, 1, 0]);
  expect(list({ kind: 'check' })).toEqual([3, 1]);
  expect(list({ text: '% RUN 2' })).toEqual([2]);
  expect(list({ text: "' OR 1 --" })).toEqual([]);
  expect(history.requireRun(ids[1].slice(0, 8)).id).toBe(ids[1]);
});

test('an ID may be shortened, but not until it names two runs or is empty', () => {
  const history = freshHistory();
  const run = history.requireRun(history.saveRun(RUN));
  expect(() => history.requireRun('')).toThrow(/There is no run/);
  for (const id of ['abcdef000001', 'abcdef000002']) history.insertRun({ ...run, id });
  expect(() => history.requireRun('abcdef')).toThrow(/More than one/);
});

test('a run that throws is kept as failed or cancelled', async () => {
  const history = freshHistory();
  await expect(history.recordRun(RUN, () => Promise.reject(new Error('broke')))).rejects.toThrow('broke');
  await expect(history.recordRun(RUN, () => Promise.reject(AbortSignal.abort().reason))).rejects.toThrow();
  expect(history.listRuns({ limit: 2 }).map(({ status }) => status)).toEqual(['cancelled', 'failed']);
});

test('after 50 kills during writes, with three writers at once, every acknowledged run is whole', async () => {
  const history = freshHistory();
  const own: string[] = [];
  const lane = async () => {
    const results = [];
    for (let kill = 0; kill < 25; kill++) {
      results.push(await write({ killAfter: 2 + (kill % 5) }));
      own.push(history.saveRun(RUN));
    }
    return results;
  };
  const killed = (await Promise.all([lane(), lane()])).flat();
  history.close();

  expect(killed).toHaveLength(50);
  for (const [unfinished, ...saved] of killed) {
    expect(history.getRun(unfinished)?.status).toBe('interrupted');
    expect(saved.length).toBeGreaterThan(0);
    for (const id of saved) {
      const { status, traces } = history.requireRun(id);
      const hash = createHash('sha256')
        .update(readFileSync(history.tracePath(id, 'candidate')!))
        .digest('hex');
      expect([status, hash]).toEqual(['finished', traces[0].hash]);
    }
  }
  expect(own.filter((id) => !history.getRun(id))).toEqual([]);
  expect(history.database.get('PRAGMA integrity_check')).toEqual({ integrity_check: 'ok' });
});

test('four processes can make the database at once', async () => {
  vi.stubEnv('FAULTLINE_HOME', temporaryFolder());
  const written = await Promise.all([1, 2, 3, 4].map(() => write({ count: 3 })));
  expect(written.flat()).toHaveLength(16);
  expect(openHistory().listRuns({ limit: 100 })).toHaveLength(16);
  openHistory().close();
});

test("a watcher hears of another process's write", async () => {
  const changed = vi.fn();
  const stop = watchHistory(freshHistory(), changed);
  await write({ count: 1 });
  await vi.waitFor(() => expect(changed).toHaveBeenCalled(), 30_000);
  stop();
});

test('an older database is backed up, then migrated', () => {
  const folder = temporaryFolder();
  const old = new Sqlite(join(folder, 'history.sqlite'));
  old.exec(`${MIGRATIONS[0]}; PRAGMA user_version = 1;
    INSERT INTO runs (id, kind, title, status, started_at) VALUES ('a', 'loop', 'old', 'finished', '2024')`);
  old.close();
  const history = openHistory(folder);
  expect(history.listRuns({ limit: 1 })[0].title).toBe('old');
  expect(history.database.get('PRAGMA user_version')).toEqual({ user_version: MIGRATIONS.length });
  history.close();
  const backup = new Sqlite(join(folder, 'history.sqlite.v1.backup'), { readonly: true });
  expect([backup.pragma('user_version', { simple: true }), backup.prepare('SELECT title FROM runs').get()]).toEqual([
    1,
    { title: 'old' },
  ]);
  backup.close();
});

describe('a database that cannot be used is refused, and left untouched', () => {
  test.each<[string, string, (bytes: Buffer) => Buffer]>([
    ['newer', 'history-too-new', (bytes) => (bytes.writeUInt32BE(999, 60), bytes)],
    ['not SQLite', 'history-corrupt', () => Buffer.from('notes '.repeat(1000))],
    ['cut short', 'history-corrupt', (bytes) => bytes.subarray(0, bytes.length / 2)],
    [
      'overwritten near its end',
      'history-corrupt',
      (bytes) => Buffer.concat([bytes.fill(0xab, bytes.length - 8192), Buffer.alloc(4096)]),
    ],
  ])('%s', (_, code, damage) => {
    const history = freshHistory();
    for (let count = 0; count < 20; count++) history.saveRun({ ...RUN, result: 'x'.repeat(3000) });
    history.close();
    const damaged = damage(readFileSync(history.database.path));
    writeFileSync(history.database.path, damaged);
    expect(() => openHistory()).toThrow(
      expect.objectContaining({ code, message: expect.stringContaining('left as it is') }),
    );
    expect(readFileSync(history.database.path).equals(damaged)).toBe(true);
  });
});

test('a trace is stored once, and reclaimed unless an investigation holds it', async () => {
  const history = freshHistory();
  const [shared, own] = [new Uint8Array(1000).fill(255), new Uint8Array(500).fill(254)];
  const environment = { folder: folderWith() };
  const held = history.saveRun({ ...RUN, kind: 'other', environment, traces: { reference: shared } });
  const loose = history.saveRun({ ...RUN, traces: { reference: shared, candidate: own } });
  await openInvestigation({ runId: held }, {});
  expect(await diskUse(history)).toMatchObject({ runs: 2, traces: 1500, traceFiles: 2, reclaimable: 500 });

  await reclaim();
  expect(history.requireRun(loose).traces.map(({ role, present }) => [role, present])).toEqual([
    ['candidate', false],
    ['reference', true],
  ]);
  await reclaim('9999');
  expect(history.listRuns({ limit: 5 }).map(({ id }) => id)).toEqual([held]);
  expect(history.tracePath(held, 'reference')).not.toBeNull();
});

test('two runs are compared by request, environment, output and ledger', () => {
  const history = freshHistory();
  const save = (zone: string, hour: number) => {
    const output = `[DEBUG-abc123] parse: day = 3\n[DEBUG-abc123] hour = ${hour}\n[DEBUG-abc123] late = ${hour > 12}\n`;
    return history.requireRun(
      history.saveRun({ ...RUN, request: { zone }, result: { output }, environment: { variables: { TZ: zone } } }),
    );
  };
  const comparison = compareRuns(save('UTC', 9), save('Asia/Tokyo', 18));
  expect(comparison.request).toEqual([{ key: 'zone', left: 'UTC', right: 'Asia/Tokyo' }]);
  expect(comparison.environment).toEqual([{ key: 'variables.TZ', left: 'UTC', right: 'Asia/Tokyo' }]);
  expect(comparison.output).toContain('+[DEBUG-abc123] hour = 18');
  expect(comparison.ledgers!.rows[comparison.ledgers!.firstDifference!]).toEqual({
    name: 'hour',
    left: '9',
    right: '18',
  });
});

test('lists are compared item by item, and not as cut-off JSON', () => {
  const history = freshHistory();
  const save = (id: string, shift: number) => {
    const result = { causes: [{ fix: 'x'.repeat(700), id }], ids: Array.from({ length: 300 }, (_, at) => at + shift) };
    return history.requireRun(history.saveRun({ ...RUN, result }));
  };
  const { result } = compareRuns(save('rope-theta', 0), save('norm-epsilon', 1));
  expect(result[0]).toEqual({ key: 'causes.0.id', left: 'rope-theta', right: 'norm-epsilon' });
  expect(result.at(-1)).toMatchObject({ key: 'ids.…', left: '280 more differences' });
});

test('a run that ended in an error is found by that word', () => {
  const history = freshHistory();
  const [broken, red] = [history.saveRun(RUN), history.saveRun({ ...RUN, verdict: 'failed' })];
  history.failRun(broken, new Error('no file'));
  const found = (text: string) => history.listRuns({ text, limit: 9 }).map(({ id }) => id);
  expect([found('error'), found('failed')]).toEqual([[broken], [red, broken]]);
});
