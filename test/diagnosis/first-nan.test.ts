import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { gunzipSync } from 'node:zlib';
import { expect, test } from 'vitest';
import { diagnosisOf } from '../support/diagnosis.ts';
import { noise, npzOf } from '../support/dumps.ts';
import { fixture, modelPath, temporaryFolder, tracePath } from '../support/fixtures.ts';

/** llama.cpp's log, as it ends where the first node whose header matches holds NaN. */
function logEndingAt(name: string, header: RegExp) {
  const log = gunzipSync(readFileSync(fixture('families', 'gguf', `${name}.log.gz`))).toString();
  const sum = log.indexOf('sum = ', log.search(header));
  const path = join(temporaryFolder(), 'run.log');
  writeFileSync(path, `${log.slice(0, sum)}sum = nan\nencountered NaN - aborting\n`);
  return path;
}

test.each([
  ['granite', /MUL_MAT\(blk\.1\.ffn_down/, 'ffn_output', 1, 'blk.1.ffn_down.weight'],
  ['lfm2', /SSM_CONV\(/, 'attention_output', 0, 'SSM_CONV'],
])('the first NaN of a log of %s needs no reference', async (name, header, boundary, layer, node) => {
  const result = await diagnosisOf({ candidate: logEndingAt(name, header), reference: '' });
  expect(result).toMatchObject({ verdict: 'diverged', firstDivergence: { boundary, layer, atOrBefore: true } });
  expect(result.evidence.join(' ')).toContain(node);
});

test.each([
  [['model.layers.1', 'model.layers.2.self_attn', 'model.layers.10.mlp'], 'attention_output', 2],
  [['hidden_states_0', 'hidden_states_1', 'hidden_states_2'], 'layer_output', 0],
])('the first NaN of %j is the first computed, not the first saved', async ([sound, ...spoiled], boundary, layer) => {
  const nan = { shape: [3, 8], data: new Float32Array(24).fill(NaN) };
  const arrays = Object.fromEntries([...spoiled, 'logits'].toReversed().map((name) => [name, nan]));
  const result = await diagnosisOf({ candidate: npzOf({ ...arrays, [sound]: noise(3, 8) }), reference: '' });
  expect(result.firstDivergence).toMatchObject({ boundary, layer });
});

test.each([tracePath('llama'), modelPath('llama')])('anything else asks for one: %s', async (candidate) => {
  await expect(diagnosisOf({ candidate, reference: '' })).rejects.toThrow('--reference');
});
