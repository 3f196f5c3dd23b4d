// Between two traces, quantization shows in the first products: they are slightly off, in every token and in no one
// direction, although what they read is right.
import { rootMeanSquare } from '../../compute/arrays.ts';
import { rowDistance, sharedRows } from '../judging/distance.ts';
import type { Observations } from '../observations.ts';

/** The error of four-bit weights, over a whole layer. */
const MOST_ERROR = 0.2;
/** Under rounding, no row's error is far below the others', and nor is any product's. */
const LEAST_SHARE = 0.1;
/** Rounding leaves a tensor's size as it is, to within this share of its error. */
const MOST_SIZE_CHANGE = 0.5;

const BEFORE_PRODUCTS = /^(embeddings|input_norm)$/;
const PROJECTIONS = /^([qk]_proj|[qk]_pre_rope|v)$/;

/** The relative error of the first products, where a quantization would give it. Else null. */
export function quantizationIn({
  judgedStages,
  recordings,
}: Pick<Observations, 'judgedStages' | 'recordings'>): number | null {
  const withProducts = judgedStages.filter(({ step }) => !BEFORE_PRODUCTS.test(step));
  const [first] = withProducts;
  if (first?.status !== 'diverged' || first.layer !== 0) return null;
  const siblings = withProducts.filter(({ step, layer }) => layer === 0 && PROJECTIONS.test(step));
  const rows = (siblings.length > 0 ? siblings : [first]).flatMap(({ name, expected }) => {
    const recording = recordings.get(name);
    return recording?.kind === 'dense' && expected ? sharedRows(recording, expected) : [];
  });
  const distances = rows.map(rowDistance);
  const error = rootMeanSquare(distances);
  const sizeChange = rootMeanSquare(
    rows.map(({ actual, wanted }) => rootMeanSquare(actual) / rootMeanSquare(wanted) - 1),
  );
  const isEven = distances.every((distance) => distance > LEAST_SHARE * error);
  return error < MOST_ERROR && isEven && sizeChange < MOST_SIZE_CHANGE * error ? error : null;
}
