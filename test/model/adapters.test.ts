// Truth is PEFT's: see fixtures/adapters/generate_adapters.py.
import { cpSync } from 'node:fs';
import { join } from 'node:path';
import { afterEach, describe, expect, test, vi } from 'vitest';
import { openArtifact } from '../../src/core/formats/open-artifact.ts';
import { loadModel } from '../../src/core/model/load-model.ts';
import { applyModelPatch } from '../../src/core/model/patch/apply-patch.ts';
import { readWhole } from '../../src/core/model/weight.ts';
import { storedWeight } from '../../src/core/model/weights/views.ts';
import { createCpuEngine } from '../../src/core/reference/cpu-engine.ts';
import { locate } from '../../src/main/files/disk.ts';
import { recordCheck } from '../../src/main/integrity/record-check.ts';
import { runCheck } from '../../src/main/integrity/run-check.ts';
import { Library } from '../../src/main/library/library.ts';
import { findAdapted, openAdapted } from '../../src/main/models/adapted.ts';
import { openModel } from '../../src/main/models/resolve.ts';
import { converted, editedModel, errorsOf, gaussian, saveTensors } from '../support/artifacts.ts';
import { diagnosisOf, findingOf } from '../support/diagnosis.ts';
import { familyPath } from '../support/families.ts';
import { fixture, modelPath, temporaryFolder } from '../support/fixtures.ts';
import { hubCacheWith } from '../support/hub-cache.ts';
import { copyOf, editJson, relativeError } from '../support/variants.ts';

const BASE = familyPath('phi3');
const ADAPTER = fixture('adapters', 'plain');
/** In BF16, and then saved as F16. */
const MERGED = fixture('adapters', 'merged');
const traceOf = (name: string) => fixture('adapters', `${name}.trace.safetensors`);

afterEach(() => vi.unstubAllEnvs());

function adapterWith(settings: object) {
  const folder = copyOf(ADAPTER);
  editJson(join(folder, 'adapter_config.json'), (json) =>
    Object.assign(json, { base_model_name_or_path: BASE }, settings),
  );
  return folder;
}

test.each(['plain', 'patterns', 'conv1d'])("the adapter %s gives PEFT's logits", async (name) => {
  const { tensors } = await openArtifact(await locate(fixture('adapters', 'last-logits.safetensors')));
  const truth = (key: string) => readWhole(storedWeight(key, tensors.get(key)!));
  const model = await loadModel(await openAdapted((await findAdapted(fixture('adapters', name), undefined, {}))!));
  const logits = await createCpuEngine(model).forward([...(await truth('tokens'))], 'prefill');
  expect(relativeError(logits, await truth(name))).toBeLessThan(1e-5);
});

describe('a diagnosis', () => {
  test('matches a right merge, wherever the base is', async () => {
    const both = copyOf(BASE);
    cpSync(adapterWith({ base_model_name_or_path: 'gone' }), both, { recursive: true });
    vi.stubEnv('HF_HUB_CACHE', hubCacheWith(['me/base'], BASE));
    const cached = adapterWith({ base_model_name_or_path: 'me/base' });
    for (const sides of [
      { reference: ADAPTER },
      { reference: BASE, adapter: ADAPTER },
      { reference: both },
      { reference: cached },
    ]) {
      expect((await diagnosisOf({ candidate: traceOf('right'), ...sides })).verdict).toBe('match');
    }
  });

  test.each([
    ['unscaled', 18, 'adapter-scale', 'a scale of 1 (no scaling), where its config gives 3 (lora_alpha / r)'],
    ['right', 9, 'adapter-scale', 'a scale of 3 (merged twice), where its config gives 1.5'],
    ['right', 25, 'adapter-scale', 'a scale of 3, where its config gives 4.167'],
    ['no-o-proj', 18, 'adapter-missing', 'is left out of self_attn.o_proj. It fits every layer'],
  ])('of the merge %s, with lora_alpha %d', async (trace, alpha, cause, words) => {
    const result = await diagnosisOf({ candidate: traceOf(trace), reference: adapterWith({ lora_alpha: alpha }) });
    expect(findingOf(result).slice(1)).toEqual([0, cause]);
    expect(result.causes[0].explanation).toContain(words);
    expect(result.unexplained).toEqual([]);
  });

  test('says that a run of the base has no adapter', async () => {
    const result = await diagnosisOf({ candidate: `${BASE}.trace.safetensors`, reference: ADAPTER });
    expect(findingOf(result).slice(1)).toEqual([0, 'adapter-missing']);
    expect(result.causes[0].explanation).toContain('not applied');
  });

  test('does not take the base itself for the reference', async () => {
    const request = { reference: modelPath('qwen2'), adapter: fixture('adapters', 'patterns'), decodeSteps: 0 };
    const result = await diagnosisOf({ candidate: modelPath('qwen2'), prompt: 'Ada has a green owl', ...request });
    expect(findingOf(result).slice(1)).toEqual([0, 'adapter-missing']);
  });
});

