// What Faultline can use on this machine, as `doctor` and the status bar tell it. None of it is required.
import type { Runtime } from './runtimes.ts';

export interface Dependency {
  id: Runtime | 'python' | 'webgpu';
  title: string;
  /** `limited`: it can be used, but does less than it could. */
  status: 'found' | 'limited' | 'missing';
  /** Which one was found and where, or else what it is needed for. */
  detail: string;
  /** How to get what is lacking. */
  remedy?: string;
  /** The command that `remedy` ends in. */
  command?: string;
}

/** `remedy` is for where there is no hardware adapter, which has other causes in a browser than in Node. */
export function adapterDependency(adapter: { name: string; isSoftware: boolean } | null, remedy: string): Dependency {
  const named = { id: 'webgpu', title: 'WebGPU' } as const;
  if (!adapter) return { ...named, status: 'missing', detail: 'Diagnoses run on the CPU. Kernels cannot run.', remedy };
  if (!adapter.isSoftware) return { ...named, status: 'found', detail: adapter.name };
  const detail = `${adapter.name}, a software adapter: results hold, timings do not.`;
  return { ...named, status: 'limited', detail, remedy };
}
