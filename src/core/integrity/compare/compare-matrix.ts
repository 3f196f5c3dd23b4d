import { SEGMENT_VALUES } from '../../compute/scan.ts';
import { isQuantized } from '../../formats/dtypes.ts';
import type { Weight } from '../../model/weight.ts';
import { count, percent } from '../../wording.ts';
import type { Finding } from '../finding.ts';
import { Difference } from './difference.ts';
import { slabsOf, transpose, withSlabs } from './matrix.ts';
import { recognizeMistake, TRANSPOSED, type Mistake, type Suspect } from './recognize.ts';
import { combineRoundings, roundingOf, type Rounding } from './rounding.ts';

export interface WeightError {
  /** In the model: `layers.0.q_proj.weight`. */
  name: string;
  /** In the candidate's file. */
  tensor: string;
  /** The candidate's type. */
  storage: string;
  /** The RMS of the difference from the source, over the source's RMS. */
  error: number;
  /** How much of that the storage type explains. */
  allowance: number;
}

export interface MatrixPair extends Pick<Suspect, 'candidate' | 'source' | 'siblings' | 'headDim'> {
  /** What a converter may add to each value before rounding it. */
  offset?: number;
  /** Whether the rows are tokens, of which either side may have spare ones. */
  isVocabulary?: boolean;
}

interface MatrixVerdict {
  weight: WeightError;
  finding: Finding | null;
}

const NAMED_ROWS = 5;

/** `onValues` hears how many values each step has compared, and may throw to cancel. */
export async function compareMatrix(pair: MatrixPair, onValues: (values: number) => void): Promise<MatrixVerdict> {
  const { candidate, source } = pair;
  const identity = { name: source.name, tensor: candidate.stored.name, storage: candidate.stored.dtype };
  if (candidate.columns !== source.columns || (candidate.rows !== source.rows && !pair.isVocabulary)) {
    return { weight: { ...identity, error: 1, allowance: 0 }, finding: wrongShape(pair) };
  }

  const own = roundingOf(candidate.stored.dtype, pair.offset);
  const rounding = isQuantized(source.stored.dtype) ? combineRoundings(own, roundingOf(source.stored.dtype)) : own;
  let difference = await measureRows(pair, rounding, onValues);
  if (!difference.isExplained && candidate.rows === source.rows && [candidate, source].some(mayHaveColumnBlocks)) {
    const byColumns = await measureColumns(pair, rounding);
    if (byColumns.isExplained) difference = byColumns;
  }
  const weight = { ...identity, error: difference.error, allowance: difference.allowance };
  if (difference.isExplained) return { weight, finding: null };

  const isFinite = Number.isFinite(difference.errorEnergy);
  const mistake = isFinite ? await recognizeMistake({ ...pair, rounding, difference }) : null;
  const evidence = isFinite ? describeError(weight, difference, source.rows) : 'It holds NaN or infinity.';
  return { weight: { ...weight, error: isFinite ? weight.error : 1 }, finding: mismatch(pair, mistake, evidence) };
}

async function measureRows(
  { candidate, source }: MatrixPair,
  rounding: Rounding,
  onValues: (values: number) => void,
): Promise<Difference> {
  const difference = new Difference(rounding);
  for (const slab of slabsOf(Math.min(candidate.rows, source.rows), source.columns)) {
    await withSlabs([candidate, source], slab, ([found, expected]) =>
      difference.addPacked(found, expected, slab, source.columns),
    );
    onValues(slab.rowCount * source.columns);
  }
  return difference;
}

/** A matrix that was transposed on loading shares its scales down its columns, so that is where its error is even. */
function mayHaveColumnBlocks({ stored, packedType }: Weight): boolean {
  return isQuantized(stored.dtype) && packedType !== stored.dtype;
}

async function measureColumns({ candidate, source }: MatrixPair, rounding: Rounding): Promise<Difference> {
  const { rows, columns } = source;
  const difference = new Difference(rounding);
  for (let firstRow = 0; firstRow < rows; firstRow += SEGMENT_VALUES) {
    const rowCount = Math.min(SEGMENT_VALUES, rows - firstRow);
    const [found, expected] = await Promise.all([candidate, source].map((side) => side.readRows(firstRow, rowCount)));
    difference.add(transpose(found, columns), transpose(expected, columns), rowCount);
  }
  return difference;
}

function describeError({ error, allowance, storage }: WeightError, difference: Difference, rows: number): string {
  const overall = `Its error is ${percent(error)}, and ${storage} explains ${percent(allowance)}`;
  const { badRows, badRowCount } = difference;
  if (badRowCount === 0 || badRowCount > rows / 2) return `${overall}.`;
  const named = badRows.slice(0, NAMED_ROWS).join(', ') + (badRowCount > NAMED_ROWS ? ', …' : '');
  return `${overall} overall, but not the error in ${count(badRowCount, 'row')} of ${rows} (${named}).`;
}

function wrongShape(pair: MatrixPair): Finding {
  const { candidate, source } = pair;
  const isTransposed = candidate.rows === source.columns && candidate.columns === source.rows;
  const shapes = `It is ${candidate.rows} x ${candidate.columns}, and ${source.rows} x ${source.columns} in the source.`;
  return mismatch(pair, isTransposed ? TRANSPOSED : null, shapes);
}

function mismatch({ candidate, source }: MatrixPair, mistake: Mistake | null, evidence: string): Finding {
  const what = mistake?.what ?? `differs from the source's ${source.stored.name}`;
  const remedy = mistake?.remedy ?? 'Check that the source is the same revision, then convert it again.';
  return {
    code: 'weight-mismatch',
    severity: mistake?.pattern === 'rounded' ? 'warning' : 'error',
    message: `${candidate.stored.name} ${what}. ${evidence} ${remedy}`,
    file: candidate.stored.spans[0]?.file,
    tensor: candidate.stored.name,
    weight: source.name,
    pattern: mistake?.pattern,
  };
}

/** Of the weights that share a tensor, such as GPT-2's Q, K and V. */
export function worstOf(weights: readonly WeightError[] = []): WeightError | undefined {
  return weights.toSorted((a, b) => b.error - a.error)[0];
}
