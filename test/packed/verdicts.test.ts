/** @module-tag slow */
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { weigh } from '../../src/core/diagnosis/server/noise-levels.ts';
import { unpack } from '../../src/core/formats/packed/unpack.ts';
import { openArtifact } from '../../src/core/formats/open-artifact.ts';
import { localName } from '../../src/core/model/graph/local-names.ts';
import { readWhole } from '../../src/core/model/weight.ts';
import { storedWeight } from '../../src/core/model/weights/views.ts';
import { locate } from '../../src/main/files/disk.ts';
import { runCheck } from '../../src/main/integrity/run-check.ts';
import { openModel } from '../../src/main/models/resolve.ts';
import { editedModel, errorsOf, gaussian, type Tensors } from '../support/artifacts.ts';
import { diagnoseTrace, diagnosisOf, faultyTrace, saved } from '../support/diagnosis.ts';
import { fixture } from '../support/fixtures.ts';
import {
  changingValues,
  changingWords,
  MAKERS,
  MISTAKES,
  PACKED_SOURCE as against,
  planted,
  type Planting,
} from '../support/packed-models.ts';
import { copyOf, editJson } from '../support/variants.ts';

const RUN = { prompt: 'Ada has a green owl', decodeSteps: 0 };
const packed = (maker: string) => fixture('packed', maker);

describe('a correct quantization', () => {
  test.each(MAKERS)('by %s is intact, with a usual loss', async (maker) => {
    const result = await runCheck({ path: packed(maker), against });
    expect(errorsOf(result)).toEqual([]);
    expect(result).toMatchObject({ verdict: 'intact', summary: expect.stringContaining('Their loss is usual') });
    expect(result.findings.some(({ pattern }) => pattern === 'rescaled')).toBe(/awq|w8a8/.test(maker));
  });

  test.each(['mlx-mixed', 'gptq-act-order', 'awq', 'ct-w8a8', 'fp8-block'])('by %s matches', async (maker) => {
    const result = await diagnosisOf({ candidate: packed(maker), reference: against, ...RUN });
    expect(result).toMatchObject({ verdict: 'match', quality: { usual: { isUsual: true } } });
    expect(result.summary).toContain('usual for its type');
  });

  test('is allowed the error of 4-bit activations only where its config asks for those', async () => {
    const eightBits = packed('ct-w8a8');
    const fourBits = copyOf(eightBits);
    editJson(join(fourBits, 'config.json'), (config) => {
      config.quantization_config.config_groups.group_0.input_activations.num_bits = 4;
    });
    const round = { type: 'int', bits: 4, group: 32 } as const;
    const { stages } = (await openModel(eightBits)).spec;
    const products = stages.filter(({ operation, layer }) => operation === 'linear' && layer === 0);
    const edits = products.map(({ name, inputs }) => [
      localName(name, 0),
      { reads: { [localName(inputs[0], 0)]: { round } } },
    ]);
    const trace = await faultyTrace(eightBits, { stages: Object.fromEntries(edits) }, RUN);
    const candidate = saved({ ...trace, metadata: { precision: 'f32' } });
    const allowed = await diagnosisOf({ candidate, model: fourBits, reference: against });
    expect([allowed.verdict, allowed.causes], allowed.summary).toEqual(['inconclusive', []]);
    expect((await diagnosisOf({ candidate, model: eightBits, reference: against })).verdict).toBe('diverged');

    const reference = await openModel(against);
    async function servedNoise(path: string) {
      const files = { model: await openModel(path), correct: new Set() } as never;
      return weigh(reference, files, { kind: 'vllm' }, {}).levels([]).coarsest.matrixNoise;
    }
    expect(await servedNoise(fourBits)).toBeGreaterThan(0.1);
    expect(await servedNoise(eightBits)).toBe(0);
  });

  test.each(['gptq', 'awq'])('by %s is intact once dequantized', async (maker) => {
    const { tensors } = (await unpack(await openArtifact(await locate(packed(maker))))).artifact;
    const values: Tensors = new Map();
    for (const [name, tensor] of tensors) {
      values.set(name, { shape: tensor.shape, data: await readWhole(storedWeight(name, tensor)) });
    }
    const path = await editedModel(against, (all) => values.forEach((tensor, name) => all.set(name, tensor)));
    const result = await runCheck({ path, against });
    expect([result.verdict, ...errorsOf(result)]).toEqual(['intact']);
  });

  test('that uses only four of its 16 levels is told that its loss is unusual', async () => {
    const coarseNibble = (word: number, shift: number) => Math.round(((word >>> shift) & 15) / 5) << shift;
    const codes = changingWords((word) =>
      [0, 4, 8, 12, 16, 20, 24, 28].reduce((all, at) => all | coarseNibble(word, at), 0),
    );
    const scales = changingValues((values) => values.map((scale) => 5 * scale));
    const recoded = await planted(packed('mlx-4'), { tensors: [/proj\.weight$/, codes] });
    const candidate = await planted(recoded, { tensors: [/proj\.scales$/, scales] });
    const result = await diagnosisOf({ candidate, reference: against, ...RUN });
    expect(result).toMatchObject({ verdict: 'match', quality: { usual: { isUsual: false } } });
    expect(result.findings).toContainEqual(expect.objectContaining({ code: 'quantization-loss', severity: 'warning' }));
  });

  test('of an architecture that has no family is compared by name', async () => {
    const [path, source] = [packed('awq'), against].map((folder) => copyOf(folder));
    for (const folder of [path, source]) editJson(join(folder, 'config.json'), (config) => (config.model_type = 'new'));
    expect(errorsOf(await runCheck({ path, against: source }))).toEqual([]);
    const wrong = await planted(path, MISTAKES[2][2]);
    expect(errorsOf(await runCheck({ path: wrong, against: source }))).toMatchObject([{ pattern: 'packing' }]);
  });
});

