// Stand-ins check the routes and the judging. test/interop/servers.test.ts has the real servers.
import { expect, test } from 'vitest';
import { diagnosisText } from '../../src/cli/text/diagnosis.ts';
import { setsChoicesRight } from '../../src/core/diagnosis/server/search/choices.ts';
import { intervalAround, steepestMiddle } from '../../src/core/diagnosis/server/search/secant.ts';
import type { Passage } from '../../src/core/diagnosis/server/passage.ts';
import { diagnoseArguments } from '../../src/core/investigation/from-model-run.ts';
import type { ModelPatch } from '../../src/core/model/patch/schema.ts';
import { keptWeakly } from '../../src/core/model/weights/derived-weight.ts';
import { weigh } from '../../src/core/diagnosis/server/noise-levels.ts';
import { openModel } from '../../src/main/models/resolve.ts';
import { PACKED_SOURCE } from '../support/packed-models.ts';
import { diagnosisOf, findingOf } from '../support/diagnosis.ts';
import { fixture, modelPath } from '../support/fixtures.ts';
import { listening, standInFor } from '../support/local-server.ts';

test('a correct server matches, and the verdict says what is ruled out', async () => {
  const result = await diagnosisOf({ candidate: await listening(await standInFor('vllm')), reference: 'demo' });
  expect([result.server?.software, result.verdict, result.causes], result.summary).toEqual(['vLLM', 'match', []]);
  expect(result.summary).toMatch(/more than .* nats .* is ruled out/);
  expect(result.server?.checks.filter(({ status }) => status !== 'match')).toEqual([]);
});

test("LM Studio's log-probabilities match although they may hold its penalty", async () => {
  const result = await diagnosisOf({ candidate: await listening(await standInFor('lm-studio')), reference: 'demo' });
  expect([result.server?.evidence, result.verdict], result.summary).toEqual(['log-probabilities', 'match']);
});

test("a fitted value's range holds the true one, and widens with the noise", () => {
  const range = { low: 0, high: 10, logarithmic: false };
  function intervalAt(noise: number) {
    const points = [2.9, 4].map((value) => {
      const residuals = Float32Array.from({ length: 40 }, (_, at) => value - 3 + noise * Math.sin(at));
      return { value, residuals, loss: Math.hypot(...residuals) ** 2 };
    });
    return intervalAround(range, points, 2.9, Array(20).fill(2))!;
  }
  const [narrow, wide] = [intervalAt(0.1), intervalAt(1)];
  expect([wide[0], narrow[0], 3, narrow[1], wide[1]]).toEqual([...wide, ...narrow, 3].sort());
  expect(narrow[1] - narrow[0]).toBeLessThan(0.3);
});

test('among garbage, the stretch where the residuals turn over is searched', () => {
  const points = [1e-6, 1e-4, 1e-2, 1].map((value) => ({
    value,
    residuals: Float32Array.of(value < 0.1 ? 1 : -1),
    loss: 1,
  }));
  expect(steepestMiddle({ low: 1e-10, high: 1, logarithmic: true }, points)).toBeCloseTo(0.1);
});

test('readers that come at once share one computation of a rewritten matrix', async () => {
  let computations = 0;
  const read = keptWeakly(async () => Float32Array.of(++computations));
  await Promise.all([read(), read(), read()]);
  expect(computations).toBe(1);
});

test('--prompt-tokens sets the length of the long prompt, and one past the context is refused', async () => {
  const candidate = await listening(await standInFor('vllm'));
  const { server } = await diagnosisOf({ candidate, reference: 'demo', promptTokens: 50 });
  expect(server?.answers.find(({ check }) => check === 'long')?.promptTokens).toBeCloseTo(50, -1);
  await expect(diagnosisOf({ candidate, reference: 'demo', promptTokens: 500 })).rejects.toThrow('at most 92 tokens');
});

