import { diagnosisOf, saved } from '../support/diagnosis.ts';
import { readdirSync, readFileSync } from 'node:fs';
import { gunzipSync } from 'node:zlib';
import { describe, expect, test } from 'vitest';
import { importLlamaCppLog } from '../../src/core/importers/llama-cpp/import-log.ts';
import { createCpuEngine } from '../../src/core/reference/cpu-engine.ts';
import { isBoundary } from '../../src/core/trace/boundaries.ts';
import { openModel } from '../../src/main/models/resolve.ts';
import { familyGguf } from '../support/families.ts';
import { fixture } from '../support/fixtures.ts';
import { recordRun, worstSampled } from '../support/recordings.ts';

const LOGGED = readdirSync(fixture('families', 'gguf')).flatMap((file) => /^(.*)\.log\.gz$/.exec(file)?.[1] ?? []);
/** No node of llama.cpp's is known to hold them. */
const UNPLACED: Record<string, string[]> = {
  'gemma4-moe': ['expert_weights'],
  gemma4: ['layer_embedding'],
};

describe.each(LOGGED)("llama.cpp's log of %s", async (name) => {
  const log = gunzipSync(readFileSync(fixture('families', 'gguf', `${name}.log.gz`))).toString();
  const model = await openModel(familyGguf(name));
  const { tokens, recordings } = importLlamaCppLog(log, 'log', model);
  const ours = await recordRun(createCpuEngine(model), tokens!, tokens!.length);
  // For a product with MXFP4 weights, llama.cpp rounds the input to 8 bits.
  const tolerance = name.endsWith('mxfp4') ? 0.05 : 0.01;

  test('has each boundary, with the values of our own run', () => {
    const absent = model.spec.stages.filter(({ name, step }) => step && isBoundary(step) && !recordings.has(name));
    expect([...new Set(absent.map(({ step }) => step))]).toEqual(UNPLACED[name] ?? []);
    const worst = worstSampled(ours, recordings);
    expect(worst.error, worst.name).toBeLessThan(tolerance);
  });

  test('misplaces nothing without the model', () => {
    const worst = worstSampled(ours, importLlamaCppLog(log, 'log').recordings);
    expect(worst.error, worst.name).toBeLessThan(tolerance);
  });
});

test('a log that turns to NaN is judged up to there, also once it is saved as a trace', async () => {
  const log = gunzipSync(readFileSync(fixture('families', 'gguf', 'granite.log.gz'))).toString();
  const start = log.indexOf('MUL_MAT(blk.0.ffn_down.weight');
  const spoiled = log.slice(0, start) + log.slice(start).replace(/(?<= )-?\d+\.\d{4,6}\b/g, 'nan');
  const candidate = saved(importLlamaCppLog(spoiled, 'log', await openModel(familyGguf('granite'))));
  const { stages, firstDivergence } = await diagnosisOf({ candidate, reference: familyGguf('granite') });
  expect(firstDivergence).toMatchObject({ boundary: 'ffn_output', layer: 0 });
  expect(new Set(stages.filter(({ layer }) => layer === 1).map(({ status }) => status))).toEqual(
    new Set(['inherited']),
  );
});
