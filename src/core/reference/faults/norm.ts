import { F16_MAX } from '../../compute/floats.ts';
import type { WeightedStage } from '../operation.ts';

/** A norm's input, with zeros for each run whose squares F16 cannot hold: dividing by infinity gives the same. */
export function withoutOverflowingRuns(
  { settings, weights, headDim, width, faults }: WeightedStage<'norm'>,
  input: Float32Array,
): Float32Array {
  const size = weights[0]?.columns ?? headDim ?? width;
  const kept = input.slice();
  for (let start = 0; start < input.length; start += size) {
    const run = input.subarray(start, start + size);
    const mean = settings.kind === 'layer' ? run.reduce((sum, value) => sum + value / size, 0) : 0;
    const squares = Array.from(run, (value) => (value - mean) ** 2);
    const held = faults?.squaresInF16 === 'sum' ? [squares.reduce((sum, square) => sum + square)] : squares;
    // An input that is not finite already spoils its row in a way of its own.
    if (held.some((value) => value > F16_MAX) && run.every(Number.isFinite)) kept.fill(0, start, start + size);
  }
  return kept;
}
