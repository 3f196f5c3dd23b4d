import { bf16ToF32, f16ToF32, f32ToBf16, f32ToF16, roundToBf16, roundToF16 } from '../../compute/floats.ts';
import { onceFor } from '../../once.ts';
import { escapePattern } from '../../plain-text.ts';
import { EMBEDDINGS_WEIGHT, hasTiedHead, HEAD_WEIGHT, withHead } from '../graph/head.ts';
import { headDimOf } from '../graph/read-settings.ts';
import type { Network } from '../model.ts';
import { readWhole, requireWeight, type Weight, type Weights } from '../weight.ts';
import { keptWeakly, withSum, withValues } from '../weights/derived-weight.ts';
import { pairedIndex, unpairedIndex } from '../weights/pair-order.ts';
import { badPatch } from './bad-patch.ts';
import { misreadBlocks } from './misread-blocks.ts';
import { unpackedAs } from './misread-packing.ts';
import { resplit } from './resplit.ts';
import type { NetworkPatch, WeightTransform } from './schema.ts';

/** The weights of each model that the patch names with `from`. */
export type Donors = ReadonlyMap<string, Weights>;

export function patchWeights(network: Network, transforms: NetworkPatch['weights'], donors: Donors): Weights {
  if (!transforms) return network.weights;
  const scalesAdapter = Object.values(transforms).some(({ adapterShare }) => adapterShare !== undefined);
  if (scalesAdapter && ![...network.weights.values()].some(({ adapter }) => adapter)) {
    throw badPatch('it sets adapterShare, but the model has no adapter.');
  }
  // A named weight's settings win over a pattern's.
  const patterns = Object.keys(transforms).sort((a, b) => Number(b.includes('*')) - Number(a.includes('*')));
  const byName = new Map<string, WeightTransform>();
  for (const pattern of patterns) {
    const { from } = transforms[pattern];
    const available = from === undefined ? network.weights : donors.get(from);
    const names = matchingNames(pattern, available ?? network.weights);
    if (names.length === 0) {
      throw badPatch(`it has no weight "${pattern}". Names look like "layers.0.o_proj.weight" or "lm_head.weight".`);
    }
    for (const name of names) byName.set(name, { ...byName.get(name), ...transforms[pattern] });
  }

  const weights = new Map(network.weights);
  for (const [name, transform] of byName) {
    if (!transform.drop) weights.set(name, derive(name, transform, network, donors));
    else if (name.endsWith('.bias')) weights.delete(name);
    else throw badPatch(`only a bias can be dropped, and ${name} is none.`);
  }
  return weights;
}

/** A * stands for any layer's number, or any expert's. */
export function matchingNames(pattern: string, weights: Weights): string[] {
  if (!pattern.includes('*')) return weights.has(pattern) ? [pattern] : [];
  const matcher = new RegExp(`^${pattern.split('*').map(escapePattern).join('\\d+')}$`);
  return [...weights.keys()].filter((name) => matcher.test(name));
}

/** The pattern, with the numbers that `name` has in the places of its stars. */
function withNumbersOf(name: string, pattern: string): string {
  const parts = name.split('.');
  return pattern
    .split('.')
    .map((part, index) => (part === '*' ? parts[index] : part))
    .join('.');
}

/** The same change gives the same object, so that a replay or a GPU that has met it need not compute or load it again. */
const derived = new WeakMap<Weight, Map<string, Weight>>();

function derive(name: string, transform: WeightTransform, network: Network, donors: Donors): Weight {
  const chosen = choose(name, transform, network, donors);
  const partner =
    transform.resplit && choose(name, { from: transform.from, use: transform.resplit.with }, network, donors);
  const shared = withAdapterShare(chosen, transform.adapterShare);
  const source = transform.resplit && partner ? resplit(shared, partner, transform.resplit) : shared;
  const renamed = source.name === name ? source : { ...source, name };
  const headDim = (): number => headDimOf(name, network.spec) ?? 2;
  const known = onceFor(derived, source, () => new Map());
  return onceFor(known, JSON.stringify([name, transform]), () => transformWeight(renamed, transform, headDim));
}

const shares = new WeakMap<Weight, Map<number, Weight>>();

/** An adapter need not change every layer that a pattern names. */
function withAdapterShare(weight: Weight, share = 1): Weight {
  if (!weight.adapter || share === 1) return weight;
  const { change } = weight.adapter;
  const known = onceFor(shares, weight, () => new Map());
  return onceFor(known, share, () => withSum(weight, change, share - 1));
}

function choose(name: string, { from, use }: WeightTransform, network: Network, donors: Donors): Weight {
  const sourceName = use ? withNumbersOf(name, use) : name;
  const weight = (from === undefined ? network.weights : donors.get(from))?.get(sourceName);
  if (!weight) throw badPatch(`${from ?? 'it'} has no weight "${sourceName}" to use for ${name}.`);
  const { rows, columns } = network.weights.get(name) ?? weight;
  if (weight.rows !== rows || weight.columns !== columns) {
    throw badPatch(`${sourceName} is ${weight.rows} x ${weight.columns}, but ${name} is ${rows} x ${columns}.`);
  }
  return weight;
}

