// Not tagged slow, though it takes as long: it is what covers every cause in test:quick.
// Faults that fixtures/faults/plant_faults.py planted in Transformers, by code that shares nothing with our patches.
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { CAUSE_IDS } from '../../src/core/diagnosis/cause-ids.ts';
import { TENSOR_CAUSES } from '../../src/core/diagnosis/causes/catalogue.ts';
import { MODULE_CAUSES } from '../../src/core/diagnosis/causes/modules/index.ts';
import type { DiagnosisRequest } from '../../src/core/diagnosis/result.ts';
import { mergePatch } from '../../src/core/formats/json.ts';
import { diagnose } from '../../src/main/diagnosis/run-diagnosis.ts';
import { editedModel, type Tensors } from '../support/artifacts.ts';
import { diagnosisOf } from '../support/diagnosis.ts';
import { fixture } from '../support/fixtures.ts';
import { copyOf, editJson } from '../support/variants.ts';

interface Planted {
  name: string;
  /** Null where the trace shows no one cause. */
  cause: string | null;
  model: string;
  /** The first that differs from Transformers' correct run. */
  stage: string;
  says: string;
  /** What the source's config has in place of the fixture's. */
  config?: object;
  files?: string;
}

const PLANTED: Planted[] = JSON.parse(readFileSync(fixture('faults', 'planted.json'), 'utf8'));

function requestFor({ name, model, config, files }: Planted): DiagnosisRequest {
  const reference = config ? copyOf(fixture(model)) : fixture(model);
  if (config) editJson(join(reference, 'config.json'), (json) => Object.assign(json, config));
  const candidate = fixture('faults', `${name}.trace.safetensors`);
  return { candidate, reference, model: files && fixture('faults', files) };
}

test('every cause has a fault planted by Transformers', () => {
  // Those that only a reference run by Transformers can replay need torch, which these tests do without.
  const needTorch = MODULE_CAUSES.map(({ id }) => id).filter((id) => !TENSOR_CAUSES.some((cause) => cause.id === id));
  // PEFT plants these, for model/adapters.test.ts.
  const elsewhere = [...needTorch, 'adapter-scale', 'adapter-missing'];
  const unplanted = CAUSE_IDS.filter((id) => !elsewhere.includes(id) && !PLANTED.some(({ cause }) => cause === id));
  expect(unplanted).toEqual([]);
});

test.each(PLANTED)('$name is found at $stage, and its cause is $cause', async (planted) => {
  const { firstDivergence, stages, causes, unexplained } = await diagnosisOf(requestFor(planted));
  const isOutsideStages = planted.stage === 'tokens' || planted.stage === 'sampling';
  const found = isOutsideStages ? firstDivergence?.boundary : stages.find(({ status }) => status === 'diverged')?.name;
  expect(found).toBe(planted.stage);
  const [first, ...others] = causes.filter(({ confirmed }) => confirmed);
  expect(first?.id ?? null).toBe(planted.cause);
  expect(others.map(({ id }) => id)).toEqual(first?.indistinguishableFrom ?? []);
  expect(others.map(({ id }) => id)).not.toContain('dtype-misread');
  expect(unexplained).toHaveLength(planted.cause ? 0 : 1);
  expect(first?.explanation ?? unexplained[0].pattern.join(' ')).toContain(planted.says);
});

const characterOf = (token: number) => String.fromCharCode(48 + token);

/** Gives a model one character for each of its 64 tokens, so that our engine can run a prompt. */
function withTokenizer(folder: string) {
  const vocab = Object.fromEntries(Array.from({ length: 64 }, (_, token) => [characterOf(token), token]));
  const tokenizer = { added_tokens: [], model: { type: 'BPE', vocab, merges: [] } };
  writeFileSync(join(folder, 'tokenizer.json'), JSON.stringify(tokenizer));
  return folder;
}

const FIXED_BY_PATCH =
  /^(halves-i|residual|logits|layer-|rope-added|sinks|unnorm|routed|sigm|ungr|sel|two|uncl|.*state|key-)/;

test.each(PLANTED.filter(({ name }) => FIXED_BY_PATCH.test(name)))(
  'the patch for $name plants it in our own run, and its fix takes it out',
  async (planted) => {
    const { result, traces } = await diagnose(requestFor(planted));
    const model = withTokenizer(copyOf(fixture(planted.model)));
    const prompt = traces.candidate.tokens!.map(characterOf).join('');
    const request = { candidate: model, reference: model, prompt, decodeSteps: 2 };
    const [{ patch }] = result.causes;
    const [again] = (await diagnosisOf({ ...request, runtimeConfig: patch })).causes;
    expect(again).toMatchObject({ id: planted.cause, confirmed: true });
    expect((await diagnosisOf({ ...request, runtimeConfig: mergePatch(patch, again.fixPatch) })).verdict).toBe('match');
  },
);

/** Value i of each run of `length` becomes what was at `source(i)`. */
const moving = (pattern: RegExp, length: number, source: (index: number) => number) => (tensors: Tensors) => {
  for (const [, { data }] of [...tensors].filter(([name]) => pattern.test(name))) {
    data.set(data.map((_, index) => data[index - (index % length) + source(index % length)]));
  }
};

function exchangeExperts(tensors: Tensors) {
  for (const [name, tensor] of [...tensors].filter(([name]) => name.includes('1.mlp.experts.2.'))) {
    const twin = name.replace('experts.2.', 'experts.5.');
    tensors.set(name, tensors.get(twin)!).set(twin, tensor);
  }
}

test.each([
  ['fused-halves', 'gpt-oss', moving(/gate_up_proj/, 64, (at) => (at >> 1) + 32 * (at & 1)), 'resplit'],
  ['convolution-order', 'qwen3-5', moving(/conv1d/, 4, (tap) => 3 - tap), 'reverse'],
  ['experts-exchanged', 'qwen3-moe', exchangeExperts, 'use'],
  ['weight-corrupt', 'qwen3-moe', moving(/1.mlp.experts.5.up_proj/, 32, (at) => at ^ 1), 'experts.5.up_proj'],
])('%s in the files of %s is named, and fixed', async (id, family, edit, fixedBy) => {
  const reference = withTokenizer(copyOf(fixture('families', family)));
  const request = { candidate: await editedModel(reference, edit), reference, prompt: 'Ada:had:a:jackal:0123:KOALA' };
  const { causes, classification } = await diagnosisOf(request);
  expect([causes[0].id, classification]).toEqual([id, 'artifact']);
  expect(JSON.stringify(causes[0].fixPatch)).toContain(fixedBy);
  expect((await diagnosisOf({ ...request, runtimeConfig: causes[0].fixPatch })).verdict).toBe('match');
});
