// Each fault that fuzzing has found, in its smallest form.
import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { examineTrace } from '../../src/core/diagnosis/examine.ts';
import { memorySource } from '../../src/core/formats/byte-source.ts';
import { openArtifact } from '../../src/core/formats/open-artifact.ts';
import { parseJson } from '../../src/core/formats/read-json.ts';
import { writeSafetensors } from '../../src/core/formats/safetensors/write.ts';
import { importTrace } from '../../src/core/importers/import-trace.ts';
import { symptomPattern } from '../../src/core/investigation/symptom.ts';
import { jsonCodec } from '../../src/core/model/tokenizer/json-codec.ts';
import { readTraceFile } from '../../src/core/trace/trace-file.ts';
import { locate } from '../../src/main/files/disk.ts';
import { openModel } from '../../src/main/models/resolve.ts';
import { fixture, modelPath } from '../support/fixtures.ts';
import { locationOf } from './inputs.ts';
import { oneFile } from './seeds.ts';

test.each(['toString', 'to\\u0053tring'])('a JSON object with the key %s can still be printed', (key) => {
  const [value] = parseJson(`[{"${key}": 0}]`, 'a.json') as unknown[];
  expect([String(value), Number(value), JSON.stringify(value)]).toEqual(['{…}', NaN, '{"toString":0}']);
});

test("such an object as an RDRR manifest's version is refused by name", async () => {
  const manifest = JSON.parse(readFileSync(fixture('rdrr', 'gemma3-q4k', 'manifest.json'), 'utf8'));
  const input = oneFile('manifest.json', JSON.stringify({ ...manifest, version: { toString: 0 } }));
  await expect(openArtifact(locationOf(input))).rejects.toMatchObject({
    name: 'FaultlineError',
    message: expect.stringContaining('version'),
  });
});

test('a token ID too large to store is refused, not wrapped round', async () => {
  const file = writeSafetensors([{ name: 'tokens', dtype: 'I64', shape: [2], data: BigInt64Array.of(1n, 2n ** 31n) }]);
  await expect(readTraceFile(memorySource('a.trace', file))).rejects.toMatchObject({ code: 'limit-exceeded' });
});

test('a symptom made from a word of many numbers has one wildcard for them all', () => {
  const pattern = symptomPattern(`Error: at cart${':12'.repeat(40)} is bad`);
  expect(pattern).toBe('Error: at cart:\\S+ is bad');
});

test('a search goes on after it has tried leaving a suspected norm out', async () => {
  const reference = await openModel(modelPath('llama'));
  const trace = await importTrace(await locate(fixture('logs', 'garbled-norm.npz')), { model: reference });
  const evidence = { reference, tokenizer: null, prompt: null, files: null, findings: [], fixable: null };
  const { result } = await examineTrace({ ...evidence, trace: trace! });
  expect(result.firstDivergence).toMatchObject({ boundary: 'input_norm', layer: 0 });
  // The fuzzer set the array's fortran_order.
  expect(result.causes.filter(({ confirmed }) => confirmed)).toMatchObject([{ id: 'value-layout' }]);
});

test('a normalizer that swells the text is refused before the merges run', () => {
  const definition = JSON.parse(readFileSync(fixture('models', 'gemma3', 'tokenizer.json'), 'utf8'));
  definition.normalizer.content = '▁'.repeat(100_000);
  expect(() => jsonCodec('tokenizer.json', () => definition).encode('Ada has an owl', false)).toThrow('normalizer');
});

test('JSON whose brackets do not pair is refused at its first mistake', () => {
  const text = '[ }, '.repeat(20_000);
  expect(() => parseJson(text, 'a.json')).toThrow('at line 1, column 3');
});

test("a token ID too large to store is refused in llama.cpp's log too", async () => {
  const log = readFileSync(fixture('logs', 'llama-f16.log'), 'utf8').replace('I   396\n', 'I   396666666\n');
  await expect(importTrace(locationOf(oneFile('run.log', log)))).rejects.toMatchObject({ code: 'limit-exceeded' });
});

test("a long text, which Gemma's normalizer leaves without a space to split on, is tokenized", async () => {
  const tokenizer = await (await openModel(modelPath('gemma3'))).tokenizer();
  const text = 'Ada has a green owl. '.repeat(20_000);
  expect(tokenizer.decode(tokenizer.encode(text, { addSpecialTokens: false })) === text).toBe(true);
});
