import { JOB_KIND, runJob } from '../compute/simd/jobs.ts';
import { simd } from '../compute/simd/module.ts';
import { FaultlineError } from '../errors.ts';
import { simdType } from '../formats/decode/simd.ts';
import { rowBytes } from '../formats/dtypes.ts';
import { packValues } from '../formats/scan-values.ts';
import type { Weight } from '../model/weight.ts';
import { once } from '../once.ts';
import type { Assistant } from './assistant.ts';
import { slabCache } from './slab-cache.ts';

/** Weights are read a slab of rows at a time, so no matrix needs to be held whole. */
const SLAB_BYTES = 8 * 2 ** 20;
const MAX_SLAB_ROWS = 4096;
/** Tokens go through in batches, so that a batch's input and one slab's output each fit in this. */
const BATCH_BYTES = 16 * 2 ** 20;
/** Keeps a slab small beside the cache. The widest layers of real models are a quarter of this. */
const MAX_COLUMNS = 2 ** 18;
const LONGEST_TURN_MS = 100;

const areas = once(() => ({ input: simd().reserve(BATCH_BYTES), output: simd().reserve(BATCH_BYTES) }));
/** Products share those areas and the cache, so each waits for the one before. */
let previousProduct: Promise<unknown> = Promise.resolve();
let lastTurn = 0;
let assistant: Assistant | null = null;

/** How a weight's rows reach the kernel. */
interface Slabs {
  weight: Weight;
  dtype: string;
  /** The SIMD module's number for `dtype`. */
  type: number;
  rowsPerSlab: number;
  /** Gives the slab's address. */
  load(firstRow: number): Promise<number>;
}

/**
 * input [tokens, weight.columns] times the transposed weight gives [tokens, weight.rows]. A token's result has the same
 * bits whatever other tokens come with it, and however many threads help.
 */
export function matmul(input: Float32Array, weight: Weight): Promise<Float32Array> {
  const product = previousProduct.then(() => {
    requireFitting(input, weight);
    return assistant ? assistant.multiply(input, weight, multiply) : multiply(input, weight);
  });
  previousProduct = product.then(letEventsThrough, letEventsThrough);
  return product;
}

/** This thread's products go through `helper` until `work` ends, unless they go through another already. */
export async function withAssistant<T>(helper: Assistant, work: () => Promise<T>): Promise<T> {
  assistant ??= helper;
  try {
    return await work();
  } finally {
    if (assistant === helper) assistant = null;
    await previousProduct;
  }
}

/** With every weight in the cache nothing would wait for the disk, and a request to cancel would never be heard. */
async function letEventsThrough(): Promise<void> {
  if (performance.now() - lastTurn < LONGEST_TURN_MS) return;
  await new Promise((resolve) => setTimeout(resolve));
  lastTurn = performance.now();
}

function requireFitting(input: Float32Array, { name, columns }: Weight): void {
  if (columns > MAX_COLUMNS) {
    throw new FaultlineError(
      'limit-exceeded',
      `${name} has ${columns} columns; Faultline runs at most ${MAX_COLUMNS}.`,
    );
  }
  if (!Number.isInteger(input.length / columns)) {
    throw new FaultlineError(
      'shape-mismatch',
      `${name} takes rows of ${columns} values, and was given ${input.length} values. Check the model's shapes.`,
    );
  }
}

async function multiply(input: Float32Array, weight: Weight): Promise<Float32Array> {
  const { rows, columns } = weight;
  const tokens = input.length / columns;
  const { STRIDE, STRIP_COLUMNS } = simd().kernels;
  const slabs = planSlabs(weight);
  const stagedRowBytes = Math.ceil(columns / STRIP_COLUMNS.value) * STRIDE.value;
  const tokensPerBatch = Math.floor(BATCH_BYTES / Math.max(stagedRowBytes, 4 * slabs.rowsPerSlab));
  const output = new Float32Array(tokens * rows);
  for (let first = 0; first < tokens && rows > 0; first += tokensPerBatch) {
    const batch = input.subarray(first * columns, (first + tokensPerBatch) * columns);
    await multiplyBatch(batch, slabs, output.subarray(first * rows));
  }
  return output;
}

/** A type that the module cannot decode goes in as F32. */
function planSlabs(weight: Weight): Slabs {
  const staysPacked = simdType(weight.packedType) !== undefined;
  const dtype = staysPacked ? weight.packedType : 'F32';
  const bytesOfRow = rowBytes(dtype, weight.columns);
  const panelRows: number = simd().kernels.PANEL_ROWS.value;
  const rowsPerSlab = panelRows * Math.max(1, Math.floor(Math.min(MAX_SLAB_ROWS, SLAB_BYTES / bytesOfRow) / panelRows));
  function load(firstRow: number): Promise<number> {
    const rowCount = Math.min(rowsPerSlab, weight.rows - firstRow);
    const read = async (into: Uint8Array): Promise<Uint8Array> =>
      staysPacked
        ? weight.readPacked(firstRow, rowCount, into)
        : packValues(await weight.readRows(firstRow, rowCount)).bytes;
    return slabCache().load({ weight, firstRow, size: rowCount * bytesOfRow, read });
  }
  return { weight, dtype, type: simdType(dtype) as number, rowsPerSlab, load };
}

async function multiplyBatch(batch: Float32Array, slabs: Slabs, output: Float32Array): Promise<void> {
  const { weight, rowsPerSlab } = slabs;
  const tokens = batch.length / weight.columns;
  simd().kernels.stageTokens(simd().copyIn(batch, areas().output), tokens, weight.columns, areas().input);
  let address = await slabs.load(0);
  for (let firstRow = 0; firstRow < weight.rows; firstRow += rowsPerSlab) {
    const nextRow = Math.min(firstRow + rowsPerSlab, weight.rows);
    const next = nextRow < weight.rows ? slabs.load(nextRow) : 0;
    try {
      multiplySlab(tokens, slabs, address, nextRow - firstRow, output.subarray(firstRow));
    } finally {
      address = await next;
    }
  }
}

/** `output` begins at the slab's first row, in the batch's first token. */
function multiplySlab(tokens: number, slabs: Slabs, address: number, rows: number, output: Float32Array): void {
  const instance = simd();
  const { PANEL_ROWS, STRIP_COLUMNS } = instance.kernels;
  const { weight, dtype, type } = slabs;
  const { columns } = weight;
  const area = areas();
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
