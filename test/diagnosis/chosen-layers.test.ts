import { readdirSync, readFileSync } from 'node:fs';
import { afterEach, describe, expect, test, vi } from 'vitest';
import type { DiagnosisRequest, DiagnosisResult } from '../../src/core/diagnosis/result.ts';
import { memorySource } from '../../src/core/formats/byte-source.ts';
import type { Task } from '../../src/core/task.ts';
import { diagnose, runDiagnosis } from '../../src/main/diagnosis/run-diagnosis.ts';
import { freeBytes } from '../../src/main/files/free-space.ts';
import { inspectStage } from '../../src/main/jobs/inspect-stage.ts';
import { PieceStore } from '../../src/main/models/hub/piece-store.ts';
import { resolveModelPath } from '../../src/main/models/resolve.ts';
import { diagnoseTrace, faultyTrace, findingOf, keepOnly, loadTrace, saved, valuesOf } from '../support/diagnosis.ts';
import { COMMIT, fakeHub, QWEN } from '../support/fake-hub.ts';
import { fixture, modelPath, temporaryFolder, tracePath } from '../support/fixtures.ts';
import { freshHistory } from '../support/investigation.ts';

vi.mock('../../src/main/files/free-space.ts', { spy: true });
afterEach(() => void vi.mocked(freeBytes).mockReset());

const REQUEST = { candidate: tracePath('qwen2'), reference: 'hf:me/tiny', layers: '1' };
const MODEL_BYTES = Object.values(QWEN).reduce((sum, { length }) => sum + length, 0);

const byRange = async (more: Partial<DiagnosisRequest> = {}, task: Task = {}) =>
  (await diagnose({ ...REQUEST, ...more }, {}, task)).result;

const statusesIn = ({ stages }: DiagnosisResult, layer: number) => [
  ...new Set(stages.filter((stage) => stage.layer === layer).map(({ status }) => status)),
];

describe('--layers', () => {
  test('a fault in a layer that was left out is never a match, and one behind such a layer may have begun there', async () => {
    const trace = await faultyTrace('qwen2', { layers: { 1: { rope: { theta: 500 } } } });
    const around = await diagnoseTrace(trace, 'qwen2', { layers: '0,2' });
    expect([around.verdict, ...[0, 1, 2].map((layer) => statusesIn(around, layer))]).toEqual([
      'inconclusive',
      ['match'],
      ['unverified'],
      ['match'],
    ]);
    expect(around.gaps[0].what).toMatch(/^Layer 1 is unverified/);

    const alone = await diagnoseTrace(trace, 'qwen2', { layers: '1' });
    expect([findingOf(alone), alone.firstDivergence?.atOrBefore]).toEqual([['q_post_rope', 1, 'rope-theta'], true]);
    const fromStart = await diagnoseTrace(trace, 'qwen2', { layers: '0-1' });
    expect([fromStart.firstDivergence?.atOrBefore, fromStart.gaps]).toEqual([undefined, []]);
  });

  test('what cannot be judged so is refused by name', async () => {
    const trace = await loadTrace('qwen2');
    const judge = (more: Partial<DiagnosisRequest>, given = trace) =>
      diagnoseTrace(given, 'qwen2', { layers: '1', ...more });
    for (const layers of ['3', '2-1', 'x', '']) await expect(judge({ layers })).rejects.toThrow('numbers from 0 to 2');
    await expect(judge({ reference: tracePath('qwen2') })).rejects.toThrow('--layers has no use');
    await expect(judge({}, keepOnly(trace, /^layers\.1/))).rejects.toThrow(
      'layers.0.layer_output, which the trace does not',
    );
    valuesOf(trace, 'layers.0.layer_output')[5] = NaN;
    await expect(judge({})).rejects.toThrow('already holds NaN');
  });
});

