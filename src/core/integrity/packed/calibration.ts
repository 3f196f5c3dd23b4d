// Whether a quantizer only rounded the weights, or also moved them to keep the output as it was.
import { upperMedian } from '../../compute/arrays.ts';
import { canDecode } from '../../formats/dtypes.ts';
import { packingOf } from '../../model/patch/misread-packing.ts';
import type { Weight, Weights } from '../../model/weight.ts';
import { ROUNDED, StepError } from './step-error.ts';
import { isOnGrid, middleRows, slackOf, stepsOf } from './steps.ts';

/**
 * `stated`: the format is that of such a quantizer. `shown`: it is not, but the values bear one's marks. `unexplained`:
 * most matrices have moved by as much, with no such marks.
 */
export type Calibration = 'stated' | 'shown' | 'unexplained' | null;

const SURVEYED = { matrices: 12, rows: 128 };
/** Plain rounding stays below this many times its expected error. */
const MOVED = 1.12;
/** Of a step, with room for the rounding of the step itself. */
const NEAREST = 0.56;
/** How likely a column of a moved matrix may be to seem only rounded by chance. */
const CHANCE = 0.05;

interface Survey {
  excess: number;
  hasRoundedColumn: boolean;
}

export async function findCalibration(found: Weights, expected: Weights, hasFolds: boolean): Promise<Calibration> {
  if (found.values().some((weight) => packingOf(weight)?.isCalibrated)) return 'stated';
  const pairs = [...expected].flatMap(([name, source]) => {
    const candidate = found.get(name);
    const isAlike = candidate?.rows === source.rows && candidate.columns === source.columns;
    const isReadable = isAlike && [candidate, source].every(({ stored }) => canDecode(stored.dtype));
    return isReadable && source.rows > 1 && /\.\d+\./.test(name) ? [{ candidate, source }] : [];
  });
  // A layer has seven matrices, so a stride of one more meets every kind.
  const stride = 7 * Math.floor(pairs.length / SURVEYED.matrices / 7) + 1;
  const chosen = pairs.filter((_, index) => index % stride === 0).slice(0, SURVEYED.matrices);
  const surveys: Survey[] = [];
  for (const { candidate, source } of chosen) {
    if (packingOf(candidate) ?? (await isOnGrid(candidate))) surveys.push(await survey(candidate, source));
  }
  if (surveys.length <= chosen.length / 2) return null;
  if (hasFolds) return 'shown';
  if (!(upperMedian(surveys.map(({ excess }) => excess)) > MOVED)) return null;
  if (surveys.filter(({ hasRoundedColumn }) => hasRoundedColumn).length > surveys.length / 2) return 'shown';
  return chosen.some(({ candidate }) => packingOf(candidate)) ? 'unexplained' : null;
}

/** GPTQ has nothing to make up for in the column that it takes first. Training spares none. */
async function survey(candidate: Weight, source: Weight): Promise<Survey> {
  const { columns } = source;
  const range = middleRows(source, SURVEYED.rows);
  const sides = [candidate, source, stepsOf(candidate)];
  const [found, expected, steps] = await Promise.all(sides.map((side) => side.readRows(...range)));
  const far = new Array<number>(columns).fill(0);
  for (let at = 0; at < found.length; at++) {
    if (Math.abs(found[at] - expected[at]) > NEAREST * Math.abs(steps[at])) far[at % columns]++;
  }
  const [, rows] = range;
  const shareFar = far.reduce((sum, count) => sum + count) / found.length;
  const { excess } = new StepError(ROUNDED, slackOf(source)).add(found, expected, steps, columns);
  return { excess, hasRoundedColumn: far.includes(0) && columns * (1 - shareFar) ** rows < CHANCE };
}
