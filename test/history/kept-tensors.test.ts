import {
  appendFileSync,
  cpSync,
  existsSync,
  mkdirSync,
  readFileSync,
  rmSync,
  utimesSync,
  writeFileSync,
} from 'node:fs';
import { dirname, join, relative } from 'node:path';
import { afterEach, describe, expect, test, vi } from 'vitest';
import type { DiagnosisRequest } from '../../src/core/diagnosis/result.ts';
import { inspectTensor } from '../../src/core/inspection/inspect-tensor.ts';
import { writeTraceFile } from '../../src/core/trace/trace-file.ts';
import { diagnose, runDiagnosis } from '../../src/main/diagnosis/run-diagnosis.ts';
import { trimCaches } from '../../src/main/history/caches.ts';
import { deleteRun, diskUse, reclaim } from '../../src/main/history/disk-use.ts';
import { openHistory, type History } from '../../src/main/history/history.ts';
import { openInvestigation } from '../../src/main/investigation/open.ts';
import { importBundle } from '../../src/main/investigation/reports/bundle.ts';
import { exportReport } from '../../src/main/investigation/reports/export-report.ts';
import { inspectStage } from '../../src/main/jobs/inspect-stage.ts';
import { runReduce } from '../../src/main/reduce/run-reduce.ts';
import { useSmallBudgets } from '../support/budgets.ts';
import { faultyTrace, keepOnly, loadTrace, saved } from '../support/diagnosis.ts';
import { modelPath, PROMPT, temporaryFolder, tracePath } from '../support/fixtures.ts';
import { faultline, folderWith, freshHistory } from '../support/investigation.ts';
import { RELEASE, releaseHome } from '../support/release-data.ts';

afterEach(() => vi.unstubAllEnvs());

const FAULT = { rope: { theta: 500 } };
const LATE = 'layers.1.ffn_output';

/** With room for one of a tiny model's traces, and not for all three. */
function smallHistory() {
  vi.stubEnv('FAULTLINE_CACHE_MB', String((8 * 1.2 * oneTraceBytes) / 1e6));
  return freshHistory();
}

const oneTraceBytes = writeTraceFile(await faultyTrace('llama', {})).length;

function copyOfModel() {
  const model = join(temporaryFolder(), 'owl');
  cpSync(modelPath('llama'), model, { recursive: true });
  return model;
}

const rolesOf = (id: string) =>
  openHistory()
    .requireRun(id)
    .traces.flatMap(({ role, present }) => (present ? [role] : []));

async function open(runId: string, name: string, against: 'expected' | 'reference' = 'expected') {
  const labels: string[] = [];
  const onProgress = ({ label }: { label: string }) => void labels.push(label);
  const { inspection } = await inspectStage({ runId, name, against }, async () => null, { onProgress });
  return { worst: inspection.worst, values: inspection.values, wasComputed: labels.length > 0 };
}

/** What the inspector shows of a diagnosis that is still in memory. */
async function asJudged(request: DiagnosisRequest, name: string) {
  const { candidate, expected } = (await diagnose(request)).traces;
  const { worst, values } = inspectTensor(candidate.recordings.get(name)!, expected.recordings.get(name)!, null);
  return { worst, values };
}

