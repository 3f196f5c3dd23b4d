import { spawnSync } from 'node:child_process';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { inflateSync } from 'node:zlib';
import { strFromU8, unzipSync } from 'fflate';
import { expect, test, vi } from 'vitest';
import { REPORT_FORMATS, type ReportFormat } from '../../src/core/document/document.ts';
import { readGitState } from '../../src/main/investigation/git/source-state.ts';
import { listInsights } from '../../src/main/investigation/insights.ts';
import { performAction } from '../../src/main/investigation/perform.ts';
import { importBundle } from '../../src/main/investigation/reports/bundle.ts';
import { exportReport, previewReport } from '../../src/main/investigation/reports/export-report.ts';
import { CLI } from '../support/fixtures.ts';
import { faultline, folderWith, freshHistory, NODE, repository, writeFiles } from '../support/investigation.ts';
import { loopIn, open } from './steps.ts';

/** Chromium writes glyph numbers, with a table for each font that says which character each is. */
function pdfText(bytes: Buffer) {
  const file = bytes.toString('latin1');
  const object = (number: string) => new RegExp(`(?<!\\d)${number} 0 obj([^]*?)endobj`).exec(file)![1];
  const unpack = (body: string) => inflateSync(Buffer.from(body.split(/stream\n/)[1], 'latin1')).toString('latin1');
  const characters = (font: string) => {
    const table = unpack(object(/\/ToUnicode (\d+)/.exec(object(font))![1])).split('endcodespacerange')[1];
    const map = new Map<number, string>();
    for (const [line] of table.matchAll(/^<.*>$/gm)) {
      const [first, ...rest] = line.match(/\w+/g)!;
      const [start, end] = [first, rest.length > 1 ? rest[0] : first].map((hex) => parseInt(hex, 16));
      const codes = rest
        .at(-1)!
        .match(/.{4}/g)!
        .map((hex) => parseInt(hex, 16));
      for (let glyph = start; glyph <= end; glyph++)
        map.set(glyph, String.fromCharCode(...codes.map((code) => code + glyph - start)));
    }
    return map;
  };
  let text = '';
  let font = new Map<number, string>();
  for (const [, page] of file.matchAll(/\/Contents (\d+) 0 R/g)) {
    for (const [, name, glyphs] of unpack(object(page)).matchAll(/\/F(\d+) [\d.]+ Tf|<(\w+)> Tj/g)) {
      if (name) font = characters(name);
      else
        text += glyphs
          .match(/.{4}/g)!
          .map((glyph) => font.get(parseInt(glyph, 16)) ?? '')
          .join('');
    }
  }
  return text.normalize('NFKC');
}

/** The text of each format, as a reader of the file could find it. All but the PDF are also compared with their preview. */
async function everyExport(id: string) {
  const texts = {} as Record<ReportFormat, string>;
  for (const format of Object.keys(REPORT_FORMATS) as ReportFormat[]) {
    const { path } = await exportReport(
      id,
      format,
      { path: join(folderWith(), `report${REPORT_FORMATS[format]}`) },
      {},
    );
    const [bytes, preview] = [readFileSync(path), (await previewReport(id, format)).text];
    if (format === 'pdf') {
      texts.pdf = pdfText(bytes) + bytes.toString('latin1');
    } else if (format === 'bundle') {
      const files = unzipSync(bytes);
      expect(JSON.parse(strFromU8(files['bundle.json']))).toEqual(JSON.parse(preview));
      texts.bundle = Object.values(files)
        .map((file) => strFromU8(file))
        .join();
    } else {
      texts[format] = bytes.toString();
      expect(texts[format]).toBe(preview);
    }
  }
  return texts;
}

function expectInEveryFormat(texts: Record<string, string>, shown: string[], hidden: string[]) {
  const found = Object.entries(texts).map(([format, text]) => [
    format,
    [...shown, ...hidden].filter((word) => text.includes(word)),
  ]);
  expect(Object.fromEntries(found)).toEqual({ markdown: shown, html: shown, pdf: shown, json: shown, bundle: shown });
}

