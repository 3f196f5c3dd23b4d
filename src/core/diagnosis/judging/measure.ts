// Turns a recording and the values expected of it into residuals: errors, each beside the noise that would explain it.
import { rootMeanSquare, upperMedian } from '../../compute/arrays.ts';
import { F16_MAX } from '../../compute/floats.ts';
import { indexOfToken, rowOf, rowOfToken } from '../../trace/rows.ts';
import type { DenseRecording, Recording, SampledRecording } from '../../trace/trace.ts';

/** The RMS noise of one value, by token and, for sampled recordings, by dimension. */
export interface Yardstick {
  byToken: Map<number, number>;
  /** How much noisier than a row's average each dimension is; never below 1. */
  byDimension: Float64Array | null;
  /** The noise of the sum of all the recording's values. */
  ofSum: number;
}

/** One row, the samples of one row, or one statistic of a whole tensor. All three sizes are RMS values. */
export interface Residual {
  token: number | null;
  error: number;
  noise: number;
  size: number;
  /** How many values it stands for. */
  count: number;
}

/** `draws` are the expected values with simulated rounding. Each row is given the largest noise that any of them has. */
export function buildYardstick(recording: Recording, expected: DenseRecording, draws: Float32Array[]): Yardstick {
  const { width } = expected;
  const dimensionShares = recording.kind === 'sampled' ? new Float64Array(width) : null;
  const sums = draws.map(() => 0);
  const rows = recording.rows.map((token) => {
    const index = indexOfToken(expected.rows, token);
    const exact = rowOf(expected, index);
    const drawn = draws.map((values) => rowOf({ values, width }, index));
    let noiseSquares = 0;
    let sizeSquares = 0;
    let largest = 0;
    // Not a callback: a sum that a closure captures is allocated anew for each value.
    for (const [draw, row] of drawn.entries()) {
      const before = noiseSquares;
      let sum = 0;
      for (let dim = 0; dim < width; dim++) {
        const difference = row[dim] - exact[dim];
        if (!Number.isFinite(difference)) continue;
        noiseSquares += difference * difference;
        sizeSquares += exact[dim] * exact[dim];
        sum += difference;
      }
      sums[draw] += sum;
      largest = Math.max(largest, noiseSquares - before);
    }
    if (dimensionShares && noiseSquares > 0) {
      for (const row of drawn) {
        for (let dim = 0; dim < width; dim++) dimensionShares[dim] += (row[dim] - exact[dim]) ** 2 / noiseSquares || 0;
      }
    }
    return { token, noise: Math.sqrt(largest / width), size: Math.sqrt(sizeSquares / (width * draws.length)) };
  });

  // A draw can be small by chance, so no row is held to less than the typical row's share.
  const typicalShare = upperMedian(rows.map(({ noise, size }) => (size > 0 ? noise / size : 0)));
  const byToken = new Map(rows.map(({ token, noise, size }) => [token, Math.max(noise, typicalShare * size)]));
  const independentSum = Math.sqrt(width * [...byToken.values()].reduce((sum, noise) => sum + noise * noise, 0));
  return {
    byToken,
    byDimension: dimensionShares?.map((share) => Math.max(1, Math.sqrt((share * width) / rows.length))) ?? null,
    ofSum: Math.max(independentSum, ...sums.map(Math.abs)),
  };
}

/** `overflows`: the expected values were computed in F16, where rounding decides if a value at the limit is infinite. */
export function residualsOf(
  recording: Recording,
  expected: DenseRecording,
  yardstick: Yardstick,
  overflows: boolean,
): Residual[] {
  if (recording.kind === 'sampled') {
    return [...sampleResiduals(recording, expected, yardstick), ...summaryResiduals(recording, expected, yardstick)];
  }
  return recording.rows.map((token, index) => {
    const actual = rowOf(recording, index);
    // Logits may be recorded with more or less padding than the model has.
    const wanted = (rowOfToken(expected, token) as Float32Array).subarray(0, actual.length);
    let errorSquares = 0;
    let sizeSquares = 0;
    for (let dim = 0; dim < wanted.length; dim++) {
      const difference = actual[dim] - wanted[dim];
      if (Number.isFinite(difference)) {
        errorSquares += difference * difference;
        sizeSquares += wanted[dim] * wanted[dim];
      } else if (!bothOverflow(actual[dim], wanted[dim], overflows)) {
        errorSquares = Infinity;
      }
    }
    const [error, size] = [errorSquares, sizeSquares].map((squares) => Math.sqrt(squares / wanted.length));
    return { token, error, size, noise: yardstick.byToken.get(token) as number, count: wanted.length };
  });
}

