import { isQuantized, storageNoise } from '../../formats/dtypes.ts';
import type { Finding } from '../../formats/finding.ts';
import { SEGMENT_VALUES } from '../../formats/scan-values.ts';
import { packingOf } from '../../model/patch/misread-packing.ts';
import type { Weight } from '../../model/weight.ts';
import { withSum } from '../../model/weights/derived-weight.ts';
import { count, percent } from '../../wording.ts';
import type { Calibration } from '../packed/calibration.ts';
import { describeStrayRows } from '../packed/describe-quantizer.ts';
import { recognizePacking } from '../packed/recognize-packing.ts';
import { CALIBRATED, ROUNDED, scalingIn, StepError } from '../packed/step-error.ts';
import { isOnGrid, SCALE_SLACK, slackOf, stepsOf } from '../packed/steps.ts';
import { adapterMistake, withMergeRounding, wrongShares } from './adapter-share.ts';
import { WeightDifference } from './difference.ts';
import { slabsOf, tensorLabel, transpose, withSlabs } from './matrix.ts';
import { recognizeMistake, TRANSPOSED, type Mistake, type Suspect } from './recognize.ts';
import { combineRoundings, roundingOf, type Rounding } from './rounding.ts';
import { sampleRows } from './sample-rows.ts';
import { measureTrainedChange } from './trained-change.ts';
import { fitUnstatedRounding } from './unstated-quantization.ts';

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
  /**
   * `quantized`: by more than its type says. `calibrated`: by more than rounding, as some quantizers move it.
   * `retrained`: every part has moved, in no way that was recognized.
   */
  change?: 'quantized' | 'calibrated' | 'retrained';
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
  calibration?: Calibration;
  /** Whether the source has been given the scales that the candidate has folded in. */
  isRescaled?: boolean;
}

interface MatrixVerdict {
  weight: WeightError;
  finding: Finding | null;
  quantization?: Rounding;
  fixed?: Weight;
}

const NAMED_ROWS = 5;
const SAMPLED_ROWS = 64;
/** A block type that is less far than this past its allowance may have a faulty quantizer, rather than a coarser past. */
const COARSER = 3;
/** Up to this many times the expected error, a matrix is taken to have been rounded and no more. */
const ONLY_ROUNDED = 1.1;
/** A mistake is named only if making it leaves less error than this. */
const MOST_OF_A_COPY = 0.5;

/** `onValues` hears how many values each step has compared, and may throw to cancel. */
export async function compareMatrix(pair: MatrixPair, onValues: (values: number) => void): Promise<MatrixVerdict> {
  const { candidate, source } = pair;
  if (candidate.columns !== source.columns || (candidate.rows !== source.rows && !pair.isVocabulary)) {
    return { weight: weightError(pair, { error: 1, allowance: 0 }), finding: wrongShape(pair) };
  }

  const isDequantized = pair.calibration === 'shown' && source.rows > 1 && (await isOnGrid(candidate));
  if (packingOf(candidate) ?? isDequantized) return compareInSteps(pair, onValues);

  const merged = withMergeRounding(roundingOf(candidate.stored.dtype, pair.offset), source, pair.offset);
  const own = pair.isRescaled ? combineRoundings(merged, relativeRounding(SCALE_SLACK)) : merged;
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

function relativeRounding(error: number): Rounding {
  return { allowed: (energy) => error * error * energy };
}

/** For a matrix whose steps are known. */
async function compareInSteps(pair: MatrixPair, onValues: (values: number) => void): Promise<MatrixVerdict> {
  const { candidate, source } = pair;
  const margins = pair.calibration ? CALIBRATED : ROUNDED;
  const measured = new StepError(margins, slackOf(source));
  const sides = [candidate, source, stepsOf(candidate)];
  for (const { firstRow, rowCount } of slabsOf(Math.min(candidate.rows, source.rows), source.columns)) {
    const [found, expected, steps] = await Promise.all(sides.map((side) => side.readRows(firstRow, rowCount)));
    measured.add(found, expected, steps, source.columns, firstRow);
    onValues(rowCount * source.columns);
  }
  const isFinite = Number.isFinite(measured.errorEnergy);
  const weight = weightError(pair, { error: isFinite ? measured.error : 1, allowance: measured.allowance || 0 });
  const isOnlyRounded = measured.isExplained && measured.excess < ONLY_ROUNDED;
  // A mistake in the groups may be no larger than what a calibrated quantizer is allowed.
  const misPacked = isOnlyRounded ? null : await recognizePacking(candidate, source, margins);
  if (misPacked) {
    const finding = mismatch(pair, misPacked, `As stored, its error is ${percent(weight.error)}.`);
    return { weight, finding, fixed: misPacked.fixed };
  }
  const misMerged = await findMisMerge(pair);
  if (misMerged) return { weight, finding: misMerged };
  if (measured.isExplained) {
    const change = pair.calibration && !isOnlyRounded ? 'calibrated' : undefined;
    return { weight: { ...weight, change }, finding: describeStrayRows(candidate, measured.strayRows) };
  }
  if (!isFinite) return { weight, finding: mismatch(pair, null, 'It holds NaN or infinity.') };

  // Damaged scales give steps that excuse too much, so the type's usual error stands in for them.
  const usual = packingOf(candidate) ? storageNoise(candidate.stored.dtype) : measured.allowance / margins.tensor;
  const rounding = relativeRounding(Math.min(MOST_OF_A_COPY, Math.hypot(margins.segment * usual, slackOf(source))));
  const difference = await measureRows(pair, rounding, () => {});
  const mistake = (await recognizeMistake({ ...pair, rounding, difference })) ?? scalingIn(measured);
  const trained = mistake ? null : await trainedChange(pair);
  return {
    weight: { ...weight, change: trained?.rank === null ? 'retrained' : undefined },
    finding: mismatch(
      pair,
      trained?.rank ? lowRank(trained.rank) : mistake,
      describeDifference(measured, weight.storage, source.rows),
    ),
  };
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
async function explainExcess(pair: MatrixPair, stated: Rounding, difference: WeightDifference): Promise<MatrixVerdict> {
  const { candidate, source } = pair;
  const isCoarser = !isQuantized(candidate.stored.dtype) || difference.error > COARSER * difference.allowance;
  const mayBeQuantized = source.rows > 1 && isCoarser;
  const quantization = mayBeQuantized ? fitUnstatedRounding(await sampleRows(candidate, source, SAMPLED_ROWS)) : null;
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
  const evidence = describeDifference(
    measured,
    isUnderQuantization ? 'quantization' : candidate.stored.dtype,
    source.rows,
  );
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
): Promise<WeightDifference> {
  const difference = new WeightDifference(rounding);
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

async function measureColumns({ candidate, source }: MatrixPair, rounding: Rounding): Promise<WeightDifference> {
  const { rows, columns } = source;
  const difference = new WeightDifference(rounding);
  for (let firstRow = 0; firstRow < rows; firstRow += SEGMENT_VALUES) {
    const rowCount = Math.min(SEGMENT_VALUES, rows - firstRow);
    const [found, expected] = await Promise.all([candidate, source].map((side) => side.readRows(firstRow, rowCount)));
    difference.add(transpose(found, columns), transpose(expected, columns), rowCount);
  }
  return difference;
}

function describeDifference(difference: WeightDifference | StepError, storage: string, rows: number): string {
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
    unpacking: mistake?.unpacking,
  };
}

/** Of the weights that share a tensor, such as GPT-2's Q, K and V. */
export function worstOf(weights: readonly WeightError[] = []): WeightError | undefined {
  return weights.toSorted((a, b) => b.error - a.error)[0];
}
