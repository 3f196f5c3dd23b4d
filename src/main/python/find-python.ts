// Which Python runs Transformers.
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { FaultlineError } from '../../core/errors.ts';
import { dataFolder } from '../files/paths.ts';

/** Our scripts' exit code when they lack a package, and that of the stand-in that Windows has for a missing Python. */
const MISSING_PACKAGES = 3;
const WINDOWS_STAND_IN = 9009;

/** The Python that Faultline makes for itself. It may not exist. */
export function ownPython(): { folder: string; program: string } {
  const folder = join(dataFolder(), 'python');
  return {
    folder,
    program: join(folder, ...(process.platform === 'win32' ? ['Scripts', 'python.exe'] : ['bin', 'python'])),
  };
}

/** How a script ended without doing its work. `exit` is null where there is no such program. */
export interface Ending {
  exit: number | string | null;
  lastLines: string[];
}

/** Tries each Python in turn, until one has the packages. `chosen`, or else FAULTLINE_PYTHON, is tried alone. */
export async function withAnyPython<Result>(
  attempt: (python: string) => Promise<{ result: Result } | Ending>,
  failure: (ending: Ending) => FaultlineError,
  chosen = process.env.FAULTLINE_PYTHON,
): Promise<Result> {
  const own = [ownPython().program].filter(existsSync);
  let lacking: string | undefined;
  for (const python of chosen ? [chosen] : [...own, 'python3', 'python', 'py']) {
    const outcome = await attempt(python);
    if ('result' in outcome) return outcome.result;
    if (outcome.exit === MISSING_PACKAGES) lacking ??= outcome.lastLines.at(-1);
    else if (outcome.exit !== null && outcome.exit !== WINDOWS_STAND_IN) throw failure(outcome);
  }
  const problem = lacking
    ? `Python lacks a package that is needed: ${lacking}`
    : `${chosen ?? 'Python'} was not found.`;
  const remedy = 'It needs Python 3.10 or later, with: pip install torch transformers safetensors';
  throw new FaultlineError('missing-python', `${problem}\n${remedy}\nFAULTLINE_PYTHON chooses another interpreter.`);
}