function transformWeight(original: Weight, transform: WeightTransform, headDim: () => number): Weight {
  const { misread, reinterpret, transpose, reorder, reverse, fill, scale, zeroRows, set } = transform;
  let weight = misread ? misreadBlocks(original, misread) : original;
  if (transform.unpack) weight = unpackedAs(weight, transform.unpack);
  if (reinterpret) {
    const toBits = reinterpret.stored === 'F16' ? f32ToF16 : f32ToBf16;
    const fromBits = reinterpret.as === 'F16' ? f16ToF32 : bf16ToF32;
    weight = mapValues(weight, (value) => fromBits(toBits(value)));
  }
  if (transpose) weight = transposed(weight, transpose === 'inverse');
  if (reorder) weight = reordered(weight, reorder, headDim());
  if (reverse) weight = reversed(weight);
  if (fill !== undefined) weight = mapValues(weight, () => fill);
  if (scale !== undefined) weight = mapValues(weight, (value) => value * scale);
  const { add, round } = transform;
  if (add !== undefined) weight = mapValues(weight, (value) => value + add);
  if (round) weight = mapValues(weight, round === 'F16' ? roundToF16 : roundToBf16);
  if (zeroRows) weight = withZeroRows(weight, ...zeroRows);
  if (set) weight = withValuesSet(weight, set);
  return weight;
}

function mapValues(weight: Weight, change: (value: number) => number): Weight {
  return withValues(weight, async (firstRow, rowCount) => {
    const values = await weight.readRows(firstRow, rowCount);
    const changed = new Float32Array(values.length);
    // Not `map`, which allocates for each value.
    for (let index = 0; index < values.length; index++) changed[index] = change(values[index]);
    return changed;
  });
}

/** Value i of the result is value `sourceIndex(i)` of the weight, both counted row by row. */
function permuted(weight: Weight, sourceIndex: (index: number) => number): Weight {
  const readKept = keptWeakly(() => readWhole(weight));
  return withValues(weight, async (firstRow, rowCount) => {
    const whole = await readKept();
    const start = firstRow * weight.columns;
    const values = new Float32Array(rowCount * weight.columns);
    for (let index = 0; index < values.length; index++) values[index] = whole[sourceIndex(start + index)];
    return values;
  });
}

function transposed(weight: Weight, inverse: boolean): Weight {
  const [outer, inner] = inverse ? [weight.columns, weight.rows] : [weight.rows, weight.columns];
  return permuted(weight, (index) => (index % outer) * inner + Math.floor(index / outer));
}

function reordered(weight: Weight, direction: NonNullable<WeightTransform['reorder']>, headDim: number): Weight {
  // A bias is one row, with a value for each of its matrix's rows.
  const run = weight.rows === 1 ? 1 : weight.columns;
  if (((weight.rows * weight.columns) / run) % headDim !== 0) {
    throw badPatch(`${weight.name} is not made of heads of ${headDim} rows, so it cannot be reordered.`);
  }
  const sourceOutput = direction === 'to-adjacent' ? unpairedIndex : pairedIndex;
  return permuted(weight, (index) => sourceOutput(Math.floor(index / run), headDim) * run + (index % run));
}

function reversed(weight: Weight): Weight {
  const { columns } = weight;
  return withValues(weight, async (firstRow, rowCount) => {
    const values = (await weight.readRows(firstRow, rowCount)).slice();
    for (let start = 0; start < values.length; start += columns) values.subarray(start, start + columns).reverse();
    return values;
  });
}

function withZeroRows(weight: Weight, first: number, end: number): Weight {
  return withValues(weight, async (firstRow, rowCount) => {
    const offset = (row: number): number => Math.max(row - firstRow, 0) * weight.columns;
    return (await weight.readRows(firstRow, rowCount)).slice().fill(0, offset(first), offset(end));
  });
}

function withValuesSet(weight: Weight, changes: NonNullable<WeightTransform['set']>): Weight {
  if (changes.some(({ row, column }) => row >= weight.rows || column >= weight.columns)) {
    throw badPatch(`it sets a value outside ${weight.name}, which is ${weight.rows} x ${weight.columns}.`);
  }
  return withValues(weight, async (firstRow, rowCount) => {
    const values = (await weight.readRows(firstRow, rowCount)).slice();
    for (const { row, column, value } of changes) {
      if (row >= firstRow && row < firstRow + rowCount) values[(row - firstRow) * weight.columns + column] = value;
    }
    return values;
  });
}

/** Gives the logits from `from` on one value, by way of a head of its own with zero rows and a bias. */
export function fillLogits(network: Network, { from, value }: NonNullable<NetworkPatch['logitFill']>): Network {
  const { spec } = network;
  const head = requireWeight(network.weights, hasTiedHead(spec) ? EMBEDDINGS_WEIGHT : HEAD_WEIGHT);
  const biasShape = { ...head, name: 'lm_head.bias', rows: 1, columns: head.rows };
  const bias = withValues(biasShape, async () => new Float32Array(head.rows).fill(value, from));
  const weights = new Map(network.weights)
    .set(HEAD_WEIGHT, withZeroRows({ ...head, name: HEAD_WEIGHT }, from, head.rows))
    .set(bias.name, bias);
  return { spec: withHead(spec, { tiedHead: false }), weights };
}
