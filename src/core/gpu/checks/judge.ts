import { roundToF16 } from '../../compute/floats.ts';
import type { KernelName } from '../../config/kernels.ts';
import { formatNumber } from '../../wording.ts';
import { readTensor, type KernelSite, type GpuTensor } from '../operations.ts';
import type { KernelTrial } from './trials.ts';

/** F32 sums of a few thousand terms, in any order, and a device's exp stay well inside this. */
const F32_ALLOWANCE = 2e-5;
/** One step of F16, for a value that falls on the other side of a rounding edge. */
const F16_ALLOWANCE = 2 ** -10;
/** These only move values, or add two of them. */
const EXACT_OPERATIONS: readonly KernelName[] = ['kv_store', 'residual', 'select', 'sample'];

export interface Agreement {
  passed: boolean;
  /** The worst row's relative error. Null where the two differ in a way that has no size, such as a NaN. */
  error: number | null;
  allowance: number;
  /** The value furthest from the CPU's in the worst row, as text because it may not be finite. */
  worst: { row: number; column: number; cpu: string; gpu: string };
  /** Why it failed. */
  problem: string | null;
}

export async function runOnGpu(trial: KernelTrial, site: KernelSite, encode: () => GpuTensor): Promise<Float32Array> {
  let output: Float32Array = new Float32Array();
  await site.commands.run(() => readTensor(site.commands, encode(), (values) => (output = values)));
  site.commands.buffers.reclaim('storage');
  return trial.decode?.(output) ?? output;
}

/**
 * Each row's error is relative to that row's size, or to `floor` if that is larger. NaN and infinities must be in the
 * same places.
 */
export function judgeKernel(
  gpu: Float32Array,
  exact: Float32Array,
  { operation, width, isF16, floor = 0 }: { operation: KernelName; width: number; isF16: boolean; floor?: number },
): Agreement {
  const cpu = isF16 ? exact.map(roundToF16) : exact;
  const rounding = isF16 ? F16_ALLOWANCE : F32_ALLOWANCE;
  const allowance = EXACT_OPERATIONS.includes(operation) ? 0 : rounding;
  const verdict = (index: number, error: number | null, reason: string | null): Agreement => {
    const [row, column] = [Math.floor(index / width), index % width];
    const worst = { row, column, cpu: cpu[index].toPrecision(7), gpu: gpu[index].toPrecision(7) };
    const problem =
      reason && `${reason}: row ${row}, column ${column} is ${worst.gpu}, and the CPU gives ${worst.cpu}.`;
    return { passed: reason === null, error, allowance, worst, problem };
  };

  let worstError = 0;
  let worstIndex = 0;
  for (let start = 0; start < cpu.length; start += width) {
    let errorSquares = 0;
    let squares = 0;
    let largest = 0;
    let largestAt = start;
    for (let index = start; index < start + width; index++) {
      if (!Number.isFinite(cpu[index]) || !Number.isFinite(gpu[index])) {
        if (!Object.is(cpu[index], gpu[index])) return verdict(index, null, 'NaN or infinity differs');
        continue;
      }
      if (isF16 && roundToF16(gpu[index]) !== gpu[index]) return verdict(index, null, 'A value is not rounded to F16');
      const difference = Math.abs(gpu[index] - cpu[index]);
      if (difference > largest) [largest, largestAt] = [difference, index];
      errorSquares += difference * difference;
      squares += cpu[index] * cpu[index];
    }
    const size = Math.max(Math.sqrt(squares), floor);
    // Against a row of zeros, any difference counts as wholly wrong.
    const error = size > 0 ? Math.sqrt(errorSquares) / size : Math.sign(errorSquares);
    if (error > worstError) [worstError, worstIndex] = [error, largestAt];
  }
  const excess = `The error is ${formatNumber(worstError, 2)}, above the tolerance of ${formatNumber(allowance, 2)}`;
  return verdict(worstIndex, worstError, worstError > allowance ? excess : null);
}
