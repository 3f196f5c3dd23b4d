// Fits a parameter in few trials. Each trial gives every residual, not only their sum, so two trials give a line in
// the space of residuals, and the point on it that is nearest to zero is the next to try.
import type { Parameter } from '../../search/hypothesis.ts';

export type Range = Exclude<Parameter, { choices: number[] }>;

export interface Point {
  value: number;
  residuals: Float32Array;
  /** The sum of their squares. */
  loss: number;
}

/** Shares of the range, from the correct value. The smallest gives the direction of a slight fault. */
const STEPS = [1 / 32, -1 / 8, 1 / 8, -1 / 4, 1 / 4];
/** `far`: for an error so large that a step from the correct value says nothing of its direction. */
const GRID_POINTS = { thorough: 10, far: 8, plain: 4 };
export type Reach = keyof typeof GRID_POINTS;
/** A step stops this far towards a value that was tried and is worse. */
const FURTHEST_SHARE = 0.85;

function axisOf({ logarithmic }: Range): [(value: number) => number, (position: number) => number] {
  return logarithmic ? [Math.log, Math.exp] : [Number, Number];
}

/** In ascending order. A logarithmic axis has no place for zero. */
function alongAxis(range: Range, points: readonly Point[]): Point[] {
  const [toAxis] = axisOf(range);
  return points.filter(({ value }) => Number.isFinite(toAxis(value))).sort((a, b) => a.value - b.value);
}

export function startingValues(range: Range, reach: Reach): number[] {
  const { low, high, likely = [], correct } = range;
  const [toAxis, fromAxis] = axisOf(range);
  const span = toAxis(high) - toAxis(low);
  const count = reach !== 'plain' || correct === undefined ? GRID_POINTS[reach] : 0;
  const grid = Array.from({ length: count }, (_, index) => toAxis(low) + ((index + 0.5) * span) / count);
  const near = correct === undefined || reach === 'far' ? [] : STEPS.map((share) => toAxis(correct) + share * span);
  const spread = [...near, ...grid].map(fromAxis).filter((value) => value > low && value < high);
  return [...new Set([...likely, ...spread])].filter((value) => value !== correct);
}

export function lowest(points: readonly Point[]): Point {
  return points.reduce((best, point) => (point.loss < best.loss ? point : best));
}

/** The value to try next, with the loss that is expected of it. Null where there is no line to follow. */
export function nextValue(range: Range, tried: readonly Point[]): { value: number; loss: number } | null {
  const [toAxis, fromAxis] = axisOf(range);
  const points = alongAxis(range, tried);
  if (points.length < 2) return null;
  const best = lowest(points);
  const index = points.indexOf(best);
  const here = toAxis(best.value);
  const [least, most] = [points[index - 1]?.value ?? range.low, points[index + 1]?.value ?? range.high].map(
    (bound) => FURTHEST_SHARE * (toAxis(bound) - here),
  );
  const steps = [points[index - 1], points[index + 1]].flatMap((other) => {
    const distance = other ? toAxis(other.value) - here : 0;
    if (distance === 0) return [];
    let along = 0;
    let squares = 0;
    for (let at = 0; at < best.residuals.length; at++) {
      const slope = (other.residuals[at] - best.residuals[at]) / distance;
      along += slope * best.residuals[at];
      squares += slope * slope;
    }
    const step = Math.max(least, Math.min(most, -along / squares));
    return squares > 0
      ? [{ value: fromAxis(here + step), loss: best.loss + 2 * step * along + step * step * squares }]
      : [];
  });
  return steps.sort((a, b) => a.loss - b.loss)[0] ?? null;
}

/** The middle of the stretch where the residuals change most. A true value can hide there, between two that fit badly. */
export function steepestMiddle(range: Range, tried: readonly Point[]): number | null {
  const [toAxis, fromAxis] = axisOf(range);
  const points = alongAxis(range, tried);
  const stretches = points.slice(1).map((upper, index) => {
    const lower = points[index];
    const change = upper.residuals.reduce((sum, residual, at) => sum + (residual - lower.residuals[at]) ** 2, 0);
    return {
      middle: fromAxis((toAxis(lower.value) + toAxis(upper.value)) / 2),
      promise: change / (lower.loss + upper.loss),
    };
  });
  return stretches.sort((a, b) => b.promise - a.promise)[0]?.middle ?? null;
}

export type Interval = [least: number, most: number];

/** In standard errors. Rows of one answer share some of their rounding, so the true value can be a little outside. */
const INTERVAL_WIDTH = 3;

/**
 * The values that the noise cannot tell from `value`. The residuals of one row move together, so each row counts as one
 * observation. `rowSizes` says how many residuals each has.
 */
export function intervalAround(
  range: Range,
  tried: readonly Point[],
  value: number,
  rowSizes: number[],
): Interval | null {
  const [toAxis, fromAxis] = axisOf(range);
  const best = lowest(tried);
  const distanceTo = (point: Point): number => toAxis(point.value) - toAxis(best.value);
  const [nearest] = tried
    .filter((point) => Number.isFinite(distanceTo(point)) && distanceTo(point) !== 0)
    .sort((a, b) => Math.abs(distanceTo(a)) - Math.abs(distanceTo(b)));
  if (!nearest) return null;
  let at = 0;
  let along = 0;
  let scatter = 0;
  let squares = 0;
  for (const size of rowSizes) {
    let ofRow = 0;
    for (const end = at + size; at < end; at++) {
      const slope = (nearest.residuals[at] - best.residuals[at]) / distanceTo(nearest);
      ofRow += slope * best.residuals[at];
      squares += slope * slope;
    }
    along += ofRow;
    scatter += ofRow * ofRow;
  }
  if (squares === 0) return null;
  const [centre, reach] = [toAxis(best.value) - along / squares, (INTERVAL_WIDTH * Math.sqrt(scatter)) / squares];
  return [
    Math.min(value, Math.max(range.low, fromAxis(centre - reach))),
    Math.max(value, Math.min(range.high, fromAxis(centre + reach))),
  ];
}

/** Values that a config would hold, the plainest first. */
export function roundValues({ likely = [], correct }: Range, value: number): number[] {
  const near = likely.filter((one) => Math.abs(one - value) <= 0.3 * Math.abs(value));
  const rounded = [1, 2, 3].map((digits) => Number(value.toPrecision(digits)));
  return [...new Set([...near, ...rounded])].filter((one) => one !== correct);
}
