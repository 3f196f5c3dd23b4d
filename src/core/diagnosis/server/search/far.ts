// Where a server's answers are garbage, they are usually flat too. Any patch that flattens the logits then comes nearer
// to them than a near miss of the true cause does. So there, the shape of a row and its spread are fitted apart.
import { rootMeanSquare } from '../../../compute/arrays.ts';
import type { Measured } from '../meter.ts';
import { errorOfRow, typical } from '../misfit.ts';
import { isScored, type Row } from '../passage.ts';

/** Past this error, little is left of the reference's log-probabilities. */
const FAR_NATS = 1.5;
/** In nats. Keeps the ratio of two spreads finite. */
const LEAST_SPREAD = 1e-3;

export function isFarOut(measured: Pick<Measured, 'passage' | 'logits'>[]): boolean {
  if (!measured.every(({ passage }) => isScored(passage))) return false;
  const errors = measured.flatMap(({ passage, logits }) => passage.rows.map((row, at) => errorOfRow(row, logits[at])));
  return typical(errors) > FAR_NATS;
}

/** One for each listed token, with the logits brought to the server's spread; then one for the spreads. In nats. */
export function farResidualsOf({ logprobs }: Row, logits: Float32Array): number[] {
  const [served, computed] = [centred(logprobs), centred(logits, logprobs.length)];
  const [spread, ownSpread] = [served, computed].map((values) => rootMeanSquare(values) + LEAST_SPREAD);
  const ofShape = served.map(
    (value, index) => (value - (computed[index] * spread) / ownSpread) / Math.sqrt(served.length),
  );
  return [...ofShape, spread * Math.log(spread / ownSpread)];
}

/** The loss of logits that have each row's spread and nothing of its shape. */
export function lossOfSpreadAlone(measured: Pick<Measured, 'passage'>[]): number {
  const spreads = measured.flatMap(({ passage }) =>
    passage.rows.map((row) => rootMeanSquare(centred(row.logprobs)) + LEAST_SPREAD),
  );
  return spreads.reduce((sum, spread) => sum + 2 * spread * spread, 0);
}

/** The first `count` values, less their mean. */
function centred(values: ArrayLike<number>, count = values.length): number[] {
  const first = Array.from({ length: count }, (_, index) => values[index]);
  const mean = first.reduce((sum, value) => sum + value, 0) / count;
  return first.map((value) => value - mean);
}
