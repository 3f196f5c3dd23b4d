import { FaultlineError } from '../../core/errors.ts';

const DEFAULT_MEGABYTES = 2000;
/** A trace is put together in memory before it is stored. */
export const LARGEST_TRACE_BYTES = 250e6;
const COPIES_IN_BUDGET = 8;

/** In bytes: how much copies and caches may take before the oldest are deleted. */
export function cacheBudget(): number {
  const given = process.env.FAULTLINE_CACHE_MB?.trim() || String(DEFAULT_MEGABYTES);
  if (/^\d+(\.\d+)?$/.test(given)) return Math.round(Number(given) * 1e6);
  throw new FaultlineError(
    'history-budget',
    `FAULTLINE_CACHE_MB is "${given}". Set it to a number of megabytes, such as ${DEFAULT_MEGABYTES}.`,
  );
}

/** In bytes. One run must not push all the others out. */
export function largestCopy(): number {
  return Math.min(LARGEST_TRACE_BYTES, cacheBudget() / COPIES_IN_BUDGET);
}
