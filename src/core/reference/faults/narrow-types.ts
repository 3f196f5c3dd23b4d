// Values as a narrower type holds them.
import { peakOf } from '../../compute/arrays.ts';
import { roundToBf16, roundToF16 } from '../../compute/floats.ts';
import type { InsideEdit, NARROW_PARTS, NarrowFloat, HeldType } from '../../model/patch/stage-schema.ts';

type Rounder = (value: number) => number;

function roundHalfToEven(value: number): number {
  const nearest = Math.round(value);
  return nearest - value === 0.5 && nearest % 2 !== 0 ? nearest - 1 : nearest;
}

/** `least` is the exponent of the smallest normal value. Past `most` the type saturates. */
function smallFloat(mantissaBits: number, least: number, most: number, toWhole = roundHalfToEven): Rounder {
  return (value: number): number => {
    const step = 2 ** (Math.max(Math.floor(Math.log2(Math.abs(value))), least) - mantissaBits);
    return Math.max(-most, Math.min(toWhole(value / step) * step, most));
  };
}

const FLOAT_ROUNDERS: Record<NarrowFloat, Rounder> = {
  F16: roundToF16,
  BF16: roundToBf16,
  BF16_truncated: smallFloat(7, -126, Infinity, Math.trunc),
  F8_E4M3: smallFloat(3, -6, 448),
  F8_E5M2: smallFloat(2, -14, 57344),
};

const GGML_BLOCK = 32;

/** Each value becomes `origin` plus a whole number of steps, from `low` to `high`. */
interface Levels {
  origin: number;
  step: number;
  low: number;
  high: number;
}

function levelsOf(group: Float32Array, { type, bits = Number(type[1]) }: HeldType): Levels {
  const half = 2 ** (bits - 1);
  if (type === 'int' || type === 'Q8_0') return { origin: 0, step: peakOf(group) / (half - 1), low: -half, high: half };
  const least = group.reduce((found, value) => Math.min(found, value));
  const most = group.reduce((found, value) => Math.max(found, value));
  // The value of largest magnitude gets the one level that has no opposite.
  if (type.endsWith('_0')) {
    return { origin: 0, step: (-least > most ? least : most) / -half, low: -half, high: half - 1 };
  }
  return { origin: least, step: (most - least) / (2 * half - 1), low: 0, high: 2 * half - 1 };
}

function roundGroup(group: Float32Array, rounding: HeldType): void {
  const { origin, step, low, high } = levelsOf(group, rounding);
  const store = rounding.type.startsWith('Q') ? roundToF16 : Math.fround;
  const [storedOrigin, storedStep] = [store(origin), store(step)];
  for (let at = 0; at < group.length; at++) {
    const steps = step === 0 ? 0 : roundHalfToEven(Math.fround((group[at] - origin) / Math.fround(step)));
    group[at] = storedOrigin + storedStep * Math.max(low, Math.min(steps, high));
  }
}

/** The orthonormal Walsh-Hadamard transform of each run, which is its own inverse. */
function rotateRuns(values: Float32Array, length: number): void {
  for (let span = 1; span < length; span *= 2) {
    for (let at = 0; at < values.length; at++) {
      if (at & span) continue;
      const [first, second] = [values[at], values[at + span]];
      values[at] = (first + second) * Math.SQRT1_2;
      values[at + span] = (first - second) * Math.SQRT1_2;
    }
  }
}

/** `values` is [tokens, width]. */
export function heldAs(values: Float32Array, width: number, rounding: HeldType): Float32Array {
  const { type, group = type.startsWith('Q') ? GGML_BLOCK : width, rotation = 1 } = rounding;
  const held = values.slice();
  rotateRuns(held, rotation);
  if (type in FLOAT_ROUNDERS) {
    held.set(held.map(FLOAT_ROUNDERS[type as NarrowFloat]));
  } else {
    for (let start = 0; start < held.length; start += group) roundGroup(held.subarray(start, start + group), rounding);
  }
  rotateRuns(held, rotation);
  return held;
}

/** What one of the values inside an operation is rounded by: nothing, unless `narrow` lists it. */
export function rounderOf(narrow: InsideEdit['narrow'], part: (typeof NARROW_PARTS)[number]): Rounder {
  return narrow?.parts.includes(part) ? FLOAT_ROUNDERS[narrow.type] : (value) => value;
}