describe('a reference by range', () => {
  test('one layer is announced and fetched, with no token for the storage server and nothing left behind', async () => {
    const hub = await fakeHub();
    const scratch = temporaryFolder();
    vi.stubEnv('TMPDIR', scratch);
    const told: [string, number][] = [];
    const result = await byRange({}, { onWarning: (message) => void told.push([message, hub.sentBytes]) });
    expect([result.verdict, statusesIn(result, 1), result.reference.fetched?.commit]).toEqual([
      'inconclusive',
      ['match'],
      COMMIT,
    ]);

    const [[message, sentBefore]] = told;
    const announced = 1e6 * Number(/^About ([\d.]+) MB of the 3.81 MB of hf:me\/tiny .* layer 1,/.exec(message)?.[1]);
    expect(sentBefore).toBeLessThan(10_000);
    expect(hub.sentBytes).toBeGreaterThan(announced);
    expect(hub.sentBytes).toBeLessThan(announced + 300_000);
    expect([...hub.tokens].sort()).toEqual(['hub Bearer test-token', 'storage undefined']);
    expect([...readdirSync(hub.home), ...readdirSync(scratch)]).toEqual([]);
  });

  test('every layer is a match, through cut and busy answers, and no byte is fetched twice', async () => {
    const hub = await fakeHub();
    hub.cutAfter = 150_000;
    hub.onDownload = () => void (hub.downloads.length === 20 && hub.busyAnswers.push([503, { 'retry-after': '0' }]));
    const result = await byRange({ layers: 'all' });
    expect([result.verdict, hub.busyAnswers]).toEqual(['match', []]);
    expect(hub.sentBytes).toBeLessThan(MODEL_BYTES);
  });

  test('a GGUF is read too', async () => {
    const path = fixture('gguf', 'gemma3-q8_0.gguf');
    await fakeHub({ 'tiny.gguf': readFileSync(path) });
    const result = await byRange({ candidate: saved(await faultyTrace(path, {})), layers: '4' });
    expect(statusesIn(result, 4)).toEqual(['match']);
  });

  test("a search for a cause fetches no other layer's weights", async () => {
    const hub = await fakeHub();
    const weights = { 'layers.1.up_proj.weight': { use: 'layers.0.up_proj.weight' } };
    const trace = keepOnly(
      await faultyTrace('qwen2', { weights }, { decodeSteps: 0 }),
      /^layers\.(0\.layer_output|1\.(?!layer))/,
    );
    expect(findingOf(await byRange({ candidate: saved(trace) }))).toEqual(['ffn_output', 1]);
    expect(hub.sentBytes).toBeLessThan(MODEL_BYTES / 2.5);
  });

  test('a cell is computed again from the same commit and one layer, after the branch has moved', async () => {
    const hub = await fakeHub();
    freshHistory();
    vi.stubEnv('FAULTLINE_CACHE_MB', '0');
    hub.onDownload = () => void (hub.head = 'd1'.repeat(20));
    const { runId = '' } = await runDiagnosis({ ...REQUEST, layers: '1-2' });
    const open = (name: string) => inspectStage({ runId, name, against: 'expected' }, async () => null, {});
    hub.sentBytes = 0;
    expect((await open('layers.1.v')).inspection.worst).toHaveLength(10);
    expect(hub.sentBytes).toBeLessThan(MODEL_BYTES / 2.5);
    await expect(open('layers.0.v')).rejects.toThrow('was not judged');
  });

  test('opening cells downloads no model, and one layer is not kept as the whole run', async () => {
    const hub = await fakeHub();
    const history = freshHistory();
    vi.stubEnv('FAULTLINE_CACHE_MB', '0');
    const { runId = '' } = await runDiagnosis({ ...REQUEST, layers: '0,2' });
    vi.stubEnv('FAULTLINE_CACHE_MB', '100');
    for (const name of ['layers.0.v', 'logits']) {
      await inspectStage({ runId, name, against: 'expected' }, async () => null, {});
    }
    expect.soft(readdirSync(hub.home)).toEqual([]);
    expect(history.tracePath(runId, 'candidate')).toBeNull();
  });

  test.each([
    ['ignores Range', { ignoresRange: true }, 'does not send the parts of'],
    ['gives another file', { etag: 'second' }, 'changed on the server'],
    ['loses the commit', { status: 404 }, 'no longer serves the commit'],
  ])('a server that %s gives no verdict', async (_, change, message) => {
    const hub = await fakeHub();
    await expect(byRange({}, { onWarning: () => void Object.assign(hub, change) })).rejects.toThrow(message);
  });

  test('it can be cancelled', async () => {
    const hub = await fakeHub();
    const controller = new AbortController();
    const onWarning = () => void (hub.onDownload = () => controller.abort());
    await expect(byRange({}, { signal: controller.signal, onWarning })).rejects.toMatchObject({ name: 'AbortError' });
    expect(hub.sentBytes).toBeLessThan(300_000);
  });

  test('what cannot fit, or needs every weight, is refused before any is fetched', async () => {
    const hub = await fakeHub();
    await expect(byRange({ model: modelPath('qwen2') })).rejects.toThrow('--model needs the whole reference');
    vi.mocked(freeBytes).mockResolvedValue(500_000);
    await expect(byRange()).rejects.toThrow(/One layer takes .* has 500 kB free/);
    await expect(resolveModelPath('hf:me/tiny')).rejects.toThrow(/needs 3.81 MB more.*--layers all/);
    expect(hub.sentBytes).toBeLessThan(10_000);
  });

  test('pieces keep to their limit on the disk, and are fetched again where they were dropped', async () => {
    const [folder, bytes] = [temporaryFolder(), Uint8Array.from({ length: 100 }, (_, index) => index)];
    const store = Object.assign(new PieceStore(folder), { limit: 30 });
    const source = store.cached(memorySource('weights', bytes), () => 10);
    const reads = await Promise.all([source.read(5, 90), source.read(0, 25)]);
    expect(reads).toEqual([bytes.slice(5, 95), bytes.slice(0, 25)]);
    expect(readdirSync(folder)).toHaveLength(3);
  });
});
