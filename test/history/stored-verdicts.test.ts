import { spawnSync } from 'node:child_process';
import { appendFileSync, chmodSync, cpSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { runDiagnosis } from '../../src/main/diagnosis/run-diagnosis.ts';
import { openHistory } from '../../src/main/history/history.ts';
import { recordVerdict } from '../../src/main/history/record-verdict.ts';
import { withFileStates } from '../../src/main/history/run-stamps.ts';
import { recordCheck } from '../../src/main/integrity/record-check.ts';
import { Library } from '../../src/main/library/library.ts';
import { CLI, fixture, modelPath, temporaryFolder, tracePath } from '../support/fixtures.ts';
import { freshHistory, NODE } from '../support/investigation.ts';
import { RELEASE, releaseHome } from '../support/release-data.ts';

const CHECK = ['check', fixture('gguf', 'llama-q4_k_m.gguf')];
const DIAGNOSE = ['diagnose', tracePath('llama'), '--reference', modelPath('llama')];

/** `wrapper` is a command that runs the rest under a limit. */
function faultline(args: string[], wrapper: string[] = []) {
  const [program, ...rest] = [...wrapper, NODE, CLI, ...args];
  const { status, stdout, stderr } = spawnSync(program, rest, { encoding: 'utf8' });
  expect(stdout + stderr).not.toMatch(/^\s+at .*:\d+/m);
  return { status, text: (stdout + stderr).replace(/\s+/g, ' ') };
}

function copyOfModel() {
  const model = join(temporaryFolder(), 'owl');
  cpSync(modelPath('llama'), model, { recursive: true });
  return model;
}

test.each([
  ['check', CHECK],
  ['diagnosis', DIAGNOSE],
])('history show prints a %s as its command did, which names the way to the rest', (_, command) => {
  freshHistory();
  const [printed, runId, advice] = faultline(command).text.split(/Saved as run (\w+)\./);
  const shown = faultline(['history', 'show', runId]).text;
  expect(shown).toContain(printed.slice(printed.search(/INTACT|MATCH/)));
  expect(shown).not.toMatch(/Ledger|Request|Environment/);
  const more = /faultline (history show \w+ --verbose)/.exec(advice)![1];
  expect(faultline(more.split(' ')).text).toMatch(/Not checked.*Request.*Environment/);
});

test("history show prints the end of another run's output, and all of it under --verbose", () => {
  const output = Array.from({ length: 300 }, (_, line) => `line ${line}`).join('\n');
  const runId = freshHistory().saveRun({
    kind: 'debug',
    title: 'Lines',
    verdict: 'complete',
    request: {},
    result: { output },
  });
  const shown = faultline(['history', 'show', runId]).text;
  expect(shown).toMatch(/Verdict complete.*line 299/);
  expect(shown).not.toMatch(/line 150|Environment/);
  expect(faultline(['history', 'show', runId, '--verbose']).text).toMatch(/line 150.*Environment/);
});

describe('a stored verdict knows when its files changed', () => {
  test('in the list and in a run that is shown again', async () => {
    const history = freshHistory();
    const [model, other] = [copyOfModel(), copyOfModel()];
    await recordCheck({ path: other });
    const { runId } = await recordCheck({ path: new Library().add({ path: model }).id });
    await runDiagnosis({ candidate: tracePath('llama'), reference: model });
    const states = async () =>
      (await withFileStates(history, history.listRuns({ limit: 3 }))).map(({ files, change }) => change ?? files);
    expect(await states()).toEqual(['unchanged', 'unchanged', 'unchanged']);

    appendFileSync(join(model, 'config.json'), ' ');
    expect(await states()).toEqual(['config.json has changed', 'config.json has changed', 'unchanged']);
    expect(faultline(['history']).text).toMatch(/match \(files changed\).*intact \(files changed\).*intact owl/);
    rmSync(model, { recursive: true });
    expect(faultline(['history', 'show', runId!]).text).toMatch(/Since this verdict, .*owl is gone.*Started 20/);
  });

  test('also where they changed while it was reached', async () => {
    const history = freshHistory();
    const path = copyOfModel();
    await recordVerdict({ kind: 'check', title: 'owl', request: { path } }, async () => {
      appendFileSync(join(path, 'config.json'), ' ');
      return { verdict: 'intact', result: { path } };
    });
    expect(await withFileStates(history, history.listRuns({ limit: 1 }))).toMatchObject([{ files: 'changed' }]);
  });

  test('or says that it cannot tell', () => {
    vi.stubEnv('FAULTLINE_HOME', releaseHome());
    expect(faultline(['history', 'show', RELEASE.intactCheck]).text).toContain('changed since is not known');
  });
});

describe.runIf(process.platform === 'linux')('a verdict does not depend on the history', () => {
  const fileSizeLimit = (kilobytes: number) => ['bash', '-c', `ulimit -f ${kilobytes}; exec "$@"`, 'bash'];
  /** Root may write anywhere, until it gives that up. */
  const asUser = process.getuid?.() === 0 ? ['setpriv', '--bounding-set=-dac_override', '--inh-caps=-all'] : [];

  function expectVerdicts(reason: RegExp, wrapper?: string[], check = CHECK) {
    for (const [args, verdict] of [
      [check, 'INTACT'],
      [DIAGNOSE, 'MATCH'],
    ] as const) {
      const { status, text } = faultline(args, wrapper);
      expect(status, text).toBe(0);
      expect(text).toContain(verdict);
      expect(text).toContain('This run was not saved.');
      expect(text).toMatch(reason);
    }
  }

  test('in a read-only folder, whose library and runs can still be read', () => {
    const history = freshHistory();
    new Library().add({ path: copyOfModel() });
    history.saveRun({ kind: 'loop', title: 'an earlier run', verdict: 'red', request: {}, result: {} });
    history.close();
    for (const name of readdirSync(history.folder)) chmodSync(join(history.folder, name), 0o400);
    chmodSync(history.folder, 0o500);
    onTestFinished(() => chmodSync(history.folder, 0o700));
    expectVerdicts(/permissions and free space/, asUser, ['check', 'owl']);
    expect(faultline(['history'], asUser).text).toContain('an earlier run');
  });

  test('where no file can grow', () => {
    vi.stubEnv('FAULTLINE_HOME', temporaryFolder());
    expectVerdicts(/permissions and free space/, fileSizeLimit(0));
  });

  test('where the history is damaged', () => {
    const home = temporaryFolder();
    vi.stubEnv('FAULTLINE_HOME', home);
    writeFileSync(join(home, 'history.sqlite'), 'notes '.repeat(1000));
    expectVerdicts(/is damaged/);
  });

  test('where only the traces do not fit, the rest is kept', () => {
    const history = freshHistory();
    history.close();
    const long = ['diagnose', 'demo', '--reference', 'demo', '--prompt', 'Ada has a green owl. '.repeat(6)];
    const { status, text } = faultline(long, fileSizeLimit(400));
    expect(status, text).toBe(0);
    expect(text).toMatch(/MATCH.*saved without its traces/);
    expect(openHistory().listRuns({ limit: 2 })).toMatchObject([{ status: 'finished', verdict: 'match' }]);
    expect(history.traces.list()).toEqual([]);
  });
});
