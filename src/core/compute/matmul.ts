import { FaultlineError } from '../errors.ts';
import { rowBytes } from '../formats/dtypes.ts';
import type { Weight } from '../model/weight.ts';
import { simdType } from './simd/decode.ts';
import { JOB_KIND, runJob } from './simd/jobs.ts';
import { once, simd } from './simd/module.ts';
import { slabCache } from './simd/slab-cache.ts';

/** Weights are read a slab of rows at a time, so no matrix needs to be held whole. */
const SLAB_BYTES = 8 * 2 ** 20;
const MAX_SLAB_ROWS = 4096;
/** Tokens go through in batches, so that a batch's input and one slab's output each fit in this. */
const BATCH_BYTES = 32 * 2 ** 20;
/** One row of input must fit in a batch. The widest layers of real models are a tenth of this. */
const MAX_COLUMNS = 2 ** 20;

const LONGEST_TURN_MS = 100;
let lastTurn = 0;

/** `staged` is the batch that `input` holds now: products may interleave while they wait for their weights. */
const areas = once(() => ({
  input: simd().reserve(BATCH_BYTES),
  output: simd().reserve(BATCH_BYTES),
  staged: null as Float32Array | null,
}));

/** How a weight's rows reach the kernel. */
interface Slabs {
  weight: Weight;
  dtype: string;
  type: number;
  rowsPerSlab: number;
  read(firstRow: number): Promise<Uint8Array>;
}

/**
 * input [tokens, weight.columns] times the transposed weight gives [tokens, weight.rows]. A token's result has the same
 * bits whatever other tokens come with it, and however many threads help.
 */
export async function matmul(input: Float32Array, weight: Weight): Promise<Float32Array> {
  const { rows, columns } = weight;
  if (columns > MAX_COLUMNS) {
    throw new FaultlineError(
      'limit-exceeded',
      `${weight.name} has ${columns} columns; Faultline runs at most ${MAX_COLUMNS}.`,
    );
  }
  const tokens = input.length / columns;
  if (!Number.isInteger(tokens)) {
    throw new FaultlineError(
      'shape-mismatch',
      `${weight.name} takes rows of ${columns} values, and was given ${input.length} values. Check the model's shapes.`,
    );
  }
  const { STRIDE, STRIP_COLUMNS } = simd().kernels;
  const slabs = slabsOf(weight);
  const stagedRowBytes = Math.ceil(columns / STRIP_COLUMNS.value) * STRIDE.value;
  const tokensPerBatch = Math.floor(BATCH_BYTES / Math.max(stagedRowBytes, 4 * columns, 4 * slabs.rowsPerSlab));
  const output = new Float32Array(tokens * rows);
  for (let first = 0; first < tokens; first += tokensPerBatch) {
    const batch = input.subarray(first * columns, (first + tokensPerBatch) * columns);
    await multiplyBatch(batch, slabs, output.subarray(first * rows));
  }
  return output;
}

function slabsOf(weight: Weight): Slabs {
  const packedType = simdType(weight.packedType);
  const dtype = packedType === undefined ? 'F32' : weight.packedType;
  const panelRows: number = simd().kernels.PANEL_ROWS.value;
  const fittingRows = Math.min(MAX_SLAB_ROWS, SLAB_BYTES / rowBytes(dtype, weight.columns));
  const rowsPerSlab = panelRows * Math.max(1, Math.floor(fittingRows / panelRows));
  return {
    weight,
    dtype,
    type: packedType ?? 0,
    rowsPerSlab,
    async read(firstRow) {
      const rowCount = Math.min(rowsPerSlab, weight.rows - firstRow);
      if (packedType !== undefined) return weight.readPacked(firstRow, rowCount);
      const values = await weight.readRows(firstRow, rowCount);
      return new Uint8Array(values.buffer, values.byteOffset, values.byteLength);
    },
  };
}

async function multiplyBatch(batch: Float32Array, slabs: Slabs, output: Float32Array): Promise<void> {
  const { weight, rowsPerSlab } = slabs;
  const cache = slabCache();
  let readAhead: Promise<Uint8Array> | undefined;
  for (let firstRow = 0; firstRow < weight.rows; firstRow += rowsPerSlab) {
    await letEventsThrough();
    const address =
      cache.find(weight, firstRow) ?? cache.add(weight, firstRow, await (readAhead ?? slabs.read(firstRow)));
    const nextRow = firstRow + rowsPerSlab;
    readAhead = nextRow < weight.rows && cache.find(weight, nextRow) === undefined ? slabs.read(nextRow) : undefined;
    // A failed read is reported when its turn comes, unless something else has failed by then.
    readAhead?.catch(() => {});
    multiplySlab(batch, slabs, address, Math.min(rowsPerSlab, weight.rows - firstRow), output.subarray(firstRow));
  }
}

/** `output` begins at the slab's first row, in the batch's first token. */
function multiplySlab(batch: Float32Array, slabs: Slabs, address: number, rows: number, output: Float32Array): void {
  const instance = simd();
  const { PANEL_ROWS, STRIP_COLUMNS } = instance.kernels;
  const { weight, dtype, type } = slabs;
  const { columns } = weight;
  const tokens = batch.length / columns;
  const area = areas();
  if (area.staged !== batch) {
    instance.kernels.stageTokens(instance.copyIn(batch, area.output), tokens, columns, area.input);
    area.staged = batch;
  }
  const panels = Math.ceil(rows / PANEL_ROWS.value);
  const [bytesOfRow, bytesOfStrip] = [rowBytes(dtype, columns), rowBytes(dtype, STRIP_COLUMNS.value)];
  runJob({
    kind: JOB_KIND.matmul,
    arguments: [type, address, bytesOfRow, bytesOfStrip, rows, columns, area.input, tokens, area.output],
    units: panels,
    multiplications: tokens * rows * columns,
  });
  const paddedRows = panels * PANEL_ROWS.value;
  const products = instance.floats(area.output, tokens * paddedRows);
  for (let token = 0; token < tokens; token++) {
    output.set(products.subarray(token * paddedRows, token * paddedRows + rows), token * weight.rows);
  }
}

/** With every weight in the cache nothing would wait for the disk, and a request to cancel would never be heard. */
async function letEventsThrough(): Promise<void> {
  if (performance.now() - lastTurn < LONGEST_TURN_MS) return;
  await new Promise((resolve) => setTimeout(resolve));
  lastTurn = performance.now();
}
