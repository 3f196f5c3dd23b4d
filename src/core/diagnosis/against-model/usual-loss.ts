// What a type usually costs depends on the model: a small one loses far more than a large one. So it is measured, by
// running the reference with as much random noise in each matrix as rounding to that type gives.
import { joinRows, rootMeanSquare } from '../../compute/arrays.ts';
import { isQuantized, storageNoise } from '../../formats/dtypes.ts';
import { HEAD } from '../../model/graph/head.ts';
import type { Model } from '../../model/model.ts';
import { lastReads } from '../../model/spec.ts';
import type { Weight } from '../../model/weight.ts';
import { project } from '../../reference/operations/linear.ts';
import { allStages, type Stage } from '../../reference/stages.ts';
import { advance, type Task } from '../../task.ts';
import { jitterRuns, seedOf, signsFor } from '../ladder/jitter.ts';
import type { NoiseModel } from '../ladder/noise.ts';

/** Runtimes of quantized models also round a product's input, to eight bits or to BF16. */
const ACTIVATION_NOISE = { usual: 0.012, narrow: 0.03 };
const SAMPLED_ROWS = 8;

/** The logits of the tokens at `rows`: [rows, vocabulary]. */
export async function logitsUnderUsualNoise(
  reference: Model,
  noise: NoiseModel,
  { tokens, rows }: { tokens: readonly number[]; rows: readonly number[] },
  task: Task,
): Promise<Float32Array> {
  const stages = allStages(reference);
  const freed = lastReads(stages);
  const outputs = new Map<string, Float32Array>();
  for (const [index, stage] of stages.entries()) {
    advance(task, { label: 'Measuring what the type usually costs', done: index, total: stages.length });
    let inputs = stage.inputs.map((name) => outputs.get(name) as Float32Array);
    if (stage.name === HEAD) {
      const width = inputs[0].length / tokens.length;
      inputs = [joinRows(rows.map((row) => inputs[0].subarray(row * width, (row + 1) * width)))];
    }
    const output = await runWithNoise(stage, inputs, tokens, noise);
    for (const name of freed[index]) outputs.delete(name);
    outputs.set(stage.name, output);
  }
  return outputs.get('logits') as Float32Array;
}

function noiseOf(matrix: Weight, noise: NoiseModel): number {
  const { dtype } = noise.storageOf(matrix);
  const isNarrow = !['none', 'ggml'].includes(noise.products.activations);
  const ofInput = ACTIVATION_NOISE[isNarrow ? 'narrow' : 'usual'];
  return Math.hypot(isQuantized(dtype) ? storageNoise(dtype) : 0, noise.matrixNoise, ofInput);
}

async function runWithNoise(
  stage: Stage,
  inputs: Float32Array[],
  tokens: readonly number[],
  noise: NoiseModel,
): Promise<Float32Array> {
  const sign = signsFor(`usual ${stage.name}`);
  async function projectWithNoise(input: Float32Array, weights: Weight[]): Promise<Float32Array> {
    const [matrix] = weights;
    const { rows, columns } = matrix;
    const typical = rootMeanSquare(await matrix.readRows(rows >> 1, Math.min(SAMPLED_ROWS, rows >> 1) || 1));
    const perInput = noiseOf(matrix, noise) * typical * Math.sqrt(columns);
    const size = (_: Float32Array, token: number): number =>
      perInput * rootMeanSquare(input.subarray(token * columns, (token + 1) * columns));
    return jitterRuns(await project(input, weights), rows, size, 0, sign);
  }
  if (stage.operation === 'linear') return projectWithNoise(inputs[0], stage.weights);

  const shares = stage.weights.filter(({ rows }) => rows > 1).map((matrix) => noiseOf(matrix, noise));
  const moduleNoise = {
    share: 0,
    productShare: Math.max(0, ...shares),
    eightBitBlock: 0,
    seed: seedOf(stage.name) >>> 0,
  };
  const output = await stage.run(inputs, { tokens, firstToken: 0, project: projectWithNoise, moduleNoise });
  if (stage.operation !== 'embed' || shares.length === 0) return output;
  return jitterRuns(output, stage.width, (row) => shares[0] * rootMeanSquare(row), 0, sign);
}