/** A patch is JSON, so it writes an infinite value as a very large one. */
const AS_GOOD_AS_INFINITE = 1e29;

function bothOverflow(actual: number, wanted: number, atTheLimitCounts: boolean): boolean {
  const limit = atTheLimitCounts ? 0.99 * F16_MAX : AS_GOOD_AS_INFINITE;
  return !(Math.abs(actual) < limit) && !(Math.abs(wanted) < limit);
}

function sampleResiduals(recording: SampledRecording, expected: DenseRecording, yardstick: Yardstick): Residual[] {
  const printingNoise = recording.resolution / Math.sqrt(3);
  return [...Map.groupBy(recording.samples, (sample) => sample.token)].map(([token, samples]) => {
    const wanted = rowOfToken(expected, token) as Float32Array;
    const rowNoise = yardstick.byToken.get(token) as number;
    const noise = Math.hypot(rowNoise, printingNoise);
    let errorSquares = 0;
    for (const { dim, value } of samples) {
      const difference = value - wanted[dim];
      const ownNoise = Math.hypot(rowNoise * (yardstick.byDimension?.[dim] ?? 1), printingNoise);
      if (Number.isFinite(difference)) errorSquares += (difference * (noise / ownNoise || 1)) ** 2;
      else if (!bothOverflow(value, wanted[dim], false)) errorSquares = Infinity;
    }
    const size = rootMeanSquare(wanted);
    return { token, error: Math.sqrt(errorSquares / samples.length), noise, size, count: samples.length };
  });
}

interface Statistics {
  count: number;
  min: number;
  max: number;
  mean: number;
  std: number;
  /** The RMS rounding error of adding the values up one by one in F32. */
  summingNoise: number;
}

function statisticsOf(rows: Float32Array[]): Statistics {
  let count = 0;
  let sum = 0;
  let squares = 0;
  let partialSquares = 0;
  let min = Infinity;
  let max = -Infinity;
  for (const row of rows) {
    for (let dim = 0; dim < row.length; dim++) {
      sum += row[dim];
      squares += row[dim] * row[dim];
      partialSquares += sum * sum;
      min = Math.min(min, row[dim]);
      max = Math.max(max, row[dim]);
    }
    count += row.length;
  }
  const mean = sum / count;
  const std = Math.sqrt(Math.max(0, squares / count - mean * mean));
  return { count, min, max, mean, std, summingNoise: 2 ** -24 * Math.sqrt(partialSquares) };
}

/** A few printed values can miss a fault that a statistic of all of them shows. */
function summaryResiduals(recording: SampledRecording, expected: DenseRecording, yardstick: Yardstick): Residual[] {
  const { summary, rows, resolution } = recording;
  if (!summary) return [];
  const { count, min, max, mean, std, summingNoise } = statisticsOf(
    rows.map((token) => rowOfToken(expected, token) as Float32Array),
  );
  const size = Math.hypot(mean, std);
  const rowNoises = [...yardstick.byToken.values()];
  const typicalNoise = Math.sqrt(rowNoises.reduce((sum, noise) => sum + noise * noise, 0) / rows.length);
  const worstNoise = Math.max(...rowNoises) * (yardstick.byDimension?.reduce((a, b) => Math.max(a, b)) ?? 1);
  // Rows share their weights' noise, so their errors add up faster than independent ones, and a draw shows it poorly.
  const sumNoise = Math.hypot(2 * yardstick.ofSum, summingNoise);
  const statistics = [
    { actual: summary.sum, wanted: mean * count, noise: sumNoise, size: size * Math.sqrt(count) },
    { actual: summary.mean, wanted: mean, noise: sumNoise / count, size: size / Math.sqrt(count) },
    { actual: summary.std, wanted: std, noise: typicalNoise, size },
    { actual: summary.min, wanted: min, noise: Math.hypot(worstNoise, (min * typicalNoise) / size), size: -min },
    { actual: summary.max, wanted: max, noise: Math.hypot(worstNoise, (max * typicalNoise) / size), size: max },
  ];
  return statistics.flatMap(({ actual, wanted, noise, size: scale }) => {
    if (actual === undefined || !Number.isFinite(wanted)) return [];
    const error = Number.isFinite(actual) ? Math.abs(actual - wanted) : Infinity;
    return [{ token: null, error, noise: Math.hypot(noise, resolution), size: Math.abs(scale), count: 1 }];
  });
}