describe('a diagnosis keeps what cannot be computed again', () => {
  test('a match keeps no tensor, and a cell is computed once, from any folder', async () => {
    const history = smallHistory();
    const request = { candidate: relative('.', modelPath('llama')), reference: modelPath('llama'), prompt: PROMPT };
    const judged = await asJudged({ ...request, engine: 'cpu' }, LATE);
    const { runId, verdict } = await runDiagnosis({ ...request, engine: 'cpu' });
    expect([verdict, history.traces.list()]).toEqual(['match', []]);
    expect(history.recipeOf(runId!)).toMatchObject({ request: { candidate: modelPath('llama') } });

    expect(await open(runId!, LATE)).toEqual({ ...judged, wasComputed: true });
    expect(await open(runId!, LATE)).toEqual({ ...judged, wasComputed: false });
    expect((await open(runId!, 'layers.1.layer_output', 'reference')).wasComputed).toBe(false);
  });

  test('no other numbers are shown as those of the run', async () => {
    const history = smallHistory();
    const [candidate, reference] = [saved(await faultyTrace('llama', {})), copyOfModel()];
    const runId = (await runDiagnosis({ candidate, reference })).runId!;
    writeFileSync(candidate, writeTraceFile(await faultyTrace('llama', FAULT)));
    await expect(open(runId, LATE)).rejects.toThrow(/cannot be computed again: trace.safetensors has changed since/);
    // As for a change that leaves no mark on a file: another driver, or another version of Faultline.
    history.database.run('DELETE FROM run_stamps');
    await expect(open(runId, LATE)).rejects.toThrow('now gives other values than those that were judged');
    rmSync(reference, { recursive: true });
    await expect(open(runId, LATE)).rejects.toThrow(/the run now fails. There is no file.*owl/);
    expect(history.traces.list()).toEqual([]);
  });

  test.each(['expected', 'reference'] as const)(
    'nor where there was no room to hold the %s values',
    async (against) => {
      const history = smallHistory();
      useSmallBudgets();
      const reference = copyOfModel();
      const runId = (await runDiagnosis({ candidate: tracePath('llama'), reference })).runId!;
      history.database.run('DELETE FROM run_stamps');
      const config = join(reference, 'config.json');
      const asItWas = readFileSync(config, 'utf8');
      writeFileSync(config, JSON.stringify({ ...JSON.parse(asItWas), rms_norm_eps: 1.001e-5 }));
      const cell = () => open(runId, 'layers.1.ffn_input', against);
      await expect(cell()).rejects.toThrow('now gives other values than those that were judged');
      writeFileSync(config, asItWas);
      expect((await cell()).wasComputed).toBe(true);
    },
  );

  test('a small trace whose replay there was no room for is not taken for whole', async () => {
    freshHistory();
    useSmallBudgets();
    const request = { candidate: saved(keepOnly(await loadTrace('llama'), /layer_output/)), reference: copyOfModel() };
    const runId = (await runDiagnosis(request)).runId!;
    await openInvestigation({ runId, folder: folderWith() }, {});
    rmSync(request.reference, { recursive: true });
    expect((await open(runId, 'layers.1.layer_output')).wasComputed).toBe(false);
  });

  test("a divergence outlives its trace file, and its first wrong stage the model's", async () => {
    smallHistory();
    const request = { candidate: saved(await faultyTrace('llama', FAULT)), reference: copyOfModel() };
    const first = 'layers.0.q_post_rope';
    const [atFirst, late] = [await asJudged(request, first), await asJudged(request, LATE)];
    const runId = (await runDiagnosis(request)).runId!;
    expect(rolesOf(runId)).toEqual(['candidate', `expected near ${first}`, `reference near ${first}`]);

    rmSync(request.candidate);
    expect(await open(runId, LATE)).toEqual({ ...late, wasComputed: true });
    appendFileSync(join(request.reference, 'config.json'), ' ');
    expect(await open(runId, first)).toEqual({ ...atFirst, wasComputed: false });
  });

  test("a window's run is made again in the window", async () => {
    smallHistory();
    const trace = await faultyTrace('llama', {});
    const request = { candidate: modelPath('llama'), reference: modelPath('llama'), prompt: PROMPT };
    const { runId } = await runDiagnosis(request, { runCandidate: async () => structuredClone(trace) });
    const inWindow = vi.fn(async () => saved(trace));
    await inspectStage({ runId: runId!, name: LATE, against: 'expected' }, inWindow, {});
    expect(inWindow).toHaveBeenCalledOnce();
  });

  test('reduce, an investigation and a bundle get the tensors that were not kept', async () => {
    smallHistory();
    const model = copyOfModel();
    const runtimeConfig = { model: FAULT };
    const request = { candidate: model, reference: model, prompt: PROMPT, engine: 'cpu', runtimeConfig } as const;
    const judged = await asJudged(request, LATE);
    const runId = (await runDiagnosis(request)).runId!;
    expect(rolesOf(runId)).not.toContain('candidate');
    expect(await runReduce({ run: runId, out: temporaryFolder() })).toMatchObject({ stage: 'layers.0.q_post_rope' });

    const id = await openInvestigation({ runId, folder: folderWith() }, {});
    rmSync(model, { recursive: true });
    await reclaim();
    expect(await open(runId, LATE)).toEqual({ ...judged, wasComputed: false });

    const match = (await runDiagnosis({ candidate: tracePath('llama'), reference: modelPath('llama') })).runId!;
    const other = await openInvestigation({ runId: match, folder: folderWith() }, {});
    for (const file of openHistory().requireRun(match).traces) rmSync(openHistory().traces.path(file.hash));
    const bundles = [id, other].map((each) => join(temporaryFolder(), `${each}.faultline`));
    await exportReport(id, 'bundle', { path: bundles[0] }, {});
    await exportReport(other, 'bundle', { path: bundles[1] }, {});

    const elsewhere = freshHistory();
    for (const bundle of bundles) await importBundle(bundle, {});
    expect(await open(runId, LATE)).toEqual({ ...judged, wasComputed: false });
    expect(rolesOf(match)).toEqual(['candidate', 'expected', 'reference']);
    expect(elsewhere.recipeOf(runId)).toBeNull();
  });
});

