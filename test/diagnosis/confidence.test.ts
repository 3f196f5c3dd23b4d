// A verdict says no more than the traces show.
import { readFileSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { relativeError } from '../../src/core/diagnosis/labels.ts';
import { GREEDY } from '../../src/core/runtime/sampling.ts';
import type { Trace } from '../../src/core/trace/trace.ts';
import { fileOf, npyFolder, transformersRun } from '../support/arrays.ts';
import { converted, editedModel } from '../support/artifacts.ts';
import {
  diagnoseTrace,
  diagnosisOf,
  faultyTrace,
  findingOf,
  keepOnly,
  loadTrace,
  saved,
} from '../support/diagnosis.ts';
import { fixture, PROMPT, tracePath } from '../support/fixtures.ts';
import { change, claiming } from './edit-trace.ts';

const compare = (candidate: Trace, reference: Trace) =>
  diagnosisOf({ candidate: saved(candidate), reference: saved(reference) });

describe('a match', () => {
  test('says how large a fault it rules out', async () => {
    const { summary, stages } = await diagnoseTrace(
      await faultyTrace('llama', { precision: { activations: 'f16' } }),
      'llama',
    );
    const widest = Math.max(...stages.map(({ bound }) => bound!));
    expect(summary).toContain(`A fault of up to ${relativeError(widest)} over a whole tensor could have gone unseen`);
    for (const { error, bound } of stages) expect(bound).toBeGreaterThan(error! / 5);
  });

  test('that replays rounded weights owns to their rounding too', async () => {
    const summaryOf = async (candidate: string, reference: string) =>
      (await diagnosisOf({ candidate, reference, prompt: PROMPT })).summary;
    const quantized = fixture('gguf', 'llama-q4_k_m.gguf');
    expect(await summaryOf(quantized, 'demo')).toContain('their Q4_K rounding');
    expect(await summaryOf(quantized, quantized)).not.toContain('rounding');
  });

  test('of a trace that stops early says where', async () => {
    const trace = keepOnly(await loadTrace('llama'), /layers\.0\.layer_output/);
    expect((await diagnoseTrace(trace, 'llama')).summary).toMatch(
      /could have gone unseen, at layer_output in layer 0\. Nothing after layer_output in layer 0/,
    );
  });

  test('is not given where zeros would pass', async () => {
    const logits = async () => ({ ...keepOnly(await loadTrace('llama'), /logits/), metadata: {} });
    const zeros = change(claiming(await logits(), { weights: 'Q4_0' }), 'logits', () => 0);
    expect(await compare(zeros, await logits())).toMatchObject({
      verdict: 'inconclusive',
      summary: expect.stringContaining('could hide a fault of 10% at logits'),
    });
  });

  test('is not given to quantized files whose replay leaves the reference trace', async () => {
    const scaled = await editedModel('llama', (tensors) => {
      const { data } = tensors.get('model.layers.2.mlp.down_proj.weight')!;
      data.set(data.map((value) => 1.3 * value));
    });
    const result = await diagnosisOf({
      candidate: await converted(scaled, 'rdrr', 'Q4_K'),
      reference: tracePath('llama'),
    });
    expect(result).toMatchObject({
      verdict: 'inconclusive',
      summary: expect.stringContaining('ffn_output in layer 2'),
    });
  });
});

describe('two traces', () => {
  test.each([-Infinity, -1e9])('are compared on the logits that are not masked with %d', async (mask) => {
    const masked = async (factor: number) =>
      change(await loadTrace('llama'), 'logits', (logit, index) => (index % 512 >= 500 ? mask : factor * logit));
    expect(await compare(await masked(1), await masked(1))).toMatchObject({ verdict: 'match', headroom: [] });
    const result = await compare(await masked(1.5), await masked(1));
    expect(findingOf(result)).toEqual(['logits', null]);
    expect(result.firstDivergence!.error).toBeCloseTo(0.5);
  });

  test('diverge where only a sum shows NaN, and such a trace is no reference', async () => {
    const text = readFileSync(fixture('logs', 'llama-f16.log'), 'utf8');
    const log = fileOf('run.log', `${text.slice(0, text.indexOf('sum = ', text.indexOf('__fattn__-1')))}sum = -nan\n`);
    const result = await diagnosisOf({ candidate: log, reference: tracePath('llama') });
    expect(findingOf(result)).toEqual(['attention_output', 1]);
    expect(result.unexplained[0].pattern).toEqual([expect.stringContaining('NaN or infinity')]);
    for (const candidate of [tracePath('llama'), 'demo']) {
      await expect(diagnosisOf({ candidate, reference: log, prompt: PROMPT })).rejects.toThrow('cannot be trusted');
    }
  });

  test('have the same prompt where only one says how long it is', async () => {
    const [stated, bare] = [await loadTrace('llama'), { ...(await loadTrace('llama')), metadata: {} }];
    for (const result of [await compare(bare, stated), await compare(stated, bare)]) {
      expect(result).toMatchObject({ verdict: 'match', tokens: { status: 'match' }, coverage: { decodeRows: 6 } });
    }
  });

  test('are both read through the name map', async () => {
    const { array } = await transformersRun('llama');
    const dump = npyFolder({ tokens: array('tokens'), z: array('logits') });
    expect((await diagnosisOf({ candidate: dump, reference: dump, nameMap: { z: 'logits' } })).verdict).toBe('match');
  });
});

test('a trace that gives no temperature is not taken to be greedy', async () => {
  const trace = await faultyTrace('gpt2', {}, { sampling: { ...GREEDY, temperature: 4, topK: 40, seed: 3 } });
  const { verdict, coverage } = await diagnoseTrace(claiming(trace, { sampling: { topK: 40 } }), 'gpt2');
  expect(verdict).toBe('match');
  expect(coverage.skipped.join()).toContain('temperature');
});

test('a control counts only if it ran the same tokens, and reaches the fault', async () => {
  const fault = { decode: { attention: { lookahead: -1 } } };
  const candidate = claiming(await faultyTrace('llama', fault), { weights: 'Q8_0' });
  const controlOf = async (trace: Trace) =>
    (await diagnoseTrace(candidate, 'llama', { control: saved(trace) })).control;
  const useless = (reason: string) => ({ verdict: null, explanation: expect.stringContaining(reason) });
  expect(await controlOf(await faultyTrace('llama', {}, { prompt: 'Ada has' }))).toEqual(useless('its tokens'));
  expect(await controlOf(await faultyTrace('llama', fault, { decodeSteps: 0 }))).toEqual(useless('no decode steps'));
  expect(await controlOf(keepOnly(await faultyTrace('llama', {}), /embeddings/))).toEqual(useless('records nothing'));
  expect((await controlOf(await faultyTrace('llama', {}))).verdict).toBe('quantized-path');
});
