// Which Python runs Transformers.
import { dirname, isAbsolute, join } from 'node:path';
import { FaultlineError } from '../../core/errors.ts';
import type { Ending } from '../capture/program.ts';
import { dataFolder } from '../files/paths.ts';
import { errorWithOffer } from './offer.ts';
import { isExecutable, inVirtualEnvironment, onPath, pythonOfConda } from './programs.ts';

/** Our scripts' exit code when they lack a package. */
export const MISSING_PACKAGES = 3;
/** The exit codes of what stands in for a missing Python: a version manager's shim, and Windows' link to its store. */
const STAND_IN_EXITS: Ending['exit'][] = [127, 9009];
const MACOS_STAND_IN = /^xcode-select:/;

/** The Python that Faultline makes for itself. It may not exist, but where it does, it is whole. */
export function ownPython(): { folder: string; program: string } {
  const folder = join(dataFolder(), 'python');
  return { folder, program: inVirtualEnvironment(folder, 'python') };
}

/**
 * In the order in which they are tried: an environment that the user has activated, ours, and the PATH's.
 * A .venv in the current folder is not among them, since that folder may be a downloaded model's.
 */
export function installedPythons(): string[] {
  const { VIRTUAL_ENV, CONDA_PREFIX } = process.env;
  const programs = [
    VIRTUAL_ENV && inVirtualEnvironment(VIRTUAL_ENV, 'python'),
    CONDA_PREFIX && pythonOfConda(CONDA_PREFIX),
    ownPython().program,
    ...['python3', 'python', 'py'].map(onPath),
  ].flatMap((program) => (program && isAbsolute(program) && isExecutable(program) ? [program] : []));
  // Two names in one folder are one Python, or else the second is Python 2.
  return [...Map.groupBy(programs, dirname).values()].map(([first]) => first);
}

function isNoPython({ exit, lastLines }: Ending): boolean {
  return exit === null || STAND_IN_EXITS.includes(exit) || lastLines.some((line) => MACOS_STAND_IN.test(line));
}

/**
 * Tries each Python in turn, until one has the packages. `chosen`, or else FAULTLINE_PYTHON, is tried alone.
 * `packages` are those for pip, where our own Python would not do.
 */
export async function withAnyPython<Result>(
  attempt: (python: string) => Promise<{ result: Result } | Ending>,
  failure: (ending: Ending) => FaultlineError,
  chosen = process.env.FAULTLINE_PYTHON,
  packages?: string,
): Promise<Result> {
  let lacking: string | undefined;
  for (const python of chosen ? [chosen] : installedPythons()) {
    const outcome = await attempt(python);
    if ('result' in outcome) return outcome.result;
    if (outcome.exit === MISSING_PACKAGES) lacking ??= `${python} lacks what is needed: ${outcome.lastLines.at(-1)}`;
    else if (!isNoPython(outcome)) throw failure(outcome);
  }
  const problem = lacking ?? `${chosen || 'Python'} was not found.`;
  if (!chosen && !packages) throw errorWithOffer('missing-python', problem, 'cpu');
  const remedy = `It needs Python 3.10 or later, with: pip install ${packages ?? 'torch transformers safetensors'}`;
  if (!chosen) throw new FaultlineError('missing-python', `${problem}\n${remedy}\nName that Python with --program.`);
  const setting = chosen === process.env.FAULTLINE_PYTHON ? 'FAULTLINE_PYTHON' : '--program';
  throw new FaultlineError('missing-python', `${problem}\n${remedy}\n${setting} chose it, so no other was tried.`);
}
