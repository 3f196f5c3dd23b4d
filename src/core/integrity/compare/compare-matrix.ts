import { isQuantized } from '../../formats/dtypes.ts';
import type { Finding } from '../../formats/finding.ts';
import { SEGMENT_VALUES } from '../../formats/scan-values.ts';
import type { Weight } from '../../model/weight.ts';
import { withSum } from '../../model/weights/derived-weight.ts';
import { count, percent } from '../../wording.ts';
import { adapterMistake, withMergeRounding, wrongShares } from './adapter-share.ts';
import { Difference } from './difference.ts';
import { slabsOf, tensorLabel, transpose, withSlabs } from './matrix.ts';
import { recognizeMistake, TRANSPOSED, type Mistake, type Suspect } from './recognize.ts';
import { combineRoundings, roundingOf, type Rounding } from './rounding.ts';
import { sampleRows } from './sample-rows.ts';
import { measureTrainedChange } from './trained-change.ts';
import { fitQuantization } from './unstated-quantization.ts';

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
  /** `quantized`: by more than its type says. `retrained`: every part has moved, in no way that was recognized. */
  change?: 'quantized' | 'retrained';
}

export interface MatrixPair extends Pick<Suspect, 'candidate' | 'source' | 'siblings' | 'headDim'> {
  /** What a converter may add to each value before rounding it. */
  offset?: number;
  /** Whether a file may hold -exp of each value. */
  isLogarithm?: boolean;
  /** Whether the rows are tokens, of which either side may have spare ones. */
  isVocabulary?: boolean;
  /** What another matrix was found to have been through, beyond its type. A mistake may lie under the same. */
  likelyQuantization?: Rounding;
}

interface MatrixVerdict {
  weight: WeightError;
  finding: Finding | null;
  quantization?: Rounding;
}

const NAMED_ROWS = 5;
const SAMPLED_ROWS = 64;
/** A block type that is less far than this past its allowance may have a faulty quantizer, rather than a coarser past. */
const COARSER = 3;

/** `onValues` hears how many values each step has compared, and may throw to cancel. */
export async function compareMatrix(pair: MatrixPair, onValues: (values: number) => void): Promise<MatrixVerdict> {
  const { candidate, source } = pair;
  if (candidate.columns !== source.columns || (candidate.rows !== source.rows && !pair.isVocabulary)) {
    return { weight: weightError(pair, { error: 1, allowance: 0 }), finding: wrongShape(pair) };
  }

  const own = withMergeRounding(roundingOf(candidate.stored.dtype, pair.offset), source, pair.offset);
  const rounding = isQuantized(source.stored.dtype) ? combineRoundings(own, roundingOf(source.stored.dtype)) : own;
  let difference = await measureRows(pair, rounding, onValues);
  if (!difference.isExplained && candidate.rows === source.rows && [candidate, source].some(mayHaveColumnBlocks)) {
    const byColumns = await measureColumns(pair, rounding);
    if (byColumns.isExplained) difference = byColumns;
  }
  const misMerged = await findMisMerge(pair);
  if (misMerged) return { weight: weightError(pair, difference), finding: misMerged };
  if (difference.isExplained) return { weight: weightError(pair, difference), finding: null };
  if (!Number.isFinite(difference.errorEnergy)) {
    const weight = weightError(pair, { error: 1, allowance: difference.allowance });
    const orSign = pair.isLogarithm ? ", or a value that is not below zero where GGUF wants -exp of the source's" : '';
    return { weight, finding: mismatch(pair, null, `It holds NaN or infinity${orSign}.`) };
  }
  return explainExcess(pair, rounding, difference);
}

