import { expect, test } from 'vitest';
import { requireAddressable } from '../../src/core/model/patch/require-addressable.ts';
import type { ModelSpec } from '../../src/core/model/spec.ts';

/** The outline of a model that Transformers runs. */
function modulesThen(...operations: string[]) {
  const stages = ['module', ...operations].map((operation) => ({
    name: operation,
    operation,
    layer: null,
    inputs: [],
    weights: [],
    settings: { runner: {} },
  }));
  return { layerCount: 0, stages } as unknown as ModelSpec;
}

test('only an embedding model takes a patch of its pooling', () => {
  expect(() => requireAddressable(modulesThen('pool'), { pooling: 'mean' })).not.toThrow();
  expect(() => requireAddressable(modulesThen(), { pooling: 'mean' })).toThrow(
    expect.objectContaining({ code: 'bad-patch', message: expect.stringContaining('this is no embedding model') }),
  );
});
