// What a type usually costs depends on the model: a small one loses far more than a large one. So it is measured, by
// running the reference with as much random noise in each matrix as rounding to that type gives.
import { rootMeanSquare } from '../../compute/arrays.ts';
import { isQuantized, storageNoise } from '../../formats/dtypes.ts';
import type { Weight } from '../../model/weight.ts';
import type { StageContext } from '../../reference/operation.ts';
import { project } from '../../reference/operations/linear.ts';
import type { Stage } from '../../reference/stages.ts';
import { jitterRuns, labelAt, seedOf, signsFor, type Signs } from '../judging/jitter.ts';
import type { NoiseModel } from '../judging/noise.ts';

/** Runtimes of quantized models also round a product's input, to eight bits or to BF16. */
const ACTIVATION_NOISE = { usual: 0.012, narrow: 0.03 };
const SAMPLED_ROWS = 8;

/** A value in the reference's own run, and in the run with noise. */
export type ExactAndNoisy = [exact: Float32Array, noisy: Float32Array];

/** Runs a stage in both. A product takes the rows of the two together, so its matrix is read and decoded once. */
export async function runBesideNoise(
  stage: Stage,
  inputs: ExactAndNoisy[],
  context: StageContext,
  noise: NoiseModel,
): Promise<ExactAndNoisy> {
  const sign = signsFor(labelAt(`usual ${stage.name}`, context.firstToken));
  if (stage.operation === 'linear' && !stage.faults && !stage.inF16) {
    const [[exact, noisy]] = inputs;
    const [output, toMove] = halves(await project(together([exact, noisy]), stage.weights));
    return [output, await withNoise(toMove, noisy, stage.weights[0], { noise, sign })];
  }

  const exact = await stage.run(
    inputs.map(([values]) => values),
    context,
  );
  const noisyInputs = inputs.map(([, values]) => values);
  const projectWithNoise = async (input: Float32Array, weights: Weight[]): Promise<Float32Array> =>
    withNoise(await project(input, weights), input, weights[0], { noise, sign });
  if (stage.operation === 'linear') return [exact, await projectWithNoise(noisyInputs[0], stage.weights)];

  const shares = stage.weights.filter(({ rows }) => rows > 1).map((matrix) => noiseOf(matrix, noise));
  const moduleNoise = {
    share: 0,
    productShare: Math.max(0, ...shares),
    eightBitBlock: 0,
    seed: seedOf(stage.name) >>> 0,
  };
  const output = await stage.run(noisyInputs, { ...context, project: projectWithNoise, moduleNoise });
  if (stage.operation !== 'embed' || shares.length === 0) return [exact, output];
  return [exact, jitterRuns(output, stage.width, (row) => shares[0] * rootMeanSquare(row), 0, sign)];
}

function together([first, second]: ExactAndNoisy): Float32Array {
  const both = new Float32Array(2 * first.length);
  both.set(first);
  both.set(second, first.length);
  return both;
}

function halves(both: Float32Array): ExactAndNoisy {
  return [both.subarray(0, both.length / 2), both.subarray(both.length / 2)];
}

function noiseOf(matrix: Weight, noise: NoiseModel): number {
  const { dtype } = noise.storageOf(matrix);
  const isNarrow = !['none', 'ggml'].includes(noise.products.activations);
  const ofInput = ACTIVATION_NOISE[isNarrow ? 'narrow' : 'usual'];
  return Math.hypot(isQuantized(dtype) ? storageNoise(dtype) : 0, noise.matrixNoise, ofInput);
}

/** The product of `input` and `matrix`, moved as far as noise in the matrix would move it. */
async function withNoise(
  product: Float32Array,
  input: Float32Array,
  matrix: Weight,
  { noise, sign }: { noise: NoiseModel; sign: Signs },
): Promise<Float32Array> {
  const { rows, columns } = matrix;
  const typical = rootMeanSquare(await matrix.readRows(rows >> 1, Math.min(SAMPLED_ROWS, rows >> 1) || 1));
  const perInput = noiseOf(matrix, noise) * typical * Math.sqrt(columns);
  const size = (_: Float32Array, token: number): number =>
    perInput * rootMeanSquare(input.subarray(token * columns, (token + 1) * columns));
  return jitterRuns(product, rows, size, 0, sign);
}
