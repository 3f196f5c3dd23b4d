// Runs a recorder that is written in Python, with the first Python that has its packages.
import { FaultlineError } from '../../core/errors.ts';
import type { Task } from '../../core/task.ts';
import { readTraceFile } from '../../core/trace/trace-file.ts';
import type { Trace } from '../../core/trace/trace.ts';
import { fileSource } from '../files/disk.ts';
import { withAnyPython } from '../python/find-python.ts';
import { runRecorder, type Ending } from './program.ts';

interface RecorderScript {
  /** Python's arguments: the script, and then its own. */
  args: string[];
  /** The trace file that it writes. */
  out: string;
  /** Of the runtime. */
  title: string;
  modelName: string;
  python?: string;
  /** Those for pip, where Faultline's own Python would not do. */
  packages?: string;
  trustRemoteCode?: boolean;
}

export function recordInPython(script: RecorderScript, task: Task): Promise<Trace> {
  const { args, out, title, modelName } = script;

  async function attempt(python: string): Promise<{ result: Trace } | Ending> {
    const ending = await runRecorder(python, args, { label: `Running ${title}` }, task);
    return ending.exit === 0 ? { result: await readTraceFile(await fileSource(out)) } : ending;
  }

  function failure({ exit, lastLines }: Ending): FaultlineError {
    const said = lastLines.join('\n');
    if (!script.trustRemoteCode && said.includes('trust_remote_code=True')) {
      const message = `${modelName} comes with code of its own. If you trust that code, add --trust-remote-code.`;
      return new FaultlineError('untrusted-code', message);
    }
    return new FaultlineError('capture-failed', `${title} could not run ${modelName} (exit ${exit}):\n${said}`);
  }

  return withAnyPython(attempt, failure, script.python, script.packages);
}
