import { expect, test } from 'vitest';
import { describePatch } from '../../src/core/config/describe-patch.ts';

test.each([
  [{ model: { rope: { theta: 10_000 } } }, 'rope.theta=10000'],
  [[{ op: 'add', path: '/model/tokenizer/bos', value: 'twice' }], 'tokenizer.bos=twice'],
  [{ kernels: { norm: { source: 'x'.repeat(99) } }, a: null, b: 1 }, 'kernels.norm.source, a=null and 1 more'],
  [{ model: {} }, ''],
  [undefined, ''],
])('a run is titled by its patch: %j', (patch, words) => expect(describePatch(patch)).toBe(words));