describe('a check', () => {
  test("passes PEFT's merge, and the library keeps the adapter", async () => {
    const library = new Library();
    const { id } = library.add({ path: MERGED });
    expect(await recordCheck({ path: MERGED, against: ADAPTER })).toMatchObject({ verdict: 'intact' });
    expect(library.get(id)).toMatchObject({ against: BASE, adapter: ADAPTER });
  });

  test.each([
    [
      MERGED,
      { use_rslora: true },
      'adapter-scale',
      '3 (lora_alpha / r), where its config gives 7.348 (lora_alpha / sqrt(r))',
    ],
    [BASE, {}, 'adapter-missing', 'the adapter is left out'],
  ])('names the mistake in each matrix (%#)', async (path, settings, expected, words) => {
    const errors = errorsOf(await runCheck({ path, against: BASE, adapter: adapterWith(settings) }));
    expect(errors).toHaveLength(14);
    for (const error of errors)
      expect(error).toMatchObject({ pattern: expected, message: expect.stringContaining(words) });
  });

  test('says in one line which modules lack the adapter', async () => {
    const { tensors: base } = await openArtifact(await locate(BASE));
    const name = 'model.layers.1.self_attn.o_proj.weight';
    const data = await readWhole(storedWeight(name, base.get(name)!));
    const path = await editedModel(MERGED, (tensors) => tensors.get(name)!.data.set(data));
    const result = await runCheck({ path, against: ADAPTER });
    expect(errorsOf(result)).toMatchObject([{ tensor: name, pattern: 'adapter-missing' }]);
    expect(result.findings.map(({ message }) => message)).toContain(
      'The adapter is left out of 1 of the 14 weights that it changes, in self_attn.o_proj.',
    );
  });

  test('finds an adapter that is far smaller than the quantization', async () => {
    const module = 'model.layers.1.mlp.up_proj';
    const [a, b] = [gaussian(256, 1, 0.03), gaussian(512, 2, 0.01)];
    const adapter = adapterWith({ r: 1, lora_alpha: 2, target_modules: ['up_proj'] });
    const factors = new Map([
      [`base_model.model.${module}.lora_A.weight`, { shape: [1, 256], data: a }],
      [`base_model.model.${module}.lora_B.weight`, { shape: [512, 1], data: b }],
    ]);
    saveTensors(join(adapter, 'adapter_model.safetensors'), factors);
    async function patternsAt(scale: number) {
      const merged = await editedModel('llama', (tensors) => {
        const { data } = tensors.get(`${module}.weight`)!;
        data.forEach((value, at) => (data[at] = value + scale * b[at >> 8] * a[at % 256]));
      });
      const result = await runCheck({
        path: await converted(merged, 'rdrr', 'Q4_K'),
        against: modelPath('llama'),
        adapter,
      });
      const { error = 1, allowance = 0 } = result.tensors.find(({ name }) => name.includes('1.mlp.up_proj'))!;
      expect(error).toBeLessThan(allowance);
      return errorsOf(result).map(({ pattern }) => pattern);
    }
    expect([await patternsAt(2), await patternsAt(1), await patternsAt(0)]).toEqual([
      [],
      ['adapter-scale'],
      ['adapter-missing'],
    ]);
  });
});

test.each([
  [{ use_dora: true }, 'unapplied-adapter', 'use_dora'],
  [{ peft_type: 'IA3' }, 'unapplied-adapter', 'IA3'],
  [{ init_lora_weights: 'pissa' }, 'unapplied-adapter', 'pissa'],
  [{ a_later_option: 1 }, 'unapplied-adapter', 'a_later_option'],
  [{ r: 4 }, 'bad-adapter', 'has rank 6'],
  [{ r: 'six' }, 'bad-adapter', 'r is wrong'],
  [{ rank_pattern: { '(': 2 } }, 'bad-adapter', 'rank_pattern'],
  [{ target_modules: ['o_proj'] }, 'bad-adapter', 'not among its target_modules'],
  [{ base_model_name_or_path: modelPath('gpt2') }, 'bad-adapter', 'no tensor of the base'],
  [{ base_model_name_or_path: 'me/absent' }, 'missing-base', 'hf:me/absent'],
])('an adapter with %j is refused', async (settings, code, words) => {
  vi.stubEnv('HF_HUB_CACHE', temporaryFolder());
  const refusal = { code, message: expect.stringContaining(words) };
  await expect(runCheck({ path: MERGED, against: adapterWith(settings) })).rejects.toMatchObject(refusal);
});

test('adapterShare needs an adapter', async () => {
  const patch = { weights: { 'layers.*.o_proj.weight': { adapterShare: 0 } } };
  await expect(applyModelPatch(await openModel(BASE), patch)).rejects.toMatchObject({ code: 'bad-patch' });
});
