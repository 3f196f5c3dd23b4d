import { formatNumber } from '../../wording.ts';
import type { TensorStats } from '../surface.ts';

export function tensorStats(values: Float32Array): TensorStats {
  let min = Infinity;
  let max = -Infinity;
  let sum = 0;
  let squares = 0;
  let nan = 0;
  let infinite = 0;
  for (const value of values) {
    if (Number.isNaN(value)) {
      nan++;
    } else if (!Number.isFinite(value)) {
      infinite++;
    } else {
      if (value < min) min = value;
      if (value > max) max = value;
      sum += value;
      squares += value * value;
    }
  }
  const count = values.length - nan - infinite;
  if (count === 0) return { min: null, max: null, mean: null, rms: null, nan, infinite };
  return { min, max, mean: sum / count, rms: Math.sqrt(squares / count), nan, infinite };
}

export function describeStats(stats: TensorStats): string {
  const finite = (['min', 'max', 'mean', 'rms'] as const).map((key) => `${key}=${formatNumber(stats[key] ?? NaN, 4)}`);
  const others = (['nan', 'infinite'] as const).filter((key) => stats[key] > 0).map((key) => `${key}=${stats[key]}`);
  return [...finite, ...others].join(' ');
}
