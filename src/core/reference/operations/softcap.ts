import type { CpuOperation } from '../operation.ts';

export const softcap: CpuOperation<'softcap'> = {
  roundings: 3,
  run: ({ settings }, [input]) => input.map((value) => capped(settings.factor * value, settings.cap)),
};

export function capped(value: number, cap: number | null): number {
  return cap === null ? value : cap * Math.tanh(value / cap);
}
