// Sums that leave terms out, count them twice, or are kept in a narrow type.
import type { AttentionSpec, Heads } from '../../model/graph/settings.ts';
import type { InsideEdit } from '../../model/patch/stage-schema.ts';
import { readWhole } from '../../model/weight.ts';
import type { StageContext, WeightedStage } from '../operation.ts';
import { experts } from '../operations/experts.ts';
import { project } from '../operations/linear.ts';
import { kvHeadOf, visibleKeys, type AttentionInputs } from '../operations/plain-attention.ts';
import { capped } from '../operations/softcap.ts';
import { add } from '../operations/sum.ts';
import { rounderOf } from './narrow-types.ts';
import { editValues, isInRange } from './values.ts';

type Terms = InsideEdit['terms'];

/** How many times one of a token's `count` terms is counted. */
function timesCounted(terms: Terms, token: number, term: number, count: number): number {
  if (!terms || !isInRange(token, terms.tokens)) return 1;
  const isHit = terms.pastTiles ? term >= count - (count % terms.pastTiles) : isInRange(term, terms.range);
  return isHit ? terms.factor : 1;
}

/** The sum of the products, with its running total held as `narrow` says. */
function narrowDot(first: Float32Array, second: Float32Array, narrow: InsideEdit['narrow']): number {
  const round = rounderOf(narrow, 'sum');
  const { tile = 1, roundsTiles = false } = narrow ?? {};
  let total = 0;
  for (let start = 0; start < first.length; start += tile) {
    const end = Math.min(start + tile, first.length);
    let part = 0;
    for (let at = start; at < end; at++) part += first[at] * second[at];
    total = round(total + (roundsTiles ? round(part) : part));
  }
  return total;
}

export async function projectNarrowly(
  { weights: [matrix, bias] }: WeightedStage<'linear'>,
  input: Float32Array,
  narrow: InsideEdit['narrow'],
): Promise<Float32Array> {
  const { rows, columns } = matrix;
  const tokens = input.length / columns;
  const output = new Float32Array(tokens * rows);
  for (let row = 0; row < rows; row++) {
    const factors = await matrix.readRows(row, 1);
    for (let token = 0; token < tokens; token++) {
      output[token * rows + row] = narrowDot(input.subarray(token * columns, (token + 1) * columns), factors, narrow);
    }
  }
  return bias ? add(output, await readWhole(bias)) : output;
}

/** The sum of squares is wrong, and is still divided by the whole size. */
export async function normalizeWrongly(
  { settings, width, headDim, weights }: WeightedStage<'norm'>,
  input: Float32Array,
  { terms, narrow }: InsideEdit,
  firstToken: number,
): Promise<Float32Array> {
  const [weight, bias] = await Promise.all(weights.map(readWhole));
  const size = weight?.length ?? headDim ?? width;
  const output = new Float32Array(input.length);
  for (let start = 0; start < input.length; start += size) {
    const run = input.subarray(start, start + size);
    const mean = settings.kind === 'layer' ? run.reduce((sum, value) => sum + value / size, 0) : 0;
    const centred = run.map((value) => value - mean);
    const token = firstToken + Math.floor(start / width);
    const counted = centred.map((value, dim) => value * timesCounted(terms, token, dim, size));
    const scale = 1 / Math.sqrt(narrowDot(centred, counted, narrow) / size + settings.epsilon);
    for (let dim = 0; dim < size; dim++) {
      output[start + dim] = centred[dim] * scale * ((weight?.[dim] ?? 1) + settings.weightOffset) + (bias?.[dim] ?? 0);
    }
  }
  return output;
}

/** A query that is left with no key gives zeros. */
export function attendWrongly(
  { q, k, v, sinks, firstDecoded }: AttentionInputs,
  attention: AttentionSpec & Heads,
  { terms, narrow }: InsideEdit,
): Float32Array {
  const { numHeads, numKvHeads, headDim } = attention;
  const [queries, tokens] = [q.length / (numHeads * headDim), k.length / (numKvHeads * headDim)];
  const valueDim = v.length / (tokens * numKvHeads);
  const [roundScore, roundProbability] = [rounderOf(narrow, 'scores'), rounderOf(narrow, 'probabilities')];
  const output = new Float32Array(queries * numHeads * valueDim);
  for (let query = 0; query < queries; query++) {
    const token = tokens - queries + query;
    const [firstKey, endKey] = visibleKeys(token, tokens, attention, firstDecoded);
    const times = Array.from({ length: endKey }, (_, key) => timesCounted(terms, token, key, endKey));
    const keys = [...times.keys()].filter((key) => key >= firstKey && times[key] > 0);
    for (let head = 0; head < numHeads; head++) {
      const [at, kvHead] = [query * numHeads + head, kvHeadOf(head, attention, attention.kvMapping)];
      const scores = keys.map((key) => {
        const keyStart = (key * numKvHeads + kvHead) * headDim;
        let product = 0;
        for (let dim = 0; dim < headDim; dim++) product += q[at * headDim + dim] * k[keyStart + dim];
        return capped(roundScore(product * attention.scale), attention.softcap);
      });
      const sink = sinks?.[head] ?? -Infinity;
      const highest = scores.reduce((most, score) => Math.max(most, score), sink);
      const odds = scores.map((score, index) => times[keys[index]] * Math.exp(score - highest));
      const total = odds.reduce((sum, value) => sum + value, Math.exp(sink - highest));
      for (const [index, key] of keys.entries()) {
        const probability = roundProbability(odds[index] / total);
        const valueStart = (key * numKvHeads + kvHead) * valueDim;
        for (let dim = 0; dim < valueDim; dim++) output[at * valueDim + dim] += probability * v[valueStart + dim];
      }
    }
  }
  return output;
}

export async function mixWrongly(
  stage: WeightedStage<'experts'>,
  [input, shares]: Float32Array[],
  terms: NonNullable<Terms>,
  context: StageContext,
): Promise<Float32Array> {
  const { count, size } = stage.settings;
  if (terms.ranked) {
    const counted = shares.map((share, at) => {
      if (share === 0) return 0;
      const row = Math.floor(at / count);
      const rank = shares.subarray(row * count, (row + 1) * count).filter((other) => other > share).length;
      return share * timesCounted(terms, context.firstToken + row, rank, count);
    });
    return experts.run(stage, [input, counted], context);
  }
  const multiply = context.project ?? project;
  const edit = { scale: { factor: terms.factor, columns: terms.range } };
  const projectWrongly: StageContext['project'] = (values, weights) => {
    const isLast = weights[0].name.includes('.down_proj.');
    return multiply(isLast ? editValues({ values, width: size, firstToken: 0 }, edit) : values, weights);
  };
  return experts.run(stage, [input, shares], { ...context, project: projectWrongly });
}
