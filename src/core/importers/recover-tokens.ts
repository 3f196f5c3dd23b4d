import { EMBEDDINGS_WEIGHT } from '../model/graph/head.ts';
import { settingsOf } from '../model/graph/read-settings.ts';
import type { Model } from '../model/model.ts';
import { requireWeight } from '../model/weight.ts';
import { rowOfToken } from '../trace/rows.ts';
import type { Recording } from '../trace/trace.ts';

/** This many values of a row tell its token from any other, also at 4 bits. */
const DIMENSIONS = 64;
const SLAB_ROWS = 4096;

interface Clue {
  token: number;
  dims: number[];
  values: number[];
  best: { id: number; cosine: number };
}

/**
 * The token behind each row of a recording of the embeddings, by token index; absent where none is near. Cosines are
 * compared, so a wrong scale does not hide it. Where rows tie, as untrained ones do, the `likely` ID wins.
 */
export async function recoverTokens(
  model: Model,
  embeddings: Recording,
  likely: readonly number[],
): Promise<Map<number, number>> {
  const table = requireWeight(model.weights, EMBEDDINGS_WEIGHT);
  const clues = await cluesOf(model, embeddings);
  for (let firstRow = 0; firstRow < table.rows; firstRow += SLAB_ROWS) {
    const rowCount = Math.min(SLAB_ROWS, table.rows - firstRow);
    const slab = await table.readRows(firstRow, rowCount);
    for (const clue of clues) {
      for (let row = 0; row < rowCount; row++) {
        const id = firstRow + row;
        const cosine = cosineWith(clue, slab, row * table.columns) + (id === likely[clue.token] ? 1e-6 : 0);
        if (cosine > clue.best.cosine) clue.best = { id, cosine };
      }
    }
  }
  // Among a large vocabulary, some row comes near a handful of values by chance.
  const isNear = ({ dims, best }: Clue): boolean => best.cosine > (dims.length < 32 ? 0.9995 : 0.9);
  return new Map(clues.filter(isNear).map(({ token, best }) => [token, best.id]));
}

async function cluesOf({ spec, weights }: Model, embeddings: Recording): Promise<Clue[]> {
  const clues: Clue[] = [];
  for (const token of embeddings.rows.filter((row) => row < spec.maxPositions)) {
    const samples =
      embeddings.kind === 'sampled'
        ? embeddings.samples.filter((sample) => sample.token === token)
        : Array.from(rowOfToken(embeddings, token)?.subarray(0, DIMENSIONS) ?? [], (value, dim) => ({ dim, value }));
    const position =
      settingsOf(spec).learnedPositions && (await requireWeight(weights, 'embed_positions.weight').readRows(token, 1));
    const values = samples.map(({ dim, value }) => value - (position?.[dim] ?? 0));
    if (samples.length > 0) {
      clues.push({ token, dims: samples.map(({ dim }) => dim), values, best: { id: 0, cosine: -1 } });
    }
  }
  return clues;
}

function cosineWith({ dims, values }: Clue, slab: Float32Array, start: number): number {
  let product = 0;
  let own = 0;
  let other = 0;
  for (let index = 0; index < dims.length; index++) {
    const value = slab[start + dims[index]];
    product += values[index] * value;
    own += values[index] * values[index];
    other += value * value;
  }
  return product / Math.sqrt(own * other);
}
