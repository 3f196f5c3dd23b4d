import { FaultlineError } from '../errors.ts';
import type { LoraSettings, StoredTensor } from '../formats/artifact.ts';
import { onceFor } from '../once.ts';

/**
 * One parameter in the model's own conventions, whatever its file's: [out, in] row-major, Q and K rows in Hugging Face
 * order, fused projections split, and no +1 in a norm. A vector is one row. Nothing is read until asked for.
 *
 * A name is any `layers.N.`, the module that a block gives it, and `.weight` or `.bias`: `layers.3.q_proj.weight`.
 */
export interface Weight {
  readonly name: string;
  readonly rows: number;
  readonly columns: number;
  /** The tensor it comes from. Its `dtype` says how much rounding the values have been through. */
  readonly stored: StoredTensor;
  /** The type of `readPacked`'s bytes: the stored one, or F32 where a convention can only be undone on values. */
  readonly packedType: string;
  /** Rows in `packedType`, each padded to whole blocks. `into` is as in ByteSource. */
  readPacked(firstRow: number, rowCount: number, into?: Uint8Array): Promise<Uint8Array>;
  /** [rowCount, columns]. The caller must not modify it. */
  readRows(firstRow: number, rowCount: number): Promise<Float32Array>;
  /** Where the model is a base with an adapter that changes this weight. */
  readonly adapter?: WeightAdapter;
  /** Where `stored` has a packing: the same rows and columns of another tensor of its shape. */
  readonly viewOf?: (tensor: StoredTensor) => Weight;
}

export interface WeightAdapter {
  /** What the adapter has added, in the weight's own shape. */
  change: Weight;
  /** Null where the adapter holds the weight whole. */
  lora: LoraSettings | null;
}

export type Weights = ReadonlyMap<string, Weight>;

export function requireWeight(weights: Weights, name: string): Weight {
  const weight = weights.get(name);
  if (weight) return weight;
  throw new FaultlineError('missing-tensor', `The model has no weight ${name}. Run "faultline check" on it.`, {
    tensor: name,
  });
}

/** The weights that a stage names, less the biases that the model does not have. */
export function weightsOf(stage: { weights: string[] }, weights: Weights): Weight[] {
  return stage.weights.flatMap((name) =>
    name.endsWith('.bias') ? (weights.get(name) ?? []) : requireWeight(weights, name),
  );
}

const EXPERT_MODULE = /experts\.(\d+\.\w+)/;
const byModule = new WeakMap<readonly Weight[], Map<string, Weight[]>>();

/** Of the weights of an `experts` stage: each matrix of one expert, with any bias. */
export function matricesOfExpert(weights: readonly Weight[], expert: number): Record<'gate' | 'up' | 'down', Weight[]> {
  const moduleOf = ({ name }: Weight): string => EXPERT_MODULE.exec(name)?.[1] ?? '';
  const modules = onceFor(byModule, weights, () => Map.groupBy(weights, moduleOf));
  const [gate, up, down] = ['gate', 'up', 'down'].map((part) => modules.get(`${expert}.${part}_proj`) as Weight[]);
  return { gate, up, down };
}

/** Norms and biases are tiny, and needed by every pass, so each is read once. */
const vectors = new WeakMap<Weight, Float32Array>();

/** The caller must not modify the result. */
export async function readWhole(weight: Weight): Promise<Float32Array> {
  const values = vectors.get(weight) ?? (await weight.readRows(0, weight.rows));
  if (weight.rows === 1) vectors.set(weight, values);
  return values;
}

/** A search for a cause looks the same few rows up hundreds of times. */
const KEPT_ROWS = 1024;
const keptRows = new WeakMap<Weight, Map<number, Float32Array>>();

/** One row of a table. The caller must not modify it. */
export async function lookUpRow(table: Weight, row: number): Promise<Float32Array> {
  const kept = keptRows.get(table) ?? new Map<number, Float32Array>();
  const values = kept.get(row) ?? (await table.readRows(row, 1));
  if (kept.size >= KEPT_ROWS) kept.clear();
  keptRows.set(table, kept.set(row, values));
  return values;
}