/** A share of the source's adapter is named only if the source, merged with that share, gives the candidate. */
async function findMisMerge(pair: MatrixPair): Promise<Finding | null> {
  const { candidate, source } = pair;
  const { adapter } = source;
  if (!adapter) return null;
  for (const share of await wrongShares(candidate, source, adapter)) {
    const { finding } = await compareMatrix({ ...pair, source: withSum(source, adapter.change, share - 1) }, () => {});
    if (finding?.severity !== 'error') {
      return mismatch(pair, adapterMistake(adapter, share), 'Nothing else differs in it.');
    }
  }
  return null;
}

function weightError(
  { candidate, source }: MatrixPair,
  { error, allowance }: Pick<WeightError, 'error' | 'allowance'>,
  change?: WeightError['change'],
): WeightError {
  return {
    name: source.name,
    tensor: candidate.stored.name,
    storage: candidate.stored.dtype,
    error,
    allowance,
    change,
  };
}

/** For a difference that the stated types do not explain. */
async function explainExcess(pair: MatrixPair, stated: Rounding, difference: Difference): Promise<MatrixVerdict> {
  const { candidate, source } = pair;
  const isCoarser = !isQuantized(candidate.stored.dtype) || difference.error > COARSER * difference.allowance;
  const mayBeQuantized = source.rows > 1 && isCoarser;
  const quantization = mayBeQuantized ? fitQuantization(await sampleRows(candidate, source, SAMPLED_ROWS)) : null;
  const assumed = quantization ?? (mayBeQuantized ? pair.likelyQuantization : undefined);
  const beyond = assumed && (await measureRows(pair, assumed, () => {}));
  if (quantization && beyond?.isExplained) {
    return { weight: weightError(pair, beyond, 'quantized'), finding: null, quantization };
  }

  const isUnderQuantization = assumed && beyond && !beyond.isExplained;
  const measured = isUnderQuantization ? beyond : difference;
  const mistake =
    (await recognizeMistake({ ...pair, rounding: stated, difference })) ??
    (isUnderQuantization
      ? await recognizeMistake({ ...pair, rounding: { ...assumed, excusesRow: undefined }, difference: beyond })
      : null);
  const trained = mistake || quantization ? null : await trainedChange(pair);
  const evidence = describeError(measured, isUnderQuantization ? 'quantization' : candidate.stored.dtype, source.rows);
  return {
    weight: weightError(pair, measured, trained?.rank === null ? 'retrained' : undefined),
    finding: mismatch(pair, trained?.rank ? lowRank(trained.rank) : mistake, evidence),
  };
}

async function trainedChange(pair: MatrixPair): ReturnType<typeof measureTrainedChange> {
  // A converter that works in BF16 moves a whole norm as well.
  const isRounded =
    pair.source.rows === 1 && (await measureRows(pair, roundingOf('BF16', pair.offset), () => {})).isExplained;
  return isRounded ? null : measureTrainedChange(pair.candidate, pair.source);
}

function lowRank(rank: number): Mistake {
  return {
    pattern: 'low-rank',
    rank,
    what: `differs from the source by a change of rank about ${rank}, as a LoRA adapter makes`,
    remedy: 'Check that both sides have the same adapter merged, once, and at the same scale (lora_alpha / r).',
  };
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

function describeError(difference: Difference, storage: string, rows: number): string {
  const { error, allowance } = difference;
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
  const what = mistake?.what ?? `differs from the source's ${tensorLabel(source)}`;
  const remedy = mistake?.remedy ?? 'Check that the source is the same revision, then convert it again.';
  return {
    code: 'weight-mismatch',
    severity: mistake?.pattern === 'rounded' ? 'warning' : 'error',
    message: `${tensorLabel(candidate)} ${what}. ${evidence} ${remedy}`,
    file: candidate.stored.spans[0]?.file,
    tensor: candidate.stored.name,
    weight: source.name,
    pattern: mistake?.pattern,
    rank: mistake?.rank,
  };
}

/** Of the weights that share a tensor, such as GPT-2's Q, K and V. */
export function worstOf(weights: readonly WeightError[] = []): WeightError | undefined {
  return weights.toSorted((a, b) => b.error - a.error)[0];
}
