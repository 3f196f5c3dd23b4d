import type { Variant } from '../config/kernels.ts';

// These mirror the kernels' own sizes.
const LANES = 64;
const BLOCK = { lanes: 8, rows: 4, tokens: 8 };
const TILE = 16;

/** The workgroups for this many independent items: values, rows to normalize, or heads to attend with. */
export function itemWorkgroups(variant: Variant, items: number): number {
  return variant === 'workgroup' ? items : Math.ceil(items / LANES);
}

/** The workgroups for a product of [rows, columns] weights with [tokens, columns]. */
export function productWorkgroups(variant: Variant, rows: number, tokens: number): number {
  if (variant === 'tiled') return Math.ceil(rows / TILE) * Math.ceil(tokens / TILE);
  if (variant !== 'blocked') return itemWorkgroups(variant, rows * tokens);
  return Math.ceil((Math.ceil(rows / BLOCK.rows) * Math.ceil(tokens / BLOCK.tokens)) / BLOCK.lanes);
}
