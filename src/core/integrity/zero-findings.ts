// Tells the zeros that a failed write leaves from those that a model holds. A model's zeros are whole rows: unused
// tokens, dead neurons. A hole in a file knows nothing of rows, but keeps to the pages of the disk.
import type { StoredTensor } from '../formats/artifact.ts';
import { isQuantized } from '../formats/dtypes.ts';
import type { Finding } from '../formats/finding.ts';
import { valueCount } from '../formats/shape.ts';
import { count, formatBytes } from '../wording.ts';
import { sliceSpans } from './scan/plan.ts';
import type { TensorReading } from './scan/read-artifact.ts';
import { SHORTEST_RUN, type ZeroRun } from './scan/zero-runs.ts';
import { isLookupTable, isMask, mayBeAllZeros } from './tensor-roles.ts';

/** The values beside a zero row may begin or end with zero bytes of their own. */
const ROW_SLACK_BYTES = 64;
/** So may the one value beside a hole. */
const PAGE_SLACK_BYTES = 3;
/** Above this share of scattered zeros a tensor is pruned, and long runs come about by chance. */
const SPARSE_SHARE = 0.25;
const SHORTEST_HOLE_OF_WHOLE_ROWS = 4 * SHORTEST_RUN;
/** Past this share of zero rows, what is left cannot work. */
const MOST_ROWS = { table: 0.9, matrix: 0.5 };

/** `isVerified` says whether a file matched a hash, which rules out a hole made after it was written. */
export function judgeZeros(
  tensor: StoredTensor,
  reading: TensorReading,
  isVerified: (file: string) => boolean,
): Finding[] {
  const { zeroRuns: runs, statistics } = reading;
  const isSparse = !isQuantized(tensor.dtype) && (statistics?.zeros ?? 0) > SPARSE_SHARE;
  if (runs.length === 0 || isMask(tensor) || isSparse) return [];

  const { size } = tensor.bytes;
  const rowLength = tensor.layout === 'col' ? tensor.shape[0] : (tensor.shape.at(-1) ?? 1);
  const rows = valueCount(tensor.shape) / rowLength;
  const rowBytes = size / rows;
  const holes = runs.filter((run) => {
    if (rows > 1 && cutsRow(run, rowBytes)) return true;
    return !isVerified(placeOf(tensor, run.start).file) && keepsToPages(tensor, run);
  });
  if (holes.length > 0) return filesOf(tensor, holes).map((file) => holeFinding(tensor, holes, file));
  // Fused biases and fresh norms hold long runs of zeros.
  if (rows === 1 || mayBeAllZeros(tensor)) return [];

  const zeroRows = runs.reduce((sum, { start, end }) => sum + Math.floor((end - start) / rowBytes), 0);
  const base = { code: 'zero-filled', file: placeOf(tensor, runs[0].start).file, tensor: tensor.name } as const;
  const found = `${tensor.name} has ${count(zeroRows, 'row')} of zeros among its ${rows.toLocaleString('en-US')}`;
  const isTable = isLookupTable(tensor);
  if (zeroRows > rows * MOST_ROWS[isTable ? 'table' : 'matrix']) {
    const message = `${found}, so it was never written. Download or convert ${base.file} again.`;
    return [{ ...base, severity: 'error', message }];
  }
  if (isTable) {
    return [{ ...base, severity: 'info', message: `${found}, as is usual for unused tokens. Nothing needs doing.` }];
  }
  const message = `${found}. Pruned and dead neurons look like this. If the model has none, check it against its source.`;
  return [{ ...base, severity: 'warning', message }];
}

function cutsRow({ start, end }: ZeroRun, rowBytes: number): boolean {
  const [before, after] = [Math.ceil(start / rowBytes) * rowBytes - start, end % rowBytes];
  return Math.max(before, after) > ROW_SLACK_BYTES;
}

/** Both ends lie on a page's edge, apart from one that the tensor's own end hides. */
function keepsToPages(tensor: StoredTensor, { start, end }: ZeroRun): boolean {
  const { size } = tensor.bytes;
  if (end - start < SHORTEST_HOLE_OF_WHOLE_ROWS || (start === 0 && end === size)) return false;
  // A table's spare rows come last, and may begin on a page by chance.
  if (end === size && isLookupTable(tensor)) return false;
  // How many bytes the run has before its first whole page, and after its last.
  const early = -placeOf(tensor, start).offset & (SHORTEST_RUN - 1);
  const late = (placeOf(tensor, end - 1).offset + 1) % SHORTEST_RUN;
  return (start === 0 || early <= PAGE_SLACK_BYTES) && (end === size || late <= PAGE_SLACK_BYTES);
}

function placeOf(tensor: StoredTensor, byte: number): { file: string; offset: number } {
  return sliceSpans(tensor.spans, byte, 1)[0];
}

/** A run that strays over a shard's edge by a zero byte or two does not implicate that shard. */
function filesOf(tensor: StoredTensor, runs: ZeroRun[]): string[] {
  const spans = runs.flatMap(({ start, end }) => sliceSpans(tensor.spans, start, end - start));
  return [...new Set(spans.filter(({ size }) => size > ROW_SLACK_BYTES).map(({ file }) => file))];
}

function holeFinding(tensor: StoredTensor, holes: ZeroRun[], file: string): Finding {
  const spans = holes
    .flatMap(({ start, end }) => sliceSpans(tensor.spans, start, end - start))
    .filter((span) => span.file === file);
  const bytes = spans.reduce((sum, span) => sum + span.size, 0);
  const message =
    `${file} has ${formatBytes(bytes)} of zeros in ${tensor.name}, from byte ${spans[0].offset.toLocaleString('en-US')}, ` +
    'as an unfinished download or copy leaves. Download or copy it again.';
  return { code: 'zero-filled', severity: 'error', message, file, tensor: tensor.name };
}
