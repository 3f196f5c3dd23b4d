import { RUNTIMES, type Runtime } from '../../core/runtime/runtimes.ts';
import { resourcePath } from '../files/paths.ts';
import { installedPythons } from '../python/find-python.ts';
import { findInstallation, programIn, PROGRAMS } from './llama-cpp/installation.ts';
import { runProgram } from './program.ts';

const MODULES: Partial<Record<Runtime, string[]>> = {
  transformers: ['torch', 'transformers'],
  mlx: ['mlx', 'mlx_lm'],
  onnx: ['onnx', 'onnxruntime', 'tokenizers', 'safetensors'],
};
/** It imports none of them, which would take seconds. */
const LIST_MODULES =
  'import importlib.util, sys; print(*filter(importlib.util.find_spec, sys.argv[1:]), file=sys.stderr)';
const PATIENCE_MS = 10_000;

/** Those that would run without being told where they are. */
export async function findRuntimes(): Promise<Runtime[]> {
  const { FAULTLINE_PYTHON, FAULTLINE_LLAMA_CPP } = process.env;
  const installed = await Promise.all((FAULTLINE_PYTHON ? [FAULTLINE_PYTHON] : installedPythons()).map(modulesOf));
  const location = FAULTLINE_LLAMA_CPP || undefined;
  return RUNTIMES.filter((runtime) =>
    runtime === 'llama.cpp'
      ? programIn(location, PROGRAMS) !== undefined || typeof findInstallation(location) !== 'string'
      : installed.some((modules) => MODULES[runtime]?.every((name) => modules.includes(name))),
  );
}

async function modulesOf(python: string): Promise<string[]> {
  const found: string[] = [];
  // Python imports from its working folder first, and that may be a downloaded model's.
  const options = { cwd: resourcePath('recorders'), signal: AbortSignal.timeout(PATIENCE_MS) };
  const args = ['-c', LIST_MODULES, ...Object.values(MODULES).flat()];
  await runProgram(python, args, { ...options, onLine: (line) => found.push(...line.split(' ')) }).catch(() => null);
  return found;
}