test("a server may round activations as its file's config asks", async () => {
  const reference = await openModel(PACKED_SOURCE);
  async function coarsestFor(maker: string, activations?: 'none') {
    const files = { model: await openModel(fixture('packed', maker)), correct: new Set() } as never;
    return weigh(reference, files, { kind: 'vllm' }, { activations }).levels([]).coarsest.products.activations;
  }
  expect([await coarsestFor('ct-w8a8'), await coarsestFor('fp8-block')]).toEqual(['int8', 'fp8']);
  expect([await coarsestFor('awq'), await coarsestFor('ct-w8a8', 'none')]).toEqual(['none', 'none']);
});

test('a scaling factor under 1, which no config may hold, is listed only where it is proven', async () => {
  async function rankingFor(rope: ModelPatch['rope']) {
    const candidate = await listening(await standInFor('vllm', { rope }));
    return (await diagnosisOf({ candidate, reference: 'demo', seed: 1 })).server!.ranking;
  }
  const [base, ...runnersUp] = await rankingFor({ theta: 10_000 });
  expect(base).toMatchObject({ id: 'rope-theta', confirmed: true });
  expect(runnersUp.filter(({ explanation }) => /scaling by 0\./.test(explanation))).toEqual([]);
  const [inverse] = await rankingFor({ scaling: { type: 'linear', factor: 0.5 } });
  expect(inverse).toMatchObject({ confirmed: true, explanation: expect.stringContaining('linear scaling by 0.5') });
});

test('a server of another model is refused', async () => {
  const candidate = await listening(await standInFor('vllm'));
  await expect(diagnosisOf({ candidate, reference: modelPath('qwen3') })).rejects.toThrow('not a run of qwen3');
});

test('a second BOS is named where the server only counts its tokens', async () => {
  const candidate = await listening(await standInFor('ollama', { tokenizer: { bos: 'twice' } }));
  const request = { candidate, reference: 'demo', seed: 3, servedModel: 'tiny', allowRemote: true };
  const result = await diagnosisOf(request);
  expect(findingOf(result)).toEqual(['tokens', null, 'bos-doubled']);
  expect(diagnosisText(result, { verbose: true })).toMatch(/x Token IDs.*Sent +\d+ requests of 48 allowed/s);
  // A loop asks the same questions, and does not inherit the consent.
  const flags = ['--reference', 'demo', '--served-model', 'tiny', '--seed', '3'];
  expect(diagnoseArguments(request, result)).toEqual(['diagnose', candidate, ...flags]);
});

test('text speaks for a patch only where it makes several different wrong choices the likeliest', () => {
  function speaksFor(tokens: number[], logitOf: (id: number, chosen: number) => number) {
    const rows = tokens.slice(1).map((chosen, at) => ({ at, chosen }));
    const whole = rows.map(({ chosen }) => Float32Array.from({ length: 8 }, (_, id) => logitOf(id, chosen)));
    const run = { passage: { tokens, rows } as Passage, whole };
    return setsChoicesRight(run, Array(rows.length).fill({ error: 1, noise: 0.1, values: 0 }), run, true);
  }
  const [varied, looping] = ['1234567', '1212121'].map((digits) => Array.from(digits, Number));
  const predicts = (id: number, chosen: number) => Number(id === chosen);
  const saturates = (id: number, chosen: number) => Number(id >= chosen || id === 7);
  expect(speaksFor(varied, predicts)).toBe(true);
  expect([speaksFor(looping, predicts), speaksFor(varied, saturates)]).toEqual([false, false]);
});

test.for([
  [{ candidate: 'demo-server', control: 'demo' }, '--control has no use'],
  [{ candidate: 'demo-server', with: 'llama.cpp' }, '--with has no use'],
  [{ candidate: 'text:Hello', prompt: 'Say', seed: 1 }, '--seed has no use'],
  [{ candidate: 'text:Hello', prompt: 'Say', promptTokens: 9 }, '--prompt-tokens has no use'],
  [{ candidate: 'demo', greedy: true }, '--greedy has no use'],
  [{ candidate: 'text:Hello' }, '--prompt'],
] as const)('%j is refused', async ([request, message]) => {
  await expect(diagnosisOf({ ...request, reference: 'demo' })).rejects.toThrow(message);
});
