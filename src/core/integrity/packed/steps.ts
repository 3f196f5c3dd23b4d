// The step of each value of a quantized matrix: from its scales, or in a dequantized copy from the values themselves.
import { rowsOf, upperMedian } from '../../compute/arrays.ts';
import { isQuantized, storageNoise } from '../../formats/dtypes.ts';
import { packingOf, unpackedAs } from '../../model/patch/misread-packing.ts';
import type { Weight } from '../../model/weight.ts';
import { withValues } from '../../model/weights/derived-weight.ts';

/** Scales are stored in BF16, and some tools divide by them in it. Scales that were folded in add as much. */
export const SCALE_SLACK = 0.01;

/** The usual groups are whole runs of this many values of a row. */
const RUN_VALUES = 32;
/** Of a step: BF16 moves a value of a four-bit grid by a few hundredths. */
const OFF_GRID = 0.2;
const MOST_STEPS = 2 ** 5;
const SHARE_ON_GRID = 0.9;

export function slackOf({ stored }: Weight): number {
  return Math.hypot(SCALE_SLACK, isQuantized(stored.dtype) ? 1.5 * storageNoise(stored.dtype) : 0);
}

export function stepsOf(weight: Weight): Weight {
  if (packingOf(weight)) return unpackedAs(weight, {}, 'steps');
  return withValues(weight, async (firstRow, rowCount) => {
    const steps = (await weight.readRows(firstRow, rowCount)).slice();
    for (const row of rowsOf(steps, weight.columns)) {
      const runs = rowsOf(row, RUN_VALUES);
      const gaps = runs.map(smallestGap);
      // A run with one large value has few others than zero, and they need not be neighbours.
      const usual = upperMedian(gaps.filter(Number.isFinite)) || 0;
      runs.forEach((run, index) => run.fill(Number.isFinite(gaps[index]) ? gaps[index] : usual));
    }
    return steps;
  });
}

/** Whether a matrix of floats holds what a quantizer of up to five bits has left. */
export async function isOnGrid(weight: Weight): Promise<boolean> {
  if (isQuantized(weight.stored.dtype) || weight.columns % RUN_VALUES !== 0) return false;
  const runs = rowsOf(await weight.readRows(0, Math.min(weight.rows, 8)), RUN_VALUES);
  const onGrid = runs.filter((run) => {
    const gap = smallestGap(run);
    const levels = [...new Set(run.toSorted())];
    const gaps = levels.slice(1).map((level, index) => (level - levels[index]) / gap);
    const span = gaps.reduce((sum, each) => sum + each, 0);
    return span > 0 && span < MOST_STEPS && gaps.every((each) => Math.abs(each / Math.round(each) - 1) < OFF_GRID);
  });
  return onGrid.length >= SHARE_ON_GRID * runs.length;
}

/** Infinity where all are equal. */
function smallestGap(run: Float32Array): number {
  const sorted = run.toSorted();
  let smallest = Infinity;
  for (let index = 1; index < sorted.length; index++) {
    const gap = sorted[index] - sorted[index - 1];
    if (gap > 0 && gap < smallest) smallest = gap;
  }
  return smallest;
}

/** A run of up to `wanted` rows from the middle, where a transposed table is most unlike itself. */
export function middleRows({ rows }: Pick<Weight, 'rows'>, wanted: number): [firstRow: number, rowCount: number] {
  const rowCount = Math.min(wanted, rows);
  return [Math.floor((rows - rowCount) / 2), rowCount];
}
