import { closeSync, mkdirSync, openSync, readFileSync, rmdirSync, writeFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { join } from 'node:path';
import { strFromU8, strToU8, unzipSync, zipSync } from 'fflate';
import { describe, expect, onTestFinished, test } from 'vitest';
import { toHtml } from '../../src/core/document/html.ts';
import { toMarkdown } from '../../src/core/document/markdown.ts';
import { diagnosisSections } from '../../src/core/investigation/report/diagnosis-sections.ts';
import { openHistory } from '../../src/main/history/history.ts';
import { openInvestigation } from '../../src/main/investigation/open.ts';
import { runsOf } from '../../src/main/investigation/overview.ts';
import { performAction } from '../../src/main/investigation/perform.ts';
import { importBundle } from '../../src/main/investigation/reports/bundle.ts';
import { exportReport, previewReport } from '../../src/main/investigation/reports/export-report.ts';
import { listInvestigations, loadInvestigation } from '../../src/main/investigation/store.ts';
import { fixture, tracePath } from '../support/fixtures.ts';
import { contentsOf, faultline, folderWith, freshHistory, NODE } from '../support/investigation.ts';

const MARKUP = '</pre><img src=x onerror=alert(1)> [a](b) `c` **d** | e\n# f\n```\n@everyone';

test('markup stays text in every part of every format', () => {
  const blocks = [
    { kind: 'heading' as const, text: MARKUP },
    { kind: 'text' as const, text: MARKUP },
    { kind: 'list' as const, items: [MARKUP] },
    { kind: 'facts' as const, facts: [[MARKUP, MARKUP] as [string, string]] },
    { kind: 'table' as const, columns: [MARKUP], rows: [[MARKUP]], marked: 0 },
    { kind: 'plot' as const, title: MARKUP, points: [{ label: MARKUP, error: 0, allowance: 1e-3, isWrong: false }] },
  ];
  const document = (more: any[]) => ({
    title: MARKUP,
    subtitle: MARKUP,
    sections: [{ title: MARKUP, blocks: [...blocks, ...more] }],
  });
  const code = { kind: 'code', text: MARKUP };
  expect(toHtml(document([code, { ...code, language: 'diff' }]))).not.toMatch(/<img|NaN|Infinity/);
  expect(toMarkdown(document([]))).not.toMatch(/<img|<\/pre|(?<!\\)[`[]|\*\*d|^# f| \| e|@everyone/m);
  expect(toMarkdown(document([code]))).toContain(`\n\`\`\`\`\n${MARKUP}\n\`\`\`\`\n`);
});

test('a report leaves out empty sections, and shortens home paths', async () => {
  freshHistory();
  const id = await openInvestigation(
    { symptom: `Cannot open ${join(homedir(), 'models')} or /Users/kai/x`, folder: folderWith() },
    {},
  );
  expect((await previewReport(id, 'html')).document.sections.map(({ title }) => title)).toEqual([
    'Failure',
    'Timeline',
  ]);
  const { text } = await previewReport(id, 'json');
  expect(JSON.parse(text).investigation.symptom).toBe(`Cannot open ${join('~', 'models')} or ~/x`);
  expect(text).not.toContain(homedir());
});

test('a report says where a fault may begin earlier, and what was not verified', () => {
  const manifest = JSON.parse(readFileSync(fixture('bundle.json'), 'utf8'));
  const { result } = manifest.runs.find(({ kind }: any) => kind === 'diagnose');
  const gaps = [{ what: 'Layer 0 is noisy.', next: 'Record it whole.' }];
  const sections = diagnosisSections({
    ...result,
    gaps,
    firstDivergence: { ...result.firstDivergence, atOrBefore: true },
  });
  expect(toMarkdown({ title: '', subtitle: '', sections })).toMatch(
    /Place:\*\* at or before [^]*Layer 0 is noisy. Record it whole./,
  );
});

test.runIf(process.platform === 'linux')('a folder that cannot be made is an error, and not a hang', async () => {
  freshHistory();
  const id = await openInvestigation({ symptom: 'Broken', folder: folderWith() }, {});
  // A deleted folder that is still open exists, but refuses a new one with ENOENT.
  const deleted = join(folderWith(), 'deleted');
  mkdirSync(deleted);
  const descriptor = openSync(deleted, 'r');
  onTestFinished(() => closeSync(descriptor));
  rmdirSync(deleted);
  const folder = `/dev/fd/${descriptor}/new`;
  for (const format of ['markdown', 'bundle'] as const) {
    await expect(exportReport(id, format, { path: join(folder, 'report') }, {})).rejects.toMatchObject({
      code: 'unwritable',
    });
  }
  expect(() => openHistory(folder)).toThrow(expect.objectContaining({ code: 'history-unavailable' }));
});

describe('a bundle', () => {
  async function exported() {
    const history = freshHistory();
    const folder = folderWith();
    const command = [NODE, '-e', "require('fs').appendFileSync('ran', 'x'); throw new Error('wrong')"];
    const id = await openInvestigation({ loop: { kind: 'command', folder, command }, irreversible: true }, {});
    const trace = readFileSync(tracePath('gpt2'));
    const runId = history.saveRun({
      kind: 'capture',
      title: homedir(),
      verdict: null,
      request: {},
      result: {},
      traces: { trace },
    });
    await performAction(id, { type: 'attach', runId }, {});
    const path = join(folderWith(), 'bug.faultline');
    await exportReport(id, 'bundle', { path }, {});
    const investigation = loadInvestigation(history, id);
    return { id, folder, path, runId, trace, investigation, runs: runsOf(history, investigation) };
  }

  test('survives a round trip, traces included, and importing it runs nothing', async () => {
    const { id, folder, path, runId, trace, investigation, runs } = await exported();
    const history = freshHistory();
    expect(faultline(folder, 'investigate', 'import', path)).toMatchObject({
      status: 0,
      result: { id, phase: 'minimise' },
    });
    await importBundle(path, {});
    const imported = loadInvestigation(history, id);
    expect(imported.entries).toEqual([...investigation.entries, expect.objectContaining({ type: 'imported' })]);
    expect(runsOf(history, imported)).toEqual(runs);
    expect(readFileSync(history.tracePath(runId, 'trace')!).equals(trace)).toBe(true);
    expect(faultline(folder, 'investigate', 'run')).toMatchObject({
      status: 2,
      error: { code: 'no-such-investigation' },
    });
    expect(contentsOf(folder)).toEqual({ ran: 'x' });
  });

  test('that is damaged or hostile is refused whole', async () => {
    const { path } = await exported();
    const bytes = readFileSync(path);
    const files = unzipSync(bytes);
    const traceName = Object.keys(files).find((name) => name.startsWith('traces/'))!;
    const edited = (edit: (manifest: any) => unknown) => {
      const manifest = JSON.parse(strFromU8(files['bundle.json']));
      edit(manifest);
      return zipSync({ ...files, 'bundle.json': strToU8(JSON.stringify(manifest)) }, { level: 0 });
    };
    const oversized = zipSync({ 'bundle.json': new Uint8Array(64 * 2 ** 20 + 1) }, { level: 1 });
    const cases: [Uint8Array, RegExp][] = [
      [bytes.subarray(0, bytes.length / 2), /not a whole zip/],
      [new Uint8Array(), /not a whole zip/],
      [zipSync({ 'other.txt': new Uint8Array() }), /no bundle.json/],
      [oversized, /limit of 64 MiB/],
      [zipSync({ ...files, [traceName]: new Uint8Array(8) }), /missing or damaged/],
      [edited((manifest) => (manifest.format = 'faultline-bundle/2')), /newer Faultline/],
      [edited((manifest) => (manifest.runs[1].traces[0].hash = '../../history.sqlite')), /traces 0 hash is wrong/],
      [edited((manifest) => (manifest.entries[2].evidence.tree = '--output=x')), /tree is wrong/],
      [edited((manifest) => manifest.entries.shift()), /no opening entry/],
      [edited((manifest) => (manifest.runs[1].kind = 'diagnose')), /not what its kind of run gives/],
    ];
    const history = freshHistory();
    for (const [content, message] of cases) {
      writeFileSync(path, content);
      await expect(importBundle(path, {})).rejects.toThrow(message);
    }
    expect([listInvestigations(history), history.listRuns({ limit: 1 })]).toEqual([[], []]);

    writeFileSync(
      path,
      zipSync({ ...files, '../escaped.txt': strToU8('x'), 'traces/../../escaped.txt': strToU8('x') }, { level: 0 }),
    );
    await importBundle(path, {});
    expect(Object.keys(contentsOf(history.folder)).filter((name) => !name.startsWith('history.sqlite'))).toEqual([
      join(traceName),
    ]);
  });
});
