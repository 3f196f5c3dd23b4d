// Other people's runtimes, which Faultline records.
import type { Precision } from '../trace/trace.ts';

export const RUNTIME_TITLES = {
  transformers: 'Transformers',
  'llama.cpp': 'llama.cpp',
  mlx: 'MLX',
  onnx: 'ONNX Runtime',
} as const;

export type Runtime = keyof typeof RUNTIME_TITLES;
export const RUNTIMES = Object.keys(RUNTIME_TITLES) as Runtime[];

export function isRuntime(name: string | undefined): name is Runtime {
  return RUNTIMES.includes(name as Runtime);
}

/** How one is started. */
export interface RuntimeOptions {
  /** The Python that has it; or one of llama.cpp's programs, its installation or its build tree. */
  program?: string;
  /** llama.cpp's own flags, one word an entry. */
  arguments?: string[];
  /** ONNX Runtime's execution provider. Default: CPU. */
  provider?: string;
  precision?: Precision;
  trustRemoteCode?: boolean;
}
