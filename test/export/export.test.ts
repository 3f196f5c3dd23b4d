import { spawnSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { appendFileSync, cpSync, existsSync, readFileSync, truncateSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test, vi } from 'vitest';
import { runDiagnosis } from '../../src/main/diagnosis/run-diagnosis.ts';
import { exportStoredRun, planExports } from '../../src/main/export/export-run.ts';
import { openHistory } from '../../src/main/history/history.ts';
import { recordCheck } from '../../src/main/integrity/record-check.ts';
import { openInvestigation } from '../../src/main/investigation/open.ts';
import { previewReport } from '../../src/main/investigation/reports/export-report.ts';
import { Library } from '../../src/main/library/library.ts';
import { uploadsFolder } from '../../src/main/library/uploads.ts';
import { faultyTrace, saved } from '../support/diagnosis.ts';
import { CLI, modelPath, temporaryFolder } from '../support/fixtures.ts';
import { useFreshHome } from '../support/harness.ts';
import { RELEASE, releaseHome } from '../support/release-data.ts';

useFreshHome();

const sha256 = (path: string) => createHash('sha256').update(readFileSync(path)).digest('hex');

async function exported(runId: string | undefined, ...endings: string[]) {
  const folder = temporaryFolder();
  const paths = await exportStoredRun(
    runId!,
    endings.map((ending) => ({ path: join(folder, `report.${ending}`) })),
    {},
  );
  return paths.map((path) => readFileSync(path, 'utf8'));
}

/** A model that was dropped on a browser, with a checksum file. */
function dropped() {
  const path = join(uploadsFolder(), 'drop-Ab12Cd', 'my owl');
  cpSync(modelPath('gpt2'), path, { recursive: true });
  const weights = join(path, 'model.safetensors');
  const expected = sha256(weights);
  writeFileSync(join(path, 'SHA256SUMS'), `${expected}  model.safetensors\n`);
  return { path, weights, expected };
}

test("a check's report gives a publisher sizes, both hashes and a command, and no private path", async () => {
  const { path, weights, expected } = dropped();
  truncateSync(weights, 100_000);
  const { runId } = await recordCheck({ path: new Library().add({ path }).id });
  const [markdown, html, json] = await exported(runId, 'md', 'html', 'json');
  expect(markdown).toMatch(new RegExp(`model.safetensors.*100,000.*damaged.*${expected}.*${sha256(weights)}`));
  expect(markdown).toContain("\nfaultline check 'my owl'\n");
  expect(markdown).toContain('\nsha256sum -- model.safetensors\n');
  expect(JSON.parse(json).files).toMatchObject([{ size: 100_000, hashes: [{ expected, actual: sha256(weights) }] }]);
  for (const text of [markdown, html, json]) expect(text).not.toMatch(/uploads|Ab12Cd|faultline-test-/);
});

test("an investigation's report has the hashes too, and no path of a dropped copy", async () => {
  const { path, weights, expected } = dropped();
  writeFileSync(weights, readFileSync(weights).fill(1, 100_000, 100_001));
  const { runId } = await recordCheck({ path });
  const { text } = await previewReport(await openInvestigation({ runId }, {}), 'markdown');
  expect(text).toMatch(new RegExp(`${expected}.*${sha256(weights)}`));
  expect(text).not.toMatch(/uploads|Ab12Cd/);
});

test('a file is hashed for the report only while it is the one that was checked', async () => {
  const path = join(temporaryFolder(), 'owl');
  cpSync(modelPath('gpt2'), path, { recursive: true });
  const weights = join(path, 'model.safetensors');
  const { runId } = await recordCheck({ path });
  expect((await exported(runId, 'md'))[0]).toMatch(new RegExp(`^# Intact: owl[^]*none given.*${sha256(weights)}`));
  appendFileSync(weights, 'more');
  expect((await exported(runId, 'md'))[0]).toMatch(/Since this verdict[^]*none given \| not computed/);
});

test("a diagnosis's report leads with the cause, and holds no secret and no markup of the user's", async () => {
  const prompt = 'Ada has <b>]]> zzsecretvalue';
  const trace = saved(await faultyTrace('llama', { rope: { theta: 123 } }, { prompt, decodeSteps: 0 }));
  const { runId } = await runDiagnosis({ candidate: trace, reference: 'demo', prompt });
  vi.stubEnv('MY_API_KEY', 'zzsecretvalue');
  const [html, junit] = await exported(runId, 'html', 'xml');
  expect(html).toMatch(
    /<h1>Diverged: trace.safetensors against demo<[^]*rope-theta[^]*Fix[^]*faultline diagnose trace/,
  );
  expect(html).not.toMatch(/<b>|zzsecretvalue|faultline-test-/);
  expect(junit).toMatch(/tests="1" failures="1" errors="0"[^]*<failure message="The candidate first diverges/);
});

test("the first release's runs are exported", async () => {
  vi.stubEnv('FAULTLINE_HOME', releaseHome());
  for (const id of [RELEASE.intactCheck, RELEASE.damagedCheck, RELEASE.diagnosis]) {
    const [markdown] = await exported(id, 'md', 'json', 'xml');
    expect(markdown).toMatch(/^# (Intact|Damaged|Diverged).*Run it again/s);
    expect(markdown).not.toMatch(/undefined|\[object/);
  }
  await expect(exported(RELEASE.bisect, 'md')).rejects.toThrow('Only a check or a diagnosis');
});

test('what cannot be written is refused', async () => {
  const folder = temporaryFolder();
  writeFileSync(join(folder, 'notes.md'), 'mine');
  const planning = (name: string) => expect(planExports([{ path: join(folder, name) }], {})).rejects;
  await planning('report.txt').toThrow('.xml (JUnit XML)');
  await planning('notes.md').toThrow('already exists');
  await planning('notes.md/new/report.md').toThrow('Cannot write');
  vi.stubEnv('FAULTLINE_CHROMIUM', join(folder, 'absent'));
  await planning('report.pdf').toThrow('no browser');
});

test('the command refuses before it works, and gives CI an error for a run with no verdict', () => {
  const cwd = temporaryFolder();
  const faultline = (...words: string[]) => spawnSync(process.execPath, [CLI, ...words], { cwd, encoding: 'utf8' });
  expect(faultline('check', 'demo', '--export', 'report.txt').status).toBe(2);
  expect([openHistory().listRuns({ limit: 1 }), existsSync(join(cwd, 'report.txt'))]).toEqual([[], false]);

  writeFileSync(join(cwd, 'junit.xml'), 'an earlier pass');
  expect(faultline('check', 'a"<\n\ufffe', '--export', 'junit.xml', '--overwrite').status).toBe(2);
  const junit = readFileSync(join(cwd, 'junit.xml'), 'utf8');
  expect(junit).toMatch(/errors="1"[^]*name="a&#34;&#60;\\n\ufffd"[^]*<error .*type="not-found"/);
});
