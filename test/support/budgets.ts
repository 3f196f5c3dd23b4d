import { onTestFinished } from 'vitest';
import { BUDGET } from '../../src/core/memory-budget.ts';

/** Changes some of a module's limits until the running test ends. */
export function setLimits<Limits extends object>(limits: Limits, changes: Partial<Limits>) {
  const before = { ...limits };
  Object.assign(limits, changes);
  onTestFinished(() => void Object.assign(limits, before));
}

/** So small that a tiny model's prompt goes in chunks of a few tokens, and nearly all else is in a file or computed again. */
export function useSmallBudgets() {
  setLimits(BUDGET, { chunk: 8192, trace: 20_000, replay: 60_000, gpuWeights: 70_000 });
}
