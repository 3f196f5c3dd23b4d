// A stage that writes over its input part by part, and so computes each part from those before.
import { badPatch } from '../../model/patch/bad-patch.ts';
import type { InsideEdit } from '../../model/patch/stage-schema.ts';
import { readWhole } from '../../model/weight.ts';
import type { StageContext, WeightedStage } from '../operation.ts';

type InPlace = NonNullable<InsideEdit['inPlace']>;
type Run = (input: Float32Array, context: StageContext) => Promise<Float32Array>;

/** The indexes up to `count`, in the groups and the order in which they are written. */
export function partsOf(count: number, { size, first = 0, every = count, backwards }: InPlace): number[][] {
  const indexes = Array.from({ length: count }, (_, index) => index);
  const parts = [
    ...Map.groupBy(indexes, (index) => Math.max(0, Math.floor(((index % every) - first) / size))).values(),
  ];
  return backwards ? parts.reverse() : parts;
}

export async function runInPlace(
  stage: WeightedStage,
  input: Float32Array,
  inPlace: InPlace,
  context: StageContext,
  run: Run,
): Promise<Float32Array> {
  const { name, width, operation, weights } = stage;
  if (operation === 'linear' && weights[0].columns !== width) {
    throw badPatch(`${name} cannot run in place, as its input is of another width.`);
  }
  if (operation === 'linear' && !inPlace.alongTokens) return projectInPlace(stage, input, inPlace);
  // A state is taken from the input before that is written over.
  const earlier = context.memory && new Map(context.memory);
  const right = await run(input, context);
  const rows = input.length / width;
  const promptRows = Math.max(0, Math.min((context.firstDecoded ?? Infinity) - context.firstToken, rows));
  const buffer = input.slice();
  for (const [index, part] of partsOf(inPlace.alongTokens ? promptRows : width, inPlace).entries()) {
    const output = index === 0 ? right : await run(buffer, { ...context, memory: earlier && new Map(earlier) });
    for (const line of part) {
      if (inPlace.alongTokens) buffer.set(output.subarray(line * width, (line + 1) * width), line * width);
      else for (let at = line; at < buffer.length; at += width) buffer[at] = output[at];
    }
  }
  if (inPlace.alongTokens) buffer.set(right.subarray(promptRows * width), promptRows * width);
  return buffer;
}

/** Each output is computed once, so that this costs one product however many parts there are. */
async function projectInPlace(
  { width, weights: [matrix, biasWeight] }: WeightedStage,
  input: Float32Array,
  inPlace: InPlace,
): Promise<Float32Array> {
  const bias = biasWeight && (await readWhole(biasWeight));
  const [buffer, output] = [input.slice(), new Float32Array(input.length)];
  for (const part of partsOf(width, inPlace)) {
    for (const column of part) {
      const factors = await matrix.readRows(column, 1);
      for (let start = 0; start < input.length; start += width) {
        let sum = bias ? bias[column] : 0;
        for (let at = 0; at < width; at++) sum += factors[at] * buffer[start + at];
        output[start + column] = sum;
      }
    }
    for (const column of part) {
      for (let at = column; at < buffer.length; at += width) buffer[at] = output[at];
    }
  }
  return output;
}
