// Which Pythons and runtimes would run without being told where they are. Nothing is loaded, and no address contacted.
import { dirname } from 'node:path';
import type { Dependency } from '../../core/runtime/dependencies.ts';
import { RUNTIME_TITLES } from '../../core/runtime/runtimes.ts';
import { resourcePath } from '../files/paths.ts';
import { installedPythons } from '../python/find-python.ts';
import { findCompiler } from './llama-cpp/compile.ts';
import { findInstallation, programIn, PROGRAMS } from './llama-cpp/installation.ts';
import { runProgram } from './program.ts';

/** The first of each runtime's modules gives its version. */
const PYTHON_RUNTIMES = {
  transformers: {
    modules: ['transformers', 'torch'],
    packages: 'torch transformers safetensors',
    purpose: 'Needed for a reference whose architecture Faultline does not compute itself.',
  },
  mlx: {
    modules: ['mlx', 'mlx_lm'],
    packages: process.platform === 'darwin' ? 'mlx-lm' : '"mlx-lm[cpu]"',
    purpose: 'Needed to run a model in MLX.',
  },
  onnx: {
    modules: ['onnxruntime', 'onnx', 'tokenizers', 'safetensors'],
    packages: 'onnx onnxruntime tokenizers safetensors',
    purpose: 'Needed to run an ONNX model.',
  },
};
type PythonRuntime = keyof typeof PYTHON_RUNTIMES;

/** Prints NAME=VERSION for each module that is there. It imports none of them, which would take seconds. */
const LIST_MODULES = `
import importlib.util, sys
print("python=%d.%d.%d" % sys.version_info[:3], file=sys.stderr)
for name in filter(importlib.util.find_spec, sys.argv[1:]):
    try:
        from importlib.metadata import version
        name += "=" + version(name)
    except ImportError:
        pass
    print(name, file=sys.stderr)
`;
const PATIENCE_MS = 10_000;
const OLD_PYTHON = /^3\.\d\./;
/** It is too old, and where Xcode's tools are absent, starting it opens their installer. */
const APPLES_PYTHON = process.platform === 'darwin' ? '/usr/bin/python3' : null;
const SET_UP_PYTHON = {
  remedy: 'Let Faultline make a Python that has Transformers:',
  command: 'faultline setup python',
};

interface Python {
  program: string;
  /** By module, and `python` for its own. Undefined where a module does not state one. */
  versions: Map<string, string | undefined>;
}

export async function findDependencies(): Promise<Dependency[]> {
  const chosen = process.env.FAULTLINE_PYTHON || undefined;
  const programs = chosen ? [chosen] : installedPythons().filter((program) => program !== APPLES_PYTHON);
  const pythons = (await Promise.all(programs.map(askPython))).filter((python) => python !== null);
  const runtimes = Object.keys(PYTHON_RUNTIMES) as PythonRuntime[];
  return [llamaCpp(), ...runtimes.map((id) => pythonRuntime(id, pythons, chosen)), pythonItself(pythons, chosen)];
}

/** Null for what does not run as Python 3. */
async function askPython(program: string): Promise<Python | null> {
  const versions: Python['versions'] = new Map();
  function onLine(line: string): void {
    for (const [name, version] of line.split(' ').map((word) => word.split('='))) versions.set(name, version);
  }
  // Python imports from its working folder first, and that may be a downloaded model's.
  const options = { cwd: resourcePath('recorders'), signal: AbortSignal.timeout(PATIENCE_MS), onLine };
  const modules = Object.values(PYTHON_RUNTIMES).flatMap((runtime) => runtime.modules);
  const exit = await runProgram(program, ['-c', LIST_MODULES, ...modules], options).catch(() => null);
  return exit === 0 ? { program, versions } : null;
}

function describeModule({ program, versions }: Python, module: string): string {
  return `${versions.get(module) ?? 'Some version'} in ${program}`;
}

function pythonItself(pythons: Python[], chosen?: string): Dependency {
  const named = { id: 'python', title: 'Python' } as const;
  const advice = chosen ? { remedy: 'Set FAULTLINE_PYTHON to Python 3.10 or later, or unset it.' } : SET_UP_PYTHON;
  if (pythons.length === 0) {
    const detail = chosen
      ? `FAULTLINE_PYTHON names ${chosen}, which does not run.`
      : 'Needed for Transformers, MLX and ONNX Runtime.';
    return { ...named, status: 'missing', detail, ...advice };
  }
  const detail = pythons.map((python) => describeModule(python, 'python')).join('; ');
  const areOld = pythons.every(({ versions }) => OLD_PYTHON.test(versions.get('python') ?? ''));
  if (!areOld) return { ...named, status: 'found', detail };
  return { ...named, status: 'limited', detail: `${detail}. The runtimes need 3.10 or later.`, ...advice };
}

function pythonRuntime(id: PythonRuntime, pythons: Python[], chosen?: string): Dependency {
  const { modules, packages, purpose } = PYTHON_RUNTIMES[id];
  const named = { id, title: RUNTIME_TITLES[id] };
  const python = pythons.find(({ versions }) => modules.every((module) => versions.has(module)));
  if (python) return { ...named, status: 'found', detail: describeModule(python, modules[0]) };
  const missing = { ...named, status: 'missing', detail: purpose } as const;
  if (id === 'transformers' && !chosen) return { ...missing, ...SET_UP_PYTHON };
  const remedy = chosen
    ? 'Install it in the Python that FAULTLINE_PYTHON names:'
    : 'Set FAULTLINE_PYTHON to a Python that has it, or:';
  return { ...missing, remedy, command: `pip install ${packages}` };
}

function llamaCpp(): Dependency {
  const named = { id: 'llama.cpp', title: RUNTIME_TITLES['llama.cpp'] } as const;
  const location = process.env.FAULTLINE_LLAMA_CPP || undefined;
  const installation = findInstallation(location);
  if (typeof installation !== 'string') {
    if (findCompiler()) return { ...named, status: 'found', detail: installation.programs };
    const detail = `${installation.programs}. Whole tensors cannot be recorded without a C++ compiler.`;
    return { ...named, status: 'limited', detail, remedy: 'Put c++, g++ or clang++ on the PATH, or set CXX.' };
  }
  const remedy = 'Set FAULTLINE_LLAMA_CPP to your build of it, or install it:';
  const command = process.platform === 'darwin' ? 'brew install llama.cpp' : 'conda install -c conda-forge llama.cpp';
  const program = programIn(location, PROGRAMS);
  if (program) {
    const detail = `${dirname(program)}. Whole tensors cannot be recorded: ${installation}.`;
    // No installation would do on Windows.
    return { ...named, status: 'limited', detail, ...(process.platform !== 'win32' && { remedy, command }) };
  }
  const detail = location
    ? `FAULTLINE_LLAMA_CPP names ${location}, which has none of its programs.`
    : 'Needed to run a GGUF in llama.cpp. A running llama-server needs only its address.';
  return { ...named, status: 'missing', detail, remedy, command };
}