describe.each(MISTAKES)('%s', (_, maker, planting, named) => {
  const cause = { id: 'quant-layout', confirmed: true, explanation: expect.stringContaining(named) };

  test('is named in the files, and confirmed by replay', async () => {
    const result = await diagnosisOf({ candidate: await planted(packed(maker), planting), reference: against, ...RUN });
    const mismatches = errorsOf(result).filter(({ code }) => code === 'weight-mismatch');
    expect(mismatches.length).toBeGreaterThan(0);
    expect(mismatches.filter(({ message }) => !message.includes(named))).toEqual([]);
    expect(result).toMatchObject({ verdict: 'diverged', classification: 'artifact' });
    expect(result.causes[0]).toMatchObject(cause);
  });

  test('is confirmed in a runtime that loaded sound files', async () => {
    const trace = await faultyTrace(await planted(packed(maker), planting), {}, RUN);
    const result = await diagnoseTrace(trace, against, { model: packed(maker) });
    expect(result.causes[0]).toMatchObject(cause);
  });
});

describe('a calibrated quantizer does not excuse', () => {
  const times = (factor: number) => changingValues((values) => values.map((value) => value * factor));
  test.each<[string, string, Planting, string]>([
    [
      'scales a tenth too large',
      'gptq',
      { tensors: [/1.mlp.down_proj.scales/, times(1.1)] },
      'layers.1.down_proj.weight',
    ],
    [
      'a matrix that is scaled alone',
      'awq',
      { tensors: [/1.mlp.up_proj.scales/, times(1.3)] },
      'layers.1.up_proj.weight',
    ],
    [
      'one lost scale',
      'gptq',
      { tensors: [/0.mlp.up_proj.scales/, changingValues((values) => values.fill(0, 5, 6))] },
      'layers.0.up_proj.weight',
    ],
    [
      'one wrong value of a folded norm',
      'awq',
      { tensors: [/0.input_layernorm/, changingValues((values) => values.with(7, 4 * values[7]))] },
      'layers.0.input_norm.weight',
    ],
  ])('%s', async (_, maker, planting, weight) => {
    const result = await runCheck({ path: await planted(packed(maker), planting), against });
    expect(errorsOf(result).map((finding) => finding.weight)).toContain(weight);
  });

  test('a norm whose scales were not folded in', async () => {
    const source = (await openArtifact(await locate(against))).tensors.get('model.layers.0.input_layernorm.weight')!;
    const original = (await readWhole(storedWeight('norm', source))).slice();
    const path = await planted(packed('awq'), { tensors: [/0.input_layernorm/, changingValues(() => original)] });
    expect((await runCheck({ path, against })).verdict).toBe('damaged');
  });

  test('a fine-tune of the source', async () => {
    const tuned = await editedModel(against, (tensors) => {
      for (const [name, { data }] of tensors) {
        const change = gaussian(data.length, name.length, 0.02);
        data.forEach((value, at) => (data[at] = value + change[at] * (data.length > 128 ? 1 : value)));
      }
    });
    await expect(runCheck({ path: packed('gptq'), against: tuned })).rejects.toMatchObject({ code: 'different-model' });
  });
});
