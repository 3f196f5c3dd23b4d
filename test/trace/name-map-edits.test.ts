import { expect, test } from 'vitest';
import { findRivals, mapOfEdits } from '../../src/core/importers/dump/name-map-edits.ts';

test("a row's {N} stands for the number in which the names differ", () => {
  const names = ['v2_b0_fc1', 'v2_b1_fc1', 'v2_b2_fc1', 'v2_b0_fc2', 'odd'];
  const edits = { v2_b1_fc1: { step: 'layers.{N}.ffn_output ' }, odd: { step: '' } };
  expect(mapOfEdits(edits, names)).toEqual({ 'v2_b{N}_fc1': 'layers.{N}.ffn_output', odd: null });
});

test('tensors with one boundary are rivals, and those that are left out are not', () => {
  const steps = new Map(Object.entries({ a: 'logits', b: 'logits ', c: '', d: '', e: 'embeddings' }));
  expect(Object.fromEntries(findRivals(steps))).toEqual({ a: ['b'], b: ['a'] });
});
