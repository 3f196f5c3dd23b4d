import { F16_MAX } from '../compute/floats.ts';
import type { StoredTensor } from '../formats/artifact.ts';
import { decodeValues, isQuantized, requireStorageType } from '../formats/dtypes.ts';
import type { Finding } from '../formats/finding.ts';
import { formatShape, valueCount } from '../formats/shape.ts';
import type { Task } from '../task.ts';
import { count, formatNumber } from '../wording.ts';
import { sliceSpans } from './scan/plan.ts';
import type { TensorReading } from './scan/read-artifact.ts';
import { isMask, isRopeTable } from './tensor-roles.ts';

const OUTLIER_RATIO = 10_000;
/** More than this many, or this share, are a feature of the tensor rather than a few stray values. */
const FEW = { values: 8, share: 0.01, blocks: 2 };
/** A smaller tensor has no typical size. */
const FEWEST_VALUES = 16;
/** F16 keeps three bits of a value this small. */
const F16_FADING = 2 ** -21;
const READ_BYTES = 1 << 20;

export async function judgeValues(tensor: StoredTensor, reading: TensorReading, task: Task): Promise<Finding[]> {
  const { statistics, nonFinite } = reading;
  const holdsWeights = isQuantized(tensor.dtype) || /^B?F\d/.test(tensor.dtype);
  if (!holdsWeights || isMask(tensor)) return [];
  const findings: Finding[] = [];
  if (nonFinite > 0) {
    const { place, value, file } = await findValues(tensor, (each) => !Number.isFinite(each), task, 1);
    const cause = isQuantized(tensor.dtype) ? ", from a block's scale" : '';
    const message =
      `${tensor.name} has ${count(nonFinite, 'value')} of NaN or infinity${cause}; the first is ${value} at ${place}. ` +
      `Download ${file} again. If it is the same, check its source, and convert to a type with more range.`;
    findings.push({ code: 'non-finite', severity: 'error', message, file, tensor: tensor.name });
  }
  if (!statistics || isRopeTable(tensor)) return findings;

  const { typical } = statistics;
  const largest = Math.max(-statistics.min, statistics.max);
  if (typical > 0 && largest > OUTLIER_RATIO * typical && valueCount(tensor.shape) >= FEWEST_VALUES) {
    findings.push(await outliers(tensor, typical, task));
  }
  const isWide = tensor.dtype === 'BF16' || tensor.dtype === 'F32';
  if (isWide && largest > F16_MAX) {
    findings.push(outsideF16(tensor, `reaches ${formatNumber(largest)}, which is infinity in F16`));
  } else if (tensor.dtype === 'BF16' && typical > 0 && typical < F16_FADING) {
    findings.push(
      outsideF16(tensor, `has a typical size of ${formatNumber(typical)}, which F16 rounds to almost nothing`),
    );
  }
  return findings;
}

async function outliers(tensor: StoredTensor, typical: number, task: Task): Promise<Finding> {
  const isOutlier = (value: number): boolean => Number.isFinite(value) && Math.abs(value) > OUTLIER_RATIO * typical;
  const { found, place, value, file } = await findValues(tensor, isOutlier, task);
  const { blockValues } = requireStorageType(tensor.dtype);
  const isFew = found <= Math.max(FEW.values, FEW.blocks * blockValues, FEW.share * valueCount(tensor.shape));
  const remedy = isFew
    ? `A flipped bit does this: download ${file} again, or check it against its source.`
    : 'So many may be meant: check it against its source.';
  const message =
    `${tensor.name} has ${count(found, 'value')} over 10,000 times its typical size of ${formatNumber(typical)}; ` +
    `the first is ${formatNumber(value)} at ${place}. ${remedy}`;
  return { code: 'outlier', severity: isFew ? 'error' : 'warning', message, file, tensor: tensor.name };
}

function outsideF16(tensor: StoredTensor, problem: string): Finding {
  const message = `${tensor.name} ${problem}. Keep it in ${tensor.dtype} or F32 when converting or loading.`;
  return { code: 'f16-range', severity: 'warning', message, file: tensor.spans[0].file, tensor: tensor.name };
}

interface FoundValues {
  found: number;
  /** These three are of the first. */
  value: number;
  place: string;
  file: string;
}

/** A second look at a tensor that the scan showed to hold such values. Stops once it has found `enough`. */
async function findValues(
  tensor: StoredTensor,
  matches: (value: number) => boolean,
  task: Task,
  enough = Infinity,
): Promise<FoundValues> {
  const { blockValues, blockBytes } = requireStorageType(tensor.dtype);
  const step = Math.floor(READ_BYTES / blockBytes) * blockBytes;
  const { size } = tensor.bytes;
  let found = 0;
  let firstIndex = 0;
  let value = NaN;
  for (let offset = 0; offset < size && found < enough; offset += step) {
    task.signal?.throwIfAborted();
    const bytes = await tensor.bytes.read(offset, Math.min(step, size - offset));
    const values = decodeValues(tensor.dtype, bytes, (bytes.length / blockBytes) * blockValues);
    for (let index = 0; index < values.length; index++) {
      if (!matches(values[index])) continue;
      found++;
      if (found > 1) continue;
      firstIndex = (offset / blockBytes) * blockValues + index;
      value = values[index];
    }
  }
  const [{ file }] = sliceSpans(tensor.spans, Math.floor(firstIndex / blockValues) * blockBytes, 1);
  return { found, value, file, place: formatShape(coordinates(tensor, firstIndex, blockValues)) };
}

/** `index` counts stored values, with any padding. */
function coordinates({ shape, layout }: StoredTensor, index: number, blockValues: number): number[] {
  const stored = layout === 'col' ? shape.toReversed() : [...shape];
  if (layout) stored[1] = Math.ceil(stored[1] / blockValues) * blockValues;
  const place = stored.map((length, axis) => Math.floor(index / valueCount(stored.slice(axis + 1))) % length);
  return layout === 'col' ? place.reverse() : place;
}
