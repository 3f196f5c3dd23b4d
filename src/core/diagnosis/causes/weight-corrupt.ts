import { upperMedian } from '../../compute/arrays.ts';
import type { WeightTransform } from '../../model/patch/schema.ts';
import { readWhole, type Weight } from '../../model/weight.ts';
import type { Stage } from '../../reference/stages.ts';
import { rowOf, rowOfToken } from '../../trace/rows.ts';
import type { DenseRecording } from '../../trace/trace.ts';
import { formatSetting, numbered } from '../../wording.ts';
import type { TensorHypothesis, Site, TensorCause } from '../search/hypothesis.ts';
import { weightsLabel } from './names.ts';
import {
  inputOf,
  recordedOutputOf,
  patternOf,
  patternOfOneExpert,
  singlesAndGroups,
  suspectedWeights,
  suspectsOf,
  transforming,
} from './sites.ts';

/** With fewer tokens, some column would fit a row's error by chance. */
const FEWEST_TOKENS = 5;
const MOST_VALUES = 8;

export const weightCorrupt: TensorCause = {
  id: 'weight-corrupt',
  inRuntime: 'The loader, or an upload to the GPU that was cut short.',
  inFiles: 'The download, copy, merge or conversion that made the file.',
  fix: "Compare the weight in the runtime's memory and in its file with the source's, and load or make it again.",
  async propose(site) {
    const hypotheses = [...inTheFile(site), ...extraBiases(site)];
    for (const stage of suspectsOf(site, 'linear')) {
      const output = recordedOutputOf(site, stage);
      if (output) hypotheses.push(...(await zeroRows(stage, output)), ...(await wrongValues(site, stage, output)));
    }
    return hypotheses.map((hypothesis) => ({ ...hypothesis, lastResort: true, isLocal: true }));
  },
};

function inTheFile(site: Site): TensorHypothesis[] {
  const { files } = site;
  if (!files) return [];
  const all = new Set(site.suspects.flatMap(({ weights }) => weights));
  const wrong = [...all].filter(({ name }) => files.mismatched.has(name) && !files.lowRank?.has(name));
  // The same matrix of every expert counts as one.
  const kinds = [...Map.groupBy(wrong, patternOf).values()];
  return singlesAndGroups(kinds).map((group) => {
    const label = weightsLabel(group.map(([first]) => files.model.weights.get(first.name) ?? first));
    return {
      patch: () => transforming(group.flat(), { from: files.path }, patternOfOneExpert),
      explain: () =>
        `The file's ${label}${inExperts(group.flat())} is not the source's, and no known conversion mistake gives it.`,
    };
  });
}

function inExperts(weights: Weight[]): string {
  const experts = new Set(weights.flatMap(({ name }) => /\.experts\.(\d+)\./.exec(name)?.[1] ?? []).map(Number));
  const ascending = [...experts].sort((a, b) => a - b);
  return experts.size > 0 ? `, in ${numbered('expert', ascending)},` : '';
}

function extraBiases(site: Site): TensorHypothesis[] {
  const { files, reference } = site;
  if (!files) return [];
  const names = suspectedWeights(site).map(({ name }) => name.replace(/\.weight$/, '.bias'));
  const extra = names.flatMap((name) => (reference.weights.has(name) ? [] : (files.model.weights.get(name) ?? [])));
  return singlesAndGroups(extra).map((group) => ({
    patch: () => transforming(group, { from: files.path }),
    undo: () => transforming(group, { drop: true }),
    explain: () => `The file holds ${weightsLabel(group)}, which the source does not have, and the run adds it.`,
  }));
}

/** The longest run of outputs that hold nothing but their bias. */
async function zeroRows({ weights: [matrix, bias] }: Stage, output: DenseRecording): Promise<TensorHypothesis[]> {
  const offsets = bias ? await readWhole(bias) : new Float32Array(matrix.rows);
  const isEmpty = (dim: number): boolean =>
    output.rows.every((_, row) => Math.abs(rowOf(output, row)[dim] - offsets[dim]) <= 0.01 * Math.abs(offsets[dim]));
  let first = 0;
  let end = 0;
  let start = 0;
  for (let dim = 0; dim < matrix.rows; dim++) {
    if (!isEmpty(dim)) start = dim + 1;
    else if (dim + 1 - start > end - first) [first, end] = [start, dim + 1];
  }
  if (end === first) return [];
  const explanation =
    end - first === matrix.rows
      ? `All of ${weightsLabel([matrix])} is zero, or the stage is skipped.`
      : `Rows ${first} to ${end - 1} of ${weightsLabel([matrix])} are zero.`;
  return [{ patch: () => transforming([matrix], { zeroRows: [first, end] }), explain: () => explanation }];
}

/** One wrong value moves one output by a multiple of one input, in every token. */
async function wrongValues(site: Site, stage: Stage, output: DenseRecording): Promise<TensorHypothesis[]> {
  if (output.rows.length < FEWEST_TOKENS) return [];
  const [matrix] = stage.weights;
  const input = { values: await inputOf(site, stage), width: matrix.columns };
  const expectedRows = output.rows.map((token) => rowOfToken(site.expected, token) as Float32Array);
  const errorsOf = (dim: number): number[] => expectedRows.map((wanted, row) => rowOf(output, row)[dim] - wanted[dim]);
  const sizes = Array.from({ length: Math.min(matrix.rows, output.width) }, (_, dim) => Math.hypot(...errorsOf(dim)));
  const typical = upperMedian(sizes);
  const rows = [...sizes.keys()].filter((dim) => sizes[dim] > 8 * typical);
  if (rows.length === 0 || rows.length > MOST_VALUES) return [];

  const set: NonNullable<WeightTransform['set']> = [];
  for (const row of rows) {
    const errors = errorsOf(row);
    let best = { column: 0, change: 0, explained: 0 };
    for (let column = 0; column < matrix.columns; column++) {
      const inputs = output.rows.map((token) => rowOf(input, token)[column]);
      const product = inputs.reduce((sum, value, index) => sum + value * errors[index], 0);
      const change = product / Math.hypot(...inputs) ** 2;
      if (change * product > best.explained) best = { column, change, explained: change * product };
    }
    const correct = (await matrix.readRows(row, 1))[best.column];
    set.push({ row, column: best.column, value: Math.fround(correct + best.change) });
  }
  const places = set.map(({ row, column, value }) => `[${row}, ${column}] is ${formatSetting(value)}`).join('; ');
  return [{ patch: () => transforming([matrix], { set }), explain: () => `In ${weightsLabel([matrix])}, ${places}.` }];
}
