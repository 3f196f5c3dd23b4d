// Names the mistake in a packed matrix: another way to read its tensors that gives the source's values.
import { dot, energyOf, rowsOf } from '../../compute/arrays.ts';
import { groupsOf, packedTensor } from '../../formats/packed/dequantize.ts';
import { isInteger, type Packing, type Unpacking } from '../../formats/packed/packing.ts';
import { otherUnpackings, packingOf, unpackedAs, type OtherUnpacking } from '../../model/patch/misread-packing.ts';
import type { Weight } from '../../model/weight.ts';
import { once } from '../../once.ts';
import type { Mistake } from '../compare/recognize.ts';
import { StepError, type Margins } from './step-error.ts';
import { middleRows, slackOf } from './steps.ts';

const SAMPLED = { rows: 32, rowsOfGroups: 64, columns: 128 };
/** A reading is better only if it leaves less than this share of the squared error. */
const BETTER = 0.85;
/** Nearly every column fits its own group best. Of a lost order, half or more fit another. */
const MOVED_COLUMNS = 0.25;

export async function recognizePacking(candidate: Weight, source: Weight, margins: Margins): Promise<Mistake | null> {
  const packing = packingOf(candidate);
  if (!packing) return null;
  const range = middleRows({ rows: Math.min(candidate.rows, source.rows) }, SAMPLED.rows);
  const expected = await source.readRows(...range);
  const best = await betterUnpacking(candidate, range, (found) => distance(found, expected));
  if (best) {
    const sides = (['values', 'steps'] as const).map((quantity) => unpackedAs(candidate, best.unpacking, quantity));
    const [found, steps] = await Promise.all(sides.map((side) => side.readRows(...range)));
    if (new StepError(margins, slackOf(source)).add(found, expected, steps, source.columns).isExplained) {
      const what = `has ${best.mistake}: read ${best.how}, it gives the source's values`;
      return {
        pattern: 'packing',
        what,
        remedy: remedyFor(best.unpacking),
        unpacking: best.unpacking,
        fixed: sides[0],
      };
    }
  }
  return findLostOrder(candidate, source, packing, margins);
}

/** The candidate as it was most likely meant, where each column of the source may have a factor of its own. */
export async function likeliestReading(candidate: Weight, source: Weight): Promise<Weight> {
  if (!packingOf(candidate)) return candidate;
  const { columns } = source;
  const range = middleRows(source, SAMPLED.rows);
  const expected = await source.readRows(...range);
  const best = await betterUnpacking(candidate, range, (found) => {
    const [products, foundSquares, expectedSquares] = [0, 0, 0].map(() => new Float64Array(columns));
    for (let at = 0; at < found.length; at++) {
      products[at % columns] += found[at] * expected[at];
      foundSquares[at % columns] += found[at] * found[at];
      expectedSquares[at % columns] += expected[at] * expected[at];
    }
    const cosines = products.map((sum, column) => sum / Math.sqrt(foundSquares[column] * expectedSquares[column]) || 0);
    return cosines.reduce((sum, cosine) => sum + 1 - cosine, 0);
  });
  return best ? unpackedAs(candidate, best.unpacking) : candidate;
}

async function betterUnpacking(
  candidate: Weight,
  range: [number, number],
  misfitOf: (found: Float32Array) => number,
): Promise<OtherUnpacking | null> {
  const stated = misfitOf(await candidate.readRows(...range));
  let best: OtherUnpacking | null = null;
  let least = Number.isNaN(stated) ? Infinity : BETTER * stated;
  for (const other of otherUnpackings(packingOf(candidate) as Packing)) {
    const misfit = misfitOf(await unpackedAs(candidate, other.unpacking).readRows(...range));
    if (misfit < least) [best, least] = [other, misfit];
  }
  return best;
}

function distance(found: Float32Array, expected: Float32Array): number {
  return energyOf(found) - 2 * dot(found, expected) + energyOf(expected);
}

