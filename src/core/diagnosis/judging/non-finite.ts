import { allFinite } from '../../compute/arrays.ts';
import { chunksOf } from '../../trace/rows.ts';
import type { Recording } from '../../trace/trace.ts';

/** A logit below this has been masked, with minus infinity or with a large number that stands for it. */
export const MASKED_LOGIT = -1e4;

/** Whether any value or statistic of the step `name` is NaN or infinite. A masked logit does not count. */
export function holdsNonFinite(name: string, recording: Recording): boolean {
  const isWrong = (value: number): boolean => !Number.isFinite(value) && !(name === 'logits' && value === -Infinity);
  if (recording.kind === 'dense') {
    return chunksOf(recording).some((values) => !allFinite(values) && values.some(isWrong));
  }
  // The spread is left out: it adds nothing to the mean, and one masked logit makes it NaN.
  const { sum = 0, mean = 0, min = 0, max = 0 } = recording.summary ?? {};
  return [sum, mean, min, max].some(isWrong) || recording.samples.some(({ value }) => isWrong(value));
}
