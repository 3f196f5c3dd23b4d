import { describe, expect, test } from 'vitest';
import { runtimePatchJsonSchema } from '../../src/core/config/patch-schema.ts';
import { parseProfile } from '../../src/core/config/profile.ts';
import { resolveRuntimeConfig } from '../../src/core/config/runtime-config.ts';
import { mergePatch, mergePatchBetween } from '../../src/core/formats/json.ts';

function failure(patch: unknown, layers = {}): any {
  try {
    resolveRuntimeConfig({ patch, ...layers });
  } catch (error) {
    return error;
  }
  throw new Error('The patch was accepted.');
}

describe('merge patches', () => {
  test.each([
    [{ a: 'b' }, { a: 'c' }, { a: 'c' }],
    [{ a: 'b', b: 'c' }, { a: null }, { b: 'c' }],
    [{ a: [{ b: 'c' }] }, { a: [1] }, { a: [1] }],
    [{ a: { b: 'c' } }, { a: { b: 'd', c: null } }, { a: { b: 'd' } }],
    [[1, 2], { a: 'b', c: null }, { a: 'b' }],
    [{}, { a: { bb: { ccc: null } } }, { a: { bb: {} } }],
  ])('follow RFC 7386: %j with %j', (target, patch, merged) => {
    expect(mergePatch(target, patch)).toEqual(merged);
  });

  test('can be worked out from two documents', () => {
    const [before, after] = [
      { a: { b: 1, c: 2 }, d: [1] },
      { a: { b: 3 }, d: [1], e: 4 },
    ];
    expect(mergePatchBetween(before, after)).toEqual({ a: { b: 3, c: null }, e: 4 });
  });

  test('null returns a key to its default', () => {
    const profiles = [parseProfile('hot', { runtime: { inference: { sampling: { temperature: 2 } } } })];
    const { config } = resolveRuntimeConfig({ profiles, patch: { inference: { sampling: { temperature: null } } } });
    expect(config.inference.sampling.temperature).toBe(0);
  });
});

describe('JSON patches', () => {
  test('set, append, copy and test', () => {
    const { config } = resolveRuntimeConfig({
      patch: [
        { op: 'test', path: '/inference/sampling/topP', value: 1 },
        { op: 'replace', path: '/inference/sampling/topK', value: 7 },
        { op: 'copy', from: '/inference/sampling/topK', path: '/inference/sampling/seed' },
        { op: 'add', path: '/shared/debug/probes/-', value: { stage: 'v' } },
        { op: 'replace', path: '/model/rope/theta', value: 5 },
      ],
    });
    expect(config.inference.sampling).toMatchObject({ topK: 7, seed: 7 });
    expect(config.shared.debug.probes).toEqual([{ stage: 'v' }]);
    expect(config.model).toEqual({ rope: { theta: 5 } });
  });

  test('a failed operation is named', () => {
    expect(failure([{ op: 'test', path: '/inference/sampling/topK', value: 9 }]).message).toMatch(/operation 1/);
    expect(failure([{ op: 'remove', path: '/nothing' }]).code).toBe('invalid-config');
    expect(failure([{ op: 'set', path: '/inference' }]).message).toMatch(/0\.op/);
  });
});

describe('a wrong key', () => {
  test.each([
    [{ inference: { sampling: { temprature: 1 } } }, 'inference.sampling.temperature'],
    [{ inference: { sampling: { top_k: null } } }, 'inference.sampling.topK'],
    [{ inference: { batching: { batchSize: 4 } } }, 'inference.session.decodeLoop'],
    [{ inference: { sampling: { maxTokens: 4 } } }, 'inference.generation.maxTokens'],
    [{ inference: { maxTokens: 4 } }, 'inference.generation.maxTokens'],
    [{ temperature: 1 }, 'inference.sampling.temperature'],
    [{ 'inference.sampling.seed': 1 }, 'inference.sampling.seed'],
    [{ shared: { debug: { probes: [{ stage: 'v', layer: [0] }] } } }, 'shared.debug.probes.0.layers'],
    [{ model: { layers: { 1: { rope: { thetta: 1 } } } } }, 'model.layers.1.rope.theta'],
    [{ model: { norms: { inputnorm: { epsilon: 1 } } } }, 'model.norms.input_norm'],
    [{ kernels: { matmull: {} } }, 'kernels.matmul'],
    [[{ op: 'add', path: '/inference/batching/batchSize', value: 2 }], 'inference.session.decodeLoop'],
  ])('%j points to %s', (patch, nearest) => {
    const error = failure(patch);
    expect(error).toMatchObject({ code: 'unknown-config-key', details: { nearest } });
    expect(error.message).toContain(nearest);
  });

  test('__proto__ is a key like any other', () => {
    expect(failure(JSON.parse('{"__proto__": {"polluted": 1}}')).code).toBe('unknown-config-key');
    expect(failure([{ op: 'add', path: '/__proto__/polluted', value: 1 }]).code).toBe('invalid-config');
    expect({}).not.toHaveProperty('polluted');
  });
});

test('a wrong value is quoted beside its key', () => {
  expect(failure({ inference: { sampling: { topK: 'five' } } }).message).toMatch(/inference\.sampling\.topK.*"five"/);
  expect(failure({ shared: { debug: { probes: [{ stage: 'layer_outt' }] } } }).message).toContain('mean "layer_out"?');
  expect(failure({ model: { attention: { window: 'no' } } }).message).toContain('expected number or "none"');
  expect(failure({ inference: { batching: { maxTokens: 1 } } }).message).toMatch(/decodeLoop.*generation\.maxTokens/);
  expect(failure('text').code).toBe('invalid-config');
});

test('each value knows its layer and what it overrode', () => {
  const topK = (value: number) => ({ inference: { sampling: { topK: value } } });
  const { origins } = resolveRuntimeConfig({
    modelSettings: topK(20),
    profiles: [parseProfile('base', { runtime: topK(30) })],
    patch: topK(30),
  });
  expect(origins.find((origin) => origin.path === 'inference.sampling.topK')).toEqual({
    path: 'inference.sampling.topK',
    value: 30,
    source: 'patch',
    overrode: [
      { source: 'default', value: 0 },
      { source: 'model', value: 20 },
      { source: 'base', value: 30 },
    ],
  });
  expect(origins.find((origin) => origin.path === 'inference.sampling.topP')?.source).toBe('default');
});

test('intents must be known and listed, and a benchmark is not probed', () => {
  expect(() => parseProfile('odd', { intents: ['explore'] })).toThrow(/Unknown intent "explore"/);
  const profiles = [parseProfile('base', { intents: ['debug'] }), parseProfile('child', {})];
  expect(failure({}, { profiles, intent: 'bench' }).code).toBe('intent-mismatch');
  expect(failure({ shared: { debug: { probes: [{ stage: 'v' }] } } }, { intent: 'bench' }).message).toMatch(/probes/);
});

test("the editor's schema requires nothing and shows defaults", () => {
  const { topK } = (runtimePatchJsonSchema() as any).properties.inference.properties.sampling.properties;
  expect(topK).toMatchObject({
    default: 0,
    type: ['integer', 'null'],
    description: expect.stringContaining('likeliest'),
  });
  expect(runtimePatchJsonSchema().required).toBeUndefined();
});