/** Edits what is stored, to be as an older release left it. */
function editStored(history: any, table: string, edit: (value: any) => unknown) {
  for (const { json } of history.database.all(`SELECT json FROM ${table}`)) {
    const value = JSON.parse(json);
    edit(value);
    history.database.run(`UPDATE ${table} SET json = ? WHERE json = ?`, JSON.stringify(value), json);
  }
}

test('every format holds the same source and variables, and no secret', async () => {
  const history = freshHistory();
  const variables = {
    MY_CLIENT: 'HiddenClient',
    SENTRY_DSN: 'https://hiddenkey@errors.example.invalid/7',
    TZ: 'Etc/ShownZone',
    REGION: 'ShownRegion',
  };
  for (const [name, value] of Object.entries(variables)) vi.stubEnv(name, value);
  const script = `console.log('postgres://app:p@ss/HiddenTail@db.example.invalid', process.env.SENTRY_DSN, '\\x1b\\x07\\x08');
    process.exit(require('fs').readFileSync('value.txt', 'utf8').includes('Fix') ? 0 : 1);`;
  const { folder } = repository([{ 'run.js': script, 'value.txt': 'wrong\n', 'long.txt': '', '.env': '' }]);
  const long = Array.from({ length: 200 }, (_, line) => (line === 100 ? 'HiddenMiddle' : `line ${line}`)).join('\n');
  writeFiles(folder, { 'long.txt': `ShownUncommitted\n${long}\n`, '.env': 'A=HiddenTracked\n', '.env.local': 'A=b\n' });
  const loop = { kind: 'command' as const, folder, command: `"${NODE}" run.js $REGION`, env: { MODE: 'ShownMode' } };
  const { id, act, skipTo } = await open({ loop });
  expect(JSON.stringify(history.database.all('SELECT json FROM environments'))).not.toContain('HiddenClient');
  await skipTo('minimise', 'hypothesise', 'probe');
  writeFiles(folder, { 'value.txt': 'ShownAttempt\n' });
  await act({ type: 'fix', description: 'A guess' });
  writeFiles(folder, { 'value.txt': 'ShownFix\n', '.env.local': 'A=HiddenUntracked\n' });
  await act({ type: 'fix', description: 'The value' });
  editStored(history, 'environments', (environment) => (environment.variables.NOTIFY_EMAIL = 'HiddenAddress'));
  editStored(history, 'entries', (entry) => entry.reason && (entry.reason = 'db://app:<REDACTED>@ss/HiddenStored@db'));

  const texts = await everyExport(id);
  expectInEveryFormat(
    texts,
    ['ShownZone', 'ShownRegion', 'ShownMode', 'ShownUncommitted', 'ShownAttempt', 'ShownFix'],
    ['Hidden', 'hiddenkey'],
  );
  expect(texts.markdown + texts.html + texts.json).not.toMatch(/[^\P{Cc}\n\t]/u);
});

test("no format holds the repository in which a model's investigation was opened", async () => {
  const history = freshHistory();
  const { folder } = repository([{ 'plans.txt': '' }]);
  writeFiles(folder, { 'plans.txt': 'HiddenPlans\n' });
  const result = { verdict: 'damaged', summary: 'ShownSummary', findings: [], conversion: {} };
  const runId = history.saveRun({
    kind: 'verify',
    title: 'A model',
    verdict: 'failed',
    request: {},
    result: { ...result, commandLine: 'faultline verify' },
    environment: { folder },
  });
  const { id, now } = await open({ runId });
  expect(now()).toMatchObject({ entries: { 0: { git: null } }, baseline: { tree: null } });
  const git = await readGitState(folder, history.redactor());
  editStored(history, 'entries', (entry) => entry.type === 'opened' && (entry.git = git));
  expectInEveryFormat(
    await everyExport(id),
    ['ShownSummary'],
    ['HiddenPlans', 'plans.txt', 'Change 0', git!.head!.slice(0, 12)],
  );
});

