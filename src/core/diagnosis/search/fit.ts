import type { Parameter } from './hypothesis.ts';

interface ParameterFit {
  value: number;
  /** The squared misfit. */
  loss: number;
}

interface FitOptions {
  gridPoints: number;
  /** Whether a loss is as good as the best, within what noise could change. */
  isAsGood(loss: number, best: number): boolean;
}

type Loss = (value: number) => Promise<number>;

const MOST_STEPS = 60;
/** The search ends when this many steps in a row have taken less than 1% off the loss. */
const PATIENCE = 6;
const GOLDEN_SHARE = 0.381966;

/** The parameter's best value, as round a one as fits. Null where that is the correct value. */
export async function fitParameter(
  parameter: Parameter,
  loss: Loss,
  options: FitOptions,
): Promise<ParameterFit | null> {
  if ('choices' in parameter) {
    const fits = await evaluate(parameter.choices, loss);
    return fits.length > 0 ? lowest(fits) : null;
  }
  const { low, high, logarithmic, likely = [], correct } = parameter;
  const [toAxis, fromAxis] = logarithmic ? [Math.log, Math.exp] : [Number, Number];
  const preferred = await evaluate(correct === undefined ? likely : [correct, ...likely], loss);
  const lossOnAxis: Loss = (position) => loss(fromAxis(position));

  const spacing = (toAxis(high) - toAxis(low)) / (options.gridPoints - 1);
  const grid = Array.from({ length: options.gridPoints }, (_, index) => toAxis(low) + index * spacing);
  const inRange = preferred.filter(({ value }) => value > low && value < high);
  const points = [
    ...(await evaluate(grid, lossOnAxis)),
    ...inRange.map((fit) => ({ ...fit, value: toAxis(fit.value) })),
  ]
    .sort((a, b) => a.value - b.value)
    .filter((point, index, sorted) => index === 0 || point.value - sorted[index - 1].value > 1e-9);
  const at = points.indexOf(lowest(points));
  const refined = await refine(points[at - 1] ?? points[at], points[at], points[at + 1] ?? points[at], lossOnAxis);
  const best = lowest([{ value: fromAxis(refined.value), loss: refined.loss }, ...preferred]);

  const favourite = preferred.find((fit) => options.isAsGood(fit.loss, best.loss));
  if (favourite) return favourite.value === correct ? null : favourite;
  for (let digits = 1; digits <= 6; digits++) {
    const value = Number(best.value.toPrecision(digits));
    const rounded = { value, loss: await loss(value) };
    if (options.isAsGood(rounded.loss, best.loss)) return rounded;
  }
  return best;
}

async function evaluate(values: readonly number[], loss: Loss): Promise<ParameterFit[]> {
  const fits: ParameterFit[] = [];
  for (const value of new Set(values)) fits.push({ value, loss: await loss(value) });
  return fits;
}

function lowest(fits: ParameterFit[]): ParameterFit {
  return fits.reduce((best, fit) => (fit.loss < best.loss ? fit : best));
}

/** Narrows a bracket, by the vertex of the parabola through it and by golden sections in turn. */
async function refine(left: ParameterFit, best: ParameterFit, right: ParameterFit, loss: Loss): Promise<ParameterFit> {
  let idleSteps = 0;
  for (let step = 0; step < MOST_STEPS && idleSteps < PATIENCE && right.value - left.value > 1e-9; step++) {
    const [toLeft, toRight] = [left.value - best.value, right.value - best.value];
    const [leftRise, rightRise] = [left.loss - best.loss, right.loss - best.loss];
    const vertex =
      (toLeft ** 2 * rightRise - toRight ** 2 * leftRise) / (2 * (toLeft * rightRise - toRight * leftRise));
    const golden = GOLDEN_SHARE * (toRight > -toLeft ? toRight : toLeft);
    const useVertex = step % 2 === 0 && vertex > toLeft && vertex < toRight && Math.abs(vertex) > 1e-10;
    const value = best.value + (useVertex ? vertex : golden);
    const next = { value, loss: await loss(value) };

    idleSteps = next.loss < 0.99 * best.loss ? 0 : idleSteps + 1;
    const isLeft = next.value < best.value;
    if (next.loss < best.loss) [left, best, right] = isLeft ? [left, next, best] : [best, next, right];
    else [left, right] = isLeft ? [next, right] : [left, next];
  }
  return best;
}
