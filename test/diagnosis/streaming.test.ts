// Budgets decide where values are held and how often they are computed, and never what a diagnosis says.
import { readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { zipSync } from 'fflate';
import { describe, expect, test, vi } from 'vitest';
import { PAST_THE_FAULT } from '../../src/core/diagnosis/against-model/reference-run.ts';
import { LONG_RUN } from '../../src/core/diagnosis/judging/quiet-verdict.ts';
import type { DiagnosisRequest, DiagnosisResult } from '../../src/core/diagnosis/result.ts';
import { FOCUS } from '../../src/core/diagnosis/search/focus.ts';
import { importTrace } from '../../src/core/importers/import-trace.ts';
import { diagnoseArguments } from '../../src/core/investigation/from-model-run.ts';
import { BUDGET } from '../../src/core/memory-budget.ts';
import { createCpuEngine } from '../../src/core/reference/cpu-engine.ts';
import { isLazy } from '../../src/core/trace/lazy-recording.ts';
import { readTraceFile, writeTraceFile } from '../../src/core/trace/trace-file.ts';
import { LOOK_AHEAD } from '../../src/main/diagnosis/look-ahead.ts';
import { requireMemory } from '../../src/main/diagnosis/require-room.ts';
import { runCapture } from '../../src/main/diagnosis/run-capture.ts';
import { diagnose, runDiagnosis } from '../../src/main/diagnosis/run-diagnosis.ts';
import { fileSource, locate } from '../../src/main/files/disk.ts';
import * as freeSpace from '../../src/main/files/free-space.ts';
import { useScratchFiles } from '../../src/main/files/held-file.ts';
import { inspectStage } from '../../src/main/jobs/inspect-stage.ts';
import { openModel } from '../../src/main/models/resolve.ts';
import { fileOf, npyBytes, transformersRun } from '../support/arrays.ts';
import { setLimits, useSmallBudgets } from '../support/budgets.ts';
import {
  diagnoseTrace,
  diagnosisOf,
  faultyTrace,
  findingOf,
  keepOnly,
  loadTrace,
  saved,
  valuesOf,
} from '../support/diagnosis.ts';
import { familyPath } from '../support/families.ts';
import { fixture, modelPath, PROMPT, temporaryFolder, tracePath } from '../support/fixtures.ts';
import { recordRun } from '../support/recordings.ts';

const demo = modelPath('llama');
const itself: DiagnosisRequest = { candidate: demo, reference: demo, engine: 'cpu', decodeSteps: 1 };
const bitsOf = (recordings: Awaited<ReturnType<typeof recordRun>>) =>
  [...recordings].map(([name, { values }]) => `${name} ${Buffer.from(values.slice().buffer).toString('base64')}`);
const errorsOf = ({ stages }: DiagnosisResult) =>
  stages.map(({ name, status, totalError }) => [name, status, totalError]);

describe('in chunks and from a file', () => {
  test.each(['phi3', 'gemma4', 'qwen3-5-moe'])('the CPU engine gives the same bits: %s', async (family) => {
    const model = await openModel(familyPath(family));
    const tokens = Array.from({ length: 42 }, (_, index) => (index * 7) % model.spec.vocabSize);
    const whole = await recordRun(createCpuEngine(model), tokens, 40);
    useScratchFiles();
    useSmallBudgets();
    setLimits(BUDGET, { chunk: 2048, trace: 2048 });
    const chunked = await recordRun(createCpuEngine(model), tokens, 40);
    expect([...chunked.values()].some(isLazy)).toBe(true);
    expect(bitsOf(chunked)).toEqual(bitsOf(whole));
  });

  test.each([
    ['every boundary', () => tracePath('gemma3'), modelPath('gemma3')],
    ['logits alone', async () => saved(keepOnly(await loadTrace('llama'), /logits/)), demo],
    ['a flipped tie', () => fixture('faults', 'flipped-tie.trace.safetensors'), familyPath('qwen3-moe')],
  ])('a correct run has the same verdict and distances: %s', async (_, pathOf, reference) => {
    const request = { candidate: await pathOf(), reference };
    const whole = await diagnosisOf(request);
    useSmallBudgets();
    const chunked = await diagnosisOf(request);
    expect(chunked.verdict).toBe('match');
    expect(errorsOf(chunked)).toEqual(errorsOf(whole));
  });

  test('a capture is the same file', async () => {
    const capture = async () => {
      const out = join(temporaryFolder(), 'run.safetensors');
      await runCapture({ model: demo, with: 'cpu', prompt: PROMPT, decodeSteps: 1, out });
      return readFileSync(out);
    };
    const whole = await capture();
    useSmallBudgets();
    expect((await capture()).equals(whole)).toBe(true);
  });

  test('a dump under names of its own is placed, with the logits of its last token', async () => {
    const { trace, array, dense } = await transformersRun('llama');
    const { width, values } = dense('logits');
    const lastRow = { shape: [1, width], data: values.slice(-width) };
    const arrays = {
      input_ids: array('tokens'),
      a: array('layers.0.ffn_output'),
      b: array('layers.1.v'),
      logits: lastRow,
    };
    const entries = Object.entries(arrays).map(([name, each]) => [`${name}.npy`, npyBytes(each)]);
    const path = fileOf('dump.npz', zipSync(Object.fromEntries(entries), { level: 0 }));
    useSmallBudgets();
    setLimits(BUDGET, { trace: 0 });
    const { recordings } = (await importTrace(await locate(path), { model: await openModel(demo) }))!;
    expect([...recordings.keys()]).toEqual(['layers.0.ffn_output', 'layers.1.v', 'logits']);
    expect([...recordings.values()].every(isLazy)).toBe(true);
    expect(recordings.get('layers.1.v')).toEqual(dense('layers.1.v'));
    expect(recordings.get('logits')?.rows).toEqual([trace.tokens!.length - 1]);
  });

  test('a trace outlasts its name, and is refused once it is written over', async () => {
    const truth = await loadTrace('llama');
    const [removed, changed] = [saved(truth), saved(truth)];
    useSmallBudgets();
    const [first, second] = [
      await readTraceFile(await fileSource(removed)),
      await readTraceFile(await fileSource(changed)),
    ];
    rmSync(removed);
    writeFileSync(changed, writeTraceFile(keepOnly(truth, /logits/)));
    expect(valuesOf(first, 'logits')).toEqual(valuesOf(truth, 'logits'));
    expect(() => valuesOf(second, 'logits')).toThrow(/changed while it was being read/);
  });

  test('values that there was no room to keep are computed again for the inspector', async () => {
    vi.stubEnv('FAULTLINE_HOME', temporaryFolder());
    useSmallBudgets();
    const { runId } = await runDiagnosis({ ...itself, prompt: 'Ada has a green owl.' });
    const cell = { runId: runId!, name: 'layers.1.v', against: 'reference' } as const;
    expect((await inspectStage(cell, async () => null, {})).inspection.rowTokens.length).toBeGreaterThan(5);
    vi.unstubAllEnvs();
  });
});

describe('rows of logits that are not replayed', () => {
  const useFewRows = async () => setLimits(BUDGET, { logits: 8 * 4 * (await openModel(demo)).spec.vocabSize });

  test('are not computed in our own run, which says so', async () => {
    await useFewRows();
    const { result, traces } = await diagnose({ ...itself, promptTokens: 20 });
    expect(traces.candidate.recordings.get('logits')?.rows).toEqual([17, 18, 19, 20]);
    expect(result.verdict).toBe('match');
    expect(result.coverage.skipped.join()).toContain('logits of tokens before 17');
  });

  test.each([
    ['as they are', 512],
    ['with their padding masked', 500],
  ])('forbid a match where one of them is wrong, %s', async (_, firstMasked) => {
    await useFewRows();
    useSmallBudgets();
    const trace = await loadTrace('llama');
    const { width } = trace.recordings.get('logits')!;
    const logits = valuesOf(trace, 'logits').copyWithin(9 * width, 0, width);
    for (let row = 0; row < logits.length; row += width) logits.fill(-Infinity, row + firstMasked, row + width);
    const { verdict, summary } = await diagnoseTrace(trace, 'llama');
    expect([verdict, summary]).toEqual(['inconclusive', expect.stringContaining('logits of token 9 ')]);
  });
});

describe('a long run', () => {
  function asIfLong() {
    setLimits(LONG_RUN, { cost: 0 });
    setLimits(LOOK_AHEAD, { leastWeights: 0, mostShare: 1 });
    setLimits(FOCUS, { leastRows: 0, leastCost: 0, before: 2, after: 8, last: 4 });
  }

  async function eventsOf(request: DiagnosisRequest) {
    const events: string[] = [];
    const task = {
      onProgress: ({ label }: { label: string }) => events.push(label),
      onFinding: events.push.bind(events),
    };
    const { result } = await diagnose(request, {}, task);
    return { result, events, findings: events.filter((event) => event.startsWith('The candidate')) };
  }

  test.each([
    [{ layers: { 1: { attention: { window: 20 } } } }, ['attention_output', 1, 'sliding-window']],
    [{ layers: { 1: { rope: { theta: 3000 } } } }, ['q_post_rope', 1, 'rope-theta']],
    [{ decode: { layers: { 1: { attention: { firstKey: 3 } } } } }, ['attention_output', 1, 'kv-cache']],
  ])('is searched on a few rows: %j', async (patch, finding) => {
    const trace = await faultyTrace('llama', patch, { decodeSteps: 3 });
    asIfLong();
    useSmallBudgets();
    setLimits(BUDGET, { replay: 400_000 });
    expect(findingOf(await diagnoseTrace(trace, 'llama')).slice(0, 3)).toEqual(finding);
  });

  test("takes the reference's own run only some way past a fault, and says so", async () => {
    const trace = await faultyTrace('llama', { embeddingScale: 2 }, { decodeSteps: 0 });
    setLimits(PAST_THE_FAULT, { tokens: 5 });
    const { result, traces } = await diagnose({ candidate: saved(trace), reference: demo });
    expect(findingOf(result)).toEqual(['embeddings', null, 'embedding-scale']);
    expect(traces.reference.recordings.get('layers.1.v')?.rows).toEqual([0, 1, 2, 3, 4]);
    expect(result.coverage.skipped.join()).toContain('from token 5 on');
  });

  test('shows a fault in its first layer before any file is checked, and its cause before the end', async () => {
    asIfLong();
    const runtimeConfig = { model: { rope: { pairing: 'adjacent' } } };
    const { result, events, findings } = await eventsOf({ ...itself, prompt: PROMPT, runtimeConfig });
    const where = 'The candidate diverges from the reference at or before q_post_rope in layer 0';
    expect(findings).toEqual([`${where}.`, expect.stringMatching(`^${where}, and .* reproduces it`)]);
    expect(events.indexOf(findings[0])).toBeLessThan(events.findIndex((event) => event.startsWith('Reading')));
    expect(events.indexOf(findings[1])).toBeLessThan(events.indexOf('Judging layers.1.input_norm'));
    expect(result.firstDivergence).toMatchObject({ boundary: 'q_post_rope', layer: 0 });
  });

  test('shows nothing early of a correct run, whose stages pass under tolerances no wider than before', async () => {
    const request = { candidate: tracePath('llama'), reference: demo };
    const before = await diagnosisOf(request);
    asIfLong();
    const { result, findings } = await eventsOf(request);
    expect([result.verdict, findings]).toEqual(['match', []]);
    const usedOf = ({ stages }: DiagnosisResult) => stages.map(({ error, allowance }) => error! / allowance!);
    const [used, usedBefore] = [usedOf(result), usedOf(before)];
    expect(used.some((share, index) => share > 1.2 * usedBefore[index])).toBe(true);
    expect(used.filter((share, index) => share < 0.85 * usedBefore[index])).toEqual([]);
  });
});

describe('--prompt-tokens', () => {
  test('sets the length, a match says how far it reached, and a loop repeats it', async () => {
    const request = { ...itself, promptTokens: 100 };
    const result = await diagnosisOf(request);
    expect(result.coverage).toMatchObject({ promptRows: 100, positions: { first: 0, last: 100 } });
    expect(result.summary).toMatch(/positions 0 to 100\b/i);
    const words = diagnoseArguments(request, result);
    expect([words.join(' '), words.includes('--prompt')]).toEqual([
      expect.stringContaining('--prompt-tokens 100'),
      false,
    ]);
  });

  test.each([
    [{ prompt: 'Hello' }, /or your own prompt/],
    [{ candidate: tracePath('llama') }, /is a trace/],
    [{ reference: tracePath('llama') }, /is a trace/],
    [{ promptTokens: 100_000 }, /do not fit the model's \d+ positions/],
  ])('is refused with %j', async (more, message) => {
    await expect(diagnosisOf({ ...itself, promptTokens: 50, ...more })).rejects.toThrow(message);
  });
});

describe('work that cannot fit is refused before any file is read through', () => {
  async function refusalOf(request: DiagnosisRequest) {
    const onProgress = vi.fn();
    const error = await diagnose(request, {}, { onProgress }).catch((failure) => failure);
    expect(onProgress).not.toHaveBeenCalled();
    return error;
  }

  test('for a tensor that is too large', async () => {
    setLimits(BUDGET, { array: 4 * 60 * (await openModel(demo)).spec.hiddenSize });
    const { code, message } = await refusalOf({ ...itself, promptTokens: 100 });
    expect([code, message]).toEqual(['does-not-fit', expect.stringContaining('Use at most 60 tokens.')]);
  });

  test('for scratch space', async () => {
    useSmallBudgets();
    const free = vi.spyOn(freeSpace, 'freeBytes').mockResolvedValue(1000);
    const { code, message } = await refusalOf({ ...itself, promptTokens: 100 }).finally(() => free.mockRestore());
    expect([code, message]).toEqual(['disk-full', expect.stringMatching(/has 1 kB free.*fewer tokens/)]);
  });

  test('for memory', async () => {
    const model = await openModel(demo);
    expect(() => requireMemory(model, 100_000, () => false, 5e8)).toThrow(/there is 500 MB\. Use at most/);
    expect(() => requireMemory(model, 100, () => false, 5e8)).not.toThrow();
  });
});