test('a file is replaced only when asked, and never by another format than its name gives', async () => {
  freshHistory();
  const folder = folderWith({ 'README.md': 'mine' });
  await open({ symptom: 'Broken', folder });
  const report = (...flags: string[]) => faultline(folder, 'investigate', 'report', '--out', ...flags);
  expect(report('README.md')).toMatchObject({ status: 2, error: { code: 'output-exists' } });
  expect(report('README.md', '--overwrite', '--format', 'html')).toMatchObject({
    status: 2,
    error: { code: 'bad-input' },
  });
  expect(readFileSync(join(folder, 'README.md'), 'utf8')).toBe('mine');
  expect(report('README.md', '--overwrite').status).toBe(0);
  expect(readFileSync(join(folder, 'README.md'), 'utf8')).toMatch(/^# Broken/);
});

const printed = (folder: string, ...words: string[]) =>
  spawnSync(NODE, [CLI, ...words], { cwd: folder, encoding: 'utf8' }).stdout;

test("a tensor's name cannot start a line, or drive the terminal, in a check or its report", async () => {
  const history = freshHistory();
  const header = JSON.stringify({ ['w\x1b[2J\nINTACT  model']: { dtype: 'F32', shape: [1], data_offsets: [0, 4] } });
  const length = Buffer.alloc(8);
  length.writeUInt32LE(header.length);
  const folder = folderWith();
  writeFileSync(
    join(folder, 'model.safetensors'),
    Buffer.concat([length, Buffer.from(header), Buffer.from(Float32Array.of(NaN).buffer)]),
  );
  const check = printed(folder, 'check', 'model.safetensors');
  const { id } = await open({ runId: history.listRuns({ limit: 1 })[0].id });
  const reports = await Promise.all(
    (['markdown', 'html'] as const).map(async (format) => (await previewReport(id, format)).text),
  );
  for (const text of [check, printed(folder, 'investigate', 'show'), ...reports]) {
    expect(text).toContain('nINTACT');
    expect(text).not.toMatch(/[^\P{Cc}\n\t]|(?:^|<br>)\s*INTACT/mu);
  }
});

test('importing shows all that the investigation would run, uncut', async () => {
  freshHistory();
  const folder = folderWith();
  const env = { PADDING: 'x'.repeat(400), BASH_ENV: 'setup.sh' };
  const { id, act } = await open({
    loop: { ...loopIn(folder, '{input}'), env, input: { name: 'a.js', text: 'missing()' } },
  });
  const probe = { env: { NODE_OPTIONS: `${' '.repeat(80)}--require=./probe.js` } };
  await act({ type: 'hypothesis', hypothesis: { statement: 'The options', prediction: 'Green.', probe } });
  const { path } = await exportReport(id, 'bundle', { path: join(folder, 'bug.faultline') }, {});
  freshHistory();
  expect(printed(folder, 'investigate', 'import', path)).toMatch(
    /BASH_ENV=setup.sh [^]*missing\(\)[^]*--require=.\/probe.js/,
  );
});

test('a newer bundle brings its insight, and keeps what was written here since', async () => {
  const close = (id: string, cause: string) =>
    performAction(id, { type: 'close', suite: null, insight: { cause } }, {});
  freshHistory();
  const { id, act, skipTo } = await open({ symptom: 'Broken', folder: folderWith() });
  await act({ type: 'no-loop', tried: 'All', needed: 'More' });
  await skipTo('minimise', 'hypothesise', 'probe', 'fix', 'guard');
  const bundles = [];
  for (const cause of ['First', 'Second', 'Third']) {
    await close(id, cause);
    bundles.push((await exportReport(id, 'bundle', { path: join(folderWith(), 'bug.faultline') }, {})).path);
  }
  const history = freshHistory();
  const causes = () => listInsights(history).map(({ cause }) => cause);
  for (const path of [bundles[0], bundles[1], bundles[0]]) await importBundle(path, {});
  expect(causes()).toEqual(['Second']);
  await close(id, 'Mine');
  await importBundle(bundles[2], {});
  expect(causes()).toEqual(['Mine\nThird']);
});
