import { roundToF16 } from '../../compute/floats.ts';
import { rowOf } from '../../trace/rows.ts';
import type { Precision, Recording } from '../../trace/trace.ts';

/**
 * Doppler keeps an F16 cache wherever the device allows, and its captures do not say whether it did. The first token
 * attends only to itself, so its attention is its cached value, rounding included. Without that, F16 is allowed for.
 */
export function guessKvPrecision(recordings: ReadonlyMap<string, Recording>): Precision {
  const firstRows = [...recordings]
    .filter(([name, { rows }]) => name.endsWith('.attention_core') && rows[0] === 0)
    .map(([, recording]) =>
      recording.kind === 'dense'
        ? [...rowOf(recording, 0)]
        : recording.samples.filter(({ token }) => token === 0).map(({ value }) => value),
    );
  // F16 values lie 1e-3 of their size apart. Dividing by the softmax's sum moves one by far less.
  const isOffGrid = (value: number): boolean => Math.abs(roundToF16(value) - value) > 1e-5 * Math.abs(value);
  return firstRows.some((row) => row.some(isOffGrid)) ? 'f32' : 'f16';
}
