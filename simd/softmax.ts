// A softmax that takes its scores a block at a time, so that a row of them is never held whole.
import { Argument } from './attention-arguments';
import { argument } from './layout';
import { exp, highestLane, sumLanes } from './vectors';

/** Two f32: the highest score so far, and the sum of the weights so far, which are relative to it. */
export const SOFTMAX_BYTES: usize = 8;

export function startSoftmax(state: usize, sink: f32): void {
  // Finite, so that a first block of minus infinities weighs nothing and is not NaN.
  const highest = max(sink, -f32.MAX_VALUE);
  store<f32>(state, highest);
  store<f32>(state, Mathf.exp(sink - highest), 4);
}

export function totalWeight(state: usize): f32 {
  return load<f32>(state, 4);
}

/** Whole vectors, so up to three values past `end`. */
export function scaleValues(start: usize, end: usize, factor: f32): void {
  const factors = f32x4.splat(factor);
  for (let at = start; at < end; at += 16) v128.store(at, f32x4.mul(v128.load(at), factors));
}

/** Moves each value up or down by a share of itself. The signs are those of `randomSign`, from `firstDraw` on. */
function disturb(start: usize, end: usize, firstDraw: i32): void {
  const share = argument(Argument.DisturbanceShare);
  if (share == 0) return;
  const draws = i32x4.add(i32x4.splat(firstDraw), i32x4(0, 1, 2, 3));
  let state = i32x4.add(i32x4.splat(argument(Argument.DisturbanceSeed)), i32x4.mul(draws, i32x4.splat(0x9e3779b9)));
  for (let at = start; at < end; at += 16) {
    let mixed = i32x4.mul(v128.xor(state, i32x4.shr_u(state, 16)), i32x4.splat(0x21f0aaad));
    mixed = i32x4.mul(v128.xor(mixed, i32x4.shr_u(mixed, 15)), i32x4.splat(0x735a2d97));
    const signedShare = v128.or(i32x4.splat(share), v128.andnot(i32x4.splat(0x80000000), mixed));
    v128.store(at, f32x4.mul(v128.load(at), f32x4.add(f32x4.splat(1), signedShare)));
    state = i32x4.add(state, i32x4.splat(4 * <i32>0x9e3779b9));
  }
}

/** Turns a block of products into weights in place. Returns what to multiply the earlier blocks' weights by. */
export function weighScores(start: usize, end: usize, firstDraw: i32, state: usize): f32 {
  scaleValues(start, end, reinterpret<f32>(argument(Argument.Scale)));
  const cap = reinterpret<f32>(argument(Argument.Softcap));
  if (cap != 0) for (let at = start; at < end; at += 4) store<f32>(at, cap * Mathf.tanh(load<f32>(at) / cap));
  disturb(start, end, firstDraw);
  v128.store(end, f32x4.splat(-Infinity));

  const earlierHighest = load<f32>(state);
  let lanes = f32x4.splat(earlierHighest);
  for (let at = start; at < end; at += 16) lanes = f32x4.pmax(lanes, v128.load(at));
  const highest = highestLane(lanes);
  let total = f32x4.splat(0);
  for (let at = start; at < end; at += 16) {
    const weights = inline.always(exp(f32x4.sub(v128.load(at), f32x4.splat(highest))));
    v128.store(at, weights);
    total = f32x4.add(total, weights);
  }
  disturb(start, end, firstDraw + argument(Argument.Tokens));

  const fading: f32 = highest == earlierHighest ? 1 : Mathf.exp(earlierHighest - highest);
  store<f32>(state, highest);
  store<f32>(state, fading * totalWeight(state) + sumLanes(total), 4);
  return fading;
}