function remedyFor({ zeroShift, groupSize, ignoreGroupIndex, scales }: Unpacking): string {
  if (zeroShift) {
    return 'GPTQ\'s format "gptq" stores each zero point less one, and all others as it is. Pack it again.';
  }
  if (groupSize) return `Set the group size to ${groupSize} in config.json, or pack it again.`;
  if (ignoreGroupIndex) return "Pack each column with its own group's scale, or leave g_idx out.";
  if (scales === 'inverted') {
    return 'A scale multiplies the codes, also under the name weight_scale_inv. Pack it again.';
  }
  return "Pack it again, and test one matrix against the format's own dequantizer.";
}

/** Columns that were grouped by activation order, under a g_idx that does not say so: each fits some other group. */
async function findLostOrder(
  candidate: Weight,
  source: Weight,
  packing: Packing,
  margins: Margins,
): Promise<Mistake | null> {
  const { columns } = source;
  if (!packing.isCalibrated || !isInteger(packing) || packing.codes.columns !== columns) return null;
  const range = middleRows({ rows: Math.min(candidate.rows, source.rows) }, SAMPLED.rowsOfGroups);
  const sides = [candidate, source, unpackedAs(candidate, {}, 'steps'), unpackedAs(candidate, {}, 'levels')];
  const [found, expected, steps, levels] = await Promise.all(
    sides.map(async (side) => rowsOf(await side.readRows(...range), columns)),
  );
  const groups = await groupsOf(packing);
  /** A column of each group, whose scale and offset are the group's. */
  const members = [...new Map([...groups].map((group, column) => [group, column])).values()];
  const valueIn = (row: number, column: number, member: number): number =>
    found[row][member] + (levels[row][column] - levels[row][member]) * steps[row][member];
  const misfitIn = (column: number, member: number): number =>
    expected.reduce((sum, values, row) => sum + (valueIn(row, column, member) - values[column]) ** 2, 0);

  const count = Math.min(columns, SAMPLED.columns);
  const tried = Array.from({ length: count }, (_, index) => Math.floor((index * columns) / count));
  const fitOf = (column: number): { column: number; member: number; least: number; stated: number } => {
    const misfits = members.map((member) => misfitIn(column, member));
    const least = Math.min(...misfits);
    return { column, member: members[misfits.indexOf(least)] ?? column, least, stated: misfitIn(column, column) };
  };
  const fits = tried.map(fitOf);
  const moved = fits.filter(({ column, member }) => groups[member] !== groups[column]);
  const total = (key: 'least' | 'stated'): number => fits.reduce((sum, fit) => sum + fit[key], 0);
  if (moved.length < MOVED_COLUMNS * count || !(total('least') < BETTER * total('stated'))) return null;

  const table = (value: (row: number, fit: (typeof fits)[number]) => number): Float32Array =>
    Float32Array.from(expected.flatMap((_, row) => fits.map((fit) => value(row, fit))));
  const regrouped = new StepError(margins, slackOf(source)).add(
    table((row, { column, member }) => valueIn(row, column, member)),
    table((row, { column }) => expected[row][column]),
    table((row, { member }) => steps[row][member]),
    count,
  );
  if (!regrouped.isExplained) return null;
  const fixed = regroupedAs(candidate, packing, () => groups.map((_, column) => groups[fitOf(column).member]));
  const proof = "with each column in the group that fits it, it gives the source's values";
  const isInRuns = fits.every(({ member }, at) => at === 0 || groups[member] >= groups[fits[at - 1].member]);
  if (isInRuns) {
    return { pattern: 'packing', what: `has the wrong group size: ${proof}`, remedy: remedyFor({}), fixed };
  }
  return {
    pattern: 'packing',
    what: `has its g_idx ignored or lost: its columns were grouped by activation order, and ${proof}`,
    remedy: "Keep the quantizer's own g_idx with the weights, and desc_act on.",
    fixed,
  };
}

/** The groups are worked out when the weight is first read, which only a diagnosis does. */
function regroupedAs(candidate: Weight, packing: Packing, findGroups: () => Int32Array): Weight {
  const { tensor, columns } = packing.codes;
  const groups = once(() => new Uint8Array(findGroups().buffer));
  const read = async (offset: number, length: number): Promise<Uint8Array> =>
    groups().subarray(offset, offset + length);
  const groupIndex = { ...tensor, dtype: 'I32', shape: [columns], bytes: { name: 'g_idx', size: 4 * columns, read } };
  return unpackedAs({ ...candidate, stored: packedTensor({ ...packing, groupIndex }) }, {});
}
