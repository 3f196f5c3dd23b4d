import { spawnSync } from 'node:child_process';
import { join } from 'node:path';
import Sqlite from 'better-sqlite3';
import { expect, test, vi } from 'vitest';
import { runBlocks } from '../../src/core/investigation/report/blocks.ts';
import { openHistory } from '../../src/main/history/history.ts';
import { CLI, temporaryFolder } from '../support/fixtures.ts';
import { faultline, NODE } from '../support/investigation.ts';
import { RELEASE, releaseHome } from '../support/release-data.ts';

const json = (...args: string[]) => faultline(temporaryFolder(), ...args);

function text(...args: string[]) {
  const { status, stdout, stderr } = spawnSync(NODE, [CLI, ...args], { cwd: temporaryFolder(), encoding: 'utf8' });
  expect(status, stderr).toBe(0);
  expect(stdout).not.toMatch(/undefined|NaN|\[object/);
  return stdout;
}

/** The rows as the release left them, read without Faultline. */
function storedRows(sql: string) {
  const database = new Sqlite(join(releaseHome(), 'history.sqlite'));
  const rows = database.prepare(sql).all() as any[];
  database.close();
  return rows;
}

function expectWholeInvestigation() {
  const { investigation } = json('investigate', '-i', RELEASE.investigation, 'show').result;
  const entries = storedRows('SELECT json FROM entries ORDER BY sequence').map((row) => JSON.parse(row.json));
  expect(entries).toHaveLength(29);
  expect(investigation.entries.slice(0, 29).map(({ id, type }: any) => [id, type])).toEqual(
    entries.map(({ id, type }) => [id, type]),
  );
  expect(investigation).toMatchObject({ title: 'The total is short', severity: 'high', tags: ['checkout'] });
  expect(investigation.hypotheses.map(({ status }: any) => status).sort()).toEqual(['confirmed', 'open', 'refuted']);
  const report = text('investigate', '-i', RELEASE.investigation, 'report');
  for (const words of [
    'The first price is left out',
    'Seen first on the staging shop',
    'Skip the header',
    'Two were enough',
    'Count the first price',
    'slice(1) drops a price',
    'A first price of zero hides it',
    'rope-theta',
  ]) {
    expect(report).toContain(words);
  }
}

test("the first release's runs keep their requests, results and traces", () => {
  vi.stubEnv('FAULTLINE_HOME', releaseHome());
  const stored = storedRows('SELECT * FROM runs JOIN run_details ON run_id = id ORDER BY sequence DESC');
  expect(stored).toHaveLength(13);
  expect(json('history').result.runs).toMatchObject(
    stored.map(({ id, kind, title, verdict, started_at }) => ({ id, kind, title, verdict, startedAt: started_at })),
  );

  const history = openHistory();
  for (const { id, request, result } of stored) {
    const run = history.requireRun(id);
    expect(run).toMatchObject({ status: 'finished', request: JSON.parse(request), result: JSON.parse(result) });
    expect(JSON.stringify(runBlocks(run))).not.toMatch(/undefined|\[object/);
  }
  expect(history.requireRun(RELEASE.diagnosis).result).toMatchObject({ gaps: [] });
  const trace = history.tracePath(RELEASE.diagnosis, 'candidate')!;
  history.close();

  expect(text('history', 'show', RELEASE.diagnosis)).toMatch(/q_post_rope.*rope-theta/s);
  expect(text('history', 'show', RELEASE.damagedCheck)).toMatch(/^DAMAGED/m);
  expect(text('history', 'show', RELEASE.diagnosis, '--verbose')).toMatch(/rope-theta.*Verdict +diverged.*Ledger/s);
  const again = json('diagnose', trace, '--reference', 'demo').result;
  expect(again).toMatchObject({ verdict: 'diverged', firstDivergence: { boundary: 'q_post_rope', layer: 0 } });
});

test("the first release's library, profile, investigation and insight are all there", () => {
  vi.stubEnv('FAULTLINE_HOME', releaseHome());
  expect(json('library', 'list').result.models).toMatchObject([
    { id: 'cut', path: '/home/ada/models/cut', lastCheck: { runId: RELEASE.damagedCheck, verdict: 'damaged' } },
    { id: 'owl', path: '/home/ada/models/owl', lastCheck: { runId: RELEASE.intactCheck, verdict: 'intact' } },
  ]);
  expect(text('profiles')).toMatch(/profiles\/short.*Two tokens/s);
  expectWholeInvestigation();
  expect(json('investigate', 'list', 'staging').result.investigations).toMatchObject([{ phase: 'closed' }]);
  expect(json('insights', 'price').result.insights).toMatchObject([
    { cause: 'slice(1) drops a price', fix: 'Count the first price', tags: ['checkout'] },
  ]);
});

test("the first release's bundle is imported whole, with its runs, traces and insight", () => {
  vi.stubEnv('FAULTLINE_HOME', temporaryFolder());
  expect(json('investigate', 'import', RELEASE.bundle).status).toBe(0);
  expectWholeInvestigation();
  const history = openHistory();
  expect(history.listRuns({ limit: 20 })).toHaveLength(10);
  expect(history.requireRun(RELEASE.diagnosis).traces.map(({ present }) => present)).toEqual([true, true, true]);
  expect(history.requireRun(RELEASE.diagnosis).result).toMatchObject({ gaps: [] });
  history.close();
  expect(text('insights')).toContain('slice(1) drops a price');
});

test("the first release's trace still matches its model", () => {
  vi.stubEnv('FAULTLINE_HOME', temporaryFolder());
  const { status, result } = json('diagnose', RELEASE.trace, '--reference', 'demo');
  expect([status, result.verdict, result.candidate.runtime]).toEqual([0, 'match', 'faultline cpu']);
});