describe('copies and caches', () => {
  const RUN = { kind: 'other', title: 'a run', request: {}, verdict: 'red', result: {} };

  function saveTrace(history: History, fill: number, request = {}) {
    const id = history.saveRun({ ...RUN, request, traces: { trace: new Uint8Array(1000).fill(fill) } });
    history.database.run('UPDATE run_traces SET cached_at = ? WHERE run_id = ?', `20${fill - 200}-01-01`, id);
    return id;
  }

  function folderOf(history: History, name: string, daysOld: number) {
    const file = join(history.folder, name, 'weights');
    mkdirSync(dirname(file), { recursive: true });
    writeFileSync(file, new Uint8Array(1000));
    const time = Date.now() / 1000 - daysOld * 86_400;
    for (const path of [file, dirname(file)]) utimesSync(path, time, time);
    return file;
  }

  test('keep to their budget, and what is held or was given stays', async () => {
    const history = freshHistory();
    const [stale, fresh] = [folderOf(history, 'downloads/aaaa1111', 2), folderOf(history, 'browser/chrome-0', 0)];
    const [unread, read] = [folderOf(history, 'uploads/drop-Ab12Cd', 2), folderOf(history, 'uploads/drop-Ef34Gh', 9)];
    const [held, older, newer] = [saveTrace(history, 210), saveTrace(history, 211), saveTrace(history, 212, { read })];
    await openInvestigation({ runId: held, folder: folderWith() }, {});
    const left = () => [
      ...[stale, fresh, unread, read].map(existsSync),
      ...[held, older, newer].map((id) => rolesOf(id).length),
    ];
    const trimTo = (bytes: number) => (vi.stubEnv('FAULTLINE_CACHE_MB', String(bytes / 1e6)), trimCaches(history));

    await trimTo(5000);
    expect(await diskUse(history)).toMatchObject({
      traces: 3000,
      folders: { drops: 2000, downloads: 1000, browser: 1000 },
      cached: 5000,
      budget: 5000,
    });
    await trimTo(3000);
    expect(left()).toEqual([false, true, true, true, 1, 0, 1]);
    await trimTo(0);
    expect(left()).toEqual([false, true, false, true, 1, 0, 1]);
  });

  test("the first release's traces are outside the budget, and open whole", async () => {
    vi.stubEnv('FAULTLINE_HOME', releaseHome());
    vi.stubEnv('FAULTLINE_CACHE_MB', '0');
    const history = openHistory();
    const before = history.traces.list().map(({ hash }) => hash);
    history.database.run('DELETE FROM investigations');
    await runDiagnosis({ candidate: RELEASE.trace, reference: 'demo' });
    expect(history.traces.list().map(({ hash }) => hash)).toEqual(before);
    for (const against of ['expected', 'reference'] as const) {
      expect(await open(RELEASE.diagnosis, 'layers.0.q_post_rope', against)).toMatchObject({ wasComputed: false });
    }
  });

  test('a budget that is no number is refused before the work', async () => {
    const history = freshHistory();
    vi.stubEnv('FAULTLINE_CACHE_MB', '2 GB');
    await expect(runDiagnosis({ candidate: 'demo', reference: 'demo' })).rejects.toThrow('a number of megabytes');
    expect(history.listRuns({ limit: 1 })).toEqual([]);
  });

  test('one run is deleted with its own traces, unless it is evidence or still going', async () => {
    const history = freshHistory();
    const [held, twin, shared, alone] = [210, 211, 211, 212].map((fill) => saveTrace(history, fill));
    await openInvestigation({ runId: held, folder: folderWith() }, {});
    expect(() => deleteRun(history, held)).toThrow('is evidence in the investigation "a run"');
    expect(() => deleteRun(history, history.beginRun(RUN))).toThrow('is still going');
    deleteRun(history, twin);
    expect(faultline(folderWith(), 'history', 'delete', alone.slice(0, 8)).result).toEqual({ deleted: alone });
    expect([history.getRun(alone), rolesOf(shared), history.traces.list().length]).toEqual([null, ['trace'], 2]);
  });
});
