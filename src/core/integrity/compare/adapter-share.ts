// How much of an adapter a weight holds. An adapter often changes a matrix by less than quantization does, but
// rounding averages out along the one direction in which it is known to lie.
import { roundToBf16, roundToF16 } from '../../compute/floats.ts';
import { isQuantized } from '../../formats/dtypes.ts';
import type { Finding } from '../../formats/finding.ts';
import { describeShare, KNOWN_SCALES, MISSING_REMEDY, SCALE_REMEDY, shareOf } from '../../model/lora/scales.ts';
import type { Weight, WeightAdapter, Weights } from '../../model/weight.ts';
import { listSome } from '../../wording.ts';
import { slabsOf } from './matrix.ts';
import type { Mistake } from './recognize.ts';
import { combineRoundings, roundingOf, type Rounding } from './rounding.ts';

/** A fit is trusted to within this many of its standard deviations. */
const DEVIATIONS = 6;
/** And to within this share of itself: rounding is not quite independent of what is rounded. */
const SLACK = { float: 0.02, blocks: 0.05 };
/** No more rows are read once the deviation is below this. */
const ENOUGH = 0.002;
/** Two programs that add the same products in F32 end this near each other. */
const SUM_ERROR = 2 ** -19;
const ROUND: Record<string, (value: number) => number> = { F16: roundToF16, BF16: roundToBf16 };

/** An adapter is usually merged in its base's type, whatever type the result is then saved in. */
export function withMergeRounding(rounding: Rounding, { stored }: Weight, offset?: number): Rounding {
  if (!stored.adapter) return rounding;
  const ofSum: Rounding = { allowed: (energy) => SUM_ERROR ** 2 * energy };
  return combineRoundings(rounding, combineRoundings(ofSum, roundingOf(stored.adapter.baseType, offset)));
}

/** The shares of the adapter that the candidate may hold in place of 1, likeliest first. Empty where 1 fits. */
export async function wrongShares(candidate: Weight, source: Weight, adapter: WeightAdapter): Promise<number[]> {
  const { share, deviation, rounded } = await fitShare(candidate, source, adapter);
  const slack = isQuantized(candidate.stored.dtype) ? SLACK.blocks : SLACK.float;
  const isNear = (value: number): boolean =>
    Math.abs(share - value) <= DEVIATIONS * deviation + slack * Math.max(1, Math.abs(value));
  if (!Number.isFinite(deviation) || isNear(1) || isNear(rounded)) return [];

  const { lora } = adapter;
  const known = [0, ...(lora ? KNOWN_SCALES.map((scale) => shareOf(scale, lora)) : [])].filter(isNear);
  known.sort((a, b) => Math.abs(a - share) - Math.abs(b - share));
  return lora ? [...known, Number(share.toPrecision(3)), share] : known;
}

export function adapterMistake({ lora }: WeightAdapter, share: number): Mistake {
  return share === 0 || !lora
    ? { pattern: 'adapter-missing', what: "is the base's: the adapter is left out of it", remedy: MISSING_REMEDY }
    : { pattern: 'adapter-scale', what: `has the adapter merged ${describeShare(lora, share)}`, remedy: SCALE_REMEDY };
}

/** One line for all the weights that lack the adapter, since a list of findings is cut short. */
export function summarizeMissing(findings: readonly Finding[], source: Weights): Finding[] {
  const missing = new Set(findings.filter(({ pattern }) => pattern === 'adapter-missing').map(({ weight }) => weight));
  if (missing.size === 0) return [];
  const adapted = [...source.values()].filter(({ adapter }) => adapter);
  const lacking = adapted.filter(({ name }) => missing.has(name));
  const modules = new Set(lacking.map(({ stored }) => stored.name.replace(/^.*?\.\d+\.|\.weight$/g, '')));
  const message =
    lacking.length === adapted.length
      ? 'The adapter is not applied at all, as at a scale of 0.'
      : `The adapter is left out of ${lacking.length} of the ${adapted.length} weights that it changes, in ${listSome([...modules])}.`;
  return [{ code: 'weight-mismatch', severity: 'info', message }];
}

interface ShareFit {
  share: number;
  /** Not finite where the adapter changes nothing. */
  deviation: number;
  /** What a right merge gives once rounded to the base's type, which swallows small changes. */
  rounded: number;
}

/** Fits candidate - source to the adapter's change and to the source together, since quantizers shrink values slightly. */
async function fitShare(candidate: Weight, source: Weight, { change }: WeightAdapter): Promise<ShareFit> {
  const round = ROUND[source.stored.adapter?.baseType ?? ''] ?? Math.fround;
  // Sums of products of the change (c), the source (s), the candidate's error (e) and a right merge's (r).
  let cc = 0;
  let cs = 0;
  let ss = 0;
  let ec = 0;
  let es = 0;
  let ee = 0;
  let rc = 0;
  let count = 0;
  let fit: ShareFit = { share: 1, deviation: Infinity, rounded: 1 };
  for (const { firstRow, rowCount } of slabsOf(Math.min(candidate.rows, source.rows), source.columns)) {
    const [found, expected, changes] = await Promise.all(
      [candidate, source, change].map((weight) => weight.readRows(firstRow, rowCount)),
    );
    for (let at = 0; at < found.length; at++) {
      const error = found[at] - expected[at];
      cc += changes[at] * changes[at];
      cs += changes[at] * expected[at];
      ss += expected[at] * expected[at];
      ec += error * changes[at];
      es += error * expected[at];
      ee += error * error;
      rc += (round(expected[at]) - expected[at]) * changes[at];
    }
    count += found.length;
    const ownEnergy = cc - (cs * cs) / ss;
    const excess = (ec - (es * cs) / ss) / ownEnergy;
    const left = Math.max(0, ee - (es * es) / ss - excess * excess * ownEnergy);
    fit = { share: 1 + excess, deviation: Math.sqrt(left / count / ownEnergy), rounded: 1 + rc / cc };
    if (fit.deviation < ENOUGH) break;
  }
  return fit;
}
