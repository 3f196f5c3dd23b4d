// One case of the kernel checks, and what cases of every kernel are made from.
import type { Variant } from '../../config/kernels.ts';
import { itemWorkgroups } from '../geometry.ts';
import { randomRows } from './inputs.ts';
import type { KernelTrial, HostRows } from './trials.ts';

export interface KernelCase {
  name: string;
  /** `split` runs under a binding limit of at most SPLIT_LIMIT; `grid` passes 65,535 workgroups, under the device's. */
  kind?: 'split' | 'grid';
  dtype?: string;
  isF16?: boolean;
  /** See `judgeKernel`. */
  floor?: number;
  /** A name in the bindings that only some models need. A replacement that never uses it is not tried on this case. */
  needs?: string;
  make(variant: Variant): KernelTrial;
}

export const SPLIT_LIMIT = 1 << 20;
const MAX_WORKGROUPS_PER_DIMENSION = 65535;

export const EXTREMES = [0, 1e-20, 1e-7, 0.1, 0.2, 1, 4, 10.5, 20, 44.5, 89, 200, 1e4, 1e12, 1e18, Infinity, NaN];

/** Each value is a row of its own, so that it is judged alone. */
export function bothSigns(values: number[]): HostRows {
  return { values: Float32Array.from(values.flatMap((value) => [value, -value])), width: 1 };
}

/** A count of items for which `workgroups` passes the limit of one dimension. */
export function pastGrid(workgroups: (items: number) => number): number {
  const sample = 1 << 16;
  return (sample / workgroups(sample)) * (MAX_WORKGROUPS_PER_DIMENSION + 2);
}

export function gridCase(make: (items: number) => KernelTrial): KernelCase {
  const name = 'past 65,535 workgroups';
  return { name, kind: 'grid', make: (variant) => make(pastGrid((items) => itemWorkgroups(variant, items))) };
}

/** As many rows of 64 as hold this many values. */
export function gridRows(count: number, salt = 0): HostRows {
  return randomRows(Math.ceil(count / 64), 64, 4, salt);
}
