// What a correct quantization costs, in words.
import { formatNumber } from '../../wording.ts';
import type { Quality } from '../result.ts';

/** The most of each, as the mean KL divergence in nats. Q8_0 is about 0.001 on a large model, and Q2_K 0.4. */
const SIZES = [
  { most: 0.01, word: 'negligible' },
  { most: 0.1, word: 'small' },
  { most: 0.3, word: 'noticeable' },
  { most: 1, word: 'large' },
];

export function sizeOfLoss({ klDivergence }: Quality): string {
  return SIZES.find(({ most }) => klDivergence.mean <= most)?.word ?? 'severe';
}

/** A loss of this many times the usual one would look misjudged if it were plainly called usual. */
const HIGH_SIDE = 2;

/** Follows "which is". `loss` is the mean KL divergence that was measured. */
export function describeUsual(loss: number, { isUsual, klDivergence }: NonNullable<Quality['usual']>): string {
  const usual = loss > HIGH_SIDE * klDivergence ? 'on the high side of usual' : 'usual';
  const verdict = isUsual ? usual : 'more than is usual';
  return `${verdict} for its type on this model (about ${formatNumber(klDivergence, 2)})`;
}

export function describeLoss(quality: Quality): string {
  const size = `On this prompt, its quantization loss is ${sizeOfLoss(quality)} (KL divergence ${formatNumber(quality.klDivergence.mean, 2)})`;
  return quality.usual ? `${size}, which is ${describeUsual(quality.klDivergence.mean, quality.usual)}.` : `${size}.`;
}
