import { LIMITS } from './limits.ts';

export function isCount(value: unknown): value is number {
  return Number.isSafeInteger(value) && (value as number) >= 0;
}

/** Null unless `value` is a short list of sizes whose product is exact. */
export function readShape(value: unknown): number[] | null {
  if (!Array.isArray(value) || value.length > LIMITS.tensorRank || !value.every(isCount)) return null;
  return isCount(valueCount(value)) ? value : null;
}

export function valueCount(shape: readonly number[]): number {
  return shape.reduce((count, size) => count * size, 1);
}

export function formatShape(shape: readonly number[]): string {
  return `[${shape.join(', ')}]`;
}
