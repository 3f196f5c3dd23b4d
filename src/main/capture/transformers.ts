import { writeFile } from 'node:fs/promises';
import { join, resolve } from 'node:path';
import { FaultlineError } from '../../core/errors.ts';
import { openArtifact } from '../../core/formats/open-artifact.ts';
import { refuseDamage } from '../../core/model/inspect-model.ts';
import type { CaptureRequest } from '../../core/runtime/capture.ts';
import { advance, type Task } from '../../core/task.ts';
import { readTraceFile } from '../../core/trace/trace-file.ts';
import type { Precision, Trace } from '../../core/trace/trace.ts';
import { fileSource, locate } from '../files/disk.ts';
import { resourcePath } from '../files/paths.ts';
import { withScratchFolder } from '../files/scratch.ts';
import { runProgram } from './program.ts';

interface TransformersOptions {
  /** The interpreter. Default: FAULTLINE_PYTHON, else the first Python on the PATH that has the packages. */
  python?: string;
  precision?: Precision;
  /** As PyTorch names it: `cpu`, `cuda`, `mps`. */
  device?: string;
}

/** Our script's exit code when it lacks a package, and that of the stand-in that Windows has for a missing Python. */
const MISSING_PACKAGES = 3;
const WINDOWS_STAND_IN = 9009;
const KEPT_LINES = 5;

/** Runs resources/faultline_trace.py. The model may be of any architecture that Transformers has. */
export async function captureWithTransformers(
  modelPath: string,
  request: CaptureRequest,
  options: TransformersOptions = {},
  task: Task = {},
): Promise<Trace> {
  const artifact = await openArtifact(await locate(modelPath));
  refuseDamage(artifact.name, artifact.findings);
  if (artifact.format === 'rdrr') {
    throw new FaultlineError(
      'unsupported-format',
      'Transformers cannot load RDRR. Capture the model that it was converted from, or use --with cpu.',
    );
  }
  const chosen = options.python ?? process.env.FAULTLINE_PYTHON;
  return withScratchFolder(async (folder) => {
    const [requestFile, out] = [join(folder, 'request.json'), join(folder, 'trace.safetensors')];
    await writeFile(requestFile, JSON.stringify(request));
    const args = [resourcePath('faultline_trace.py'), resolve(modelPath), '--request', requestFile, '--out', out];
    args.push('--precision', options.precision ?? 'f32', '--device', options.device ?? 'cpu');

    let lacking: string | undefined;
    for (const python of chosen ? [chosen] : ['python3', 'python', 'py']) {
      const { exit, lastLines } = await runScript(python, args, task);
      if (exit === 0) return readTraceFile(await fileSource(out));
      if (exit === MISSING_PACKAGES) {
        lacking ??= lastLines.at(-1);
      } else if (exit !== null && exit !== WINDOWS_STAND_IN) {
        throw new FaultlineError(
          'capture-failed',
          `Transformers could not capture ${artifact.name} (exit ${exit}):\n${lastLines.join('\n')}`,
        );
      }
    }
    const problem = lacking
      ? `Python lacks a package that the capture needs: ${lacking}`
      : `${chosen ?? 'Python'} was not found. Install Python 3.10 or later, and run: pip install torch transformers safetensors`;
    throw new FaultlineError(
      'missing-python',
      `${problem}\nFAULTLINE_PYTHON chooses another interpreter. --with cpu needs none.`,
    );
  });
}

async function runScript(
  python: string,
  args: string[],
  task: Task,
): Promise<{ exit: number | string | null; lastLines: string[] }> {
  advance(task, { label: 'Loading the model in Transformers' });
  let lastLines: string[] = [];
  const onLine = (line: string): void => {
    const step = /^step (\d+) of (\d+)$/.exec(line);
    if (step) task.onProgress?.({ label: 'Running Transformers', done: Number(step[1]), total: Number(step[2]) });
    else if (line.trim() !== '') lastLines = [...lastLines, line.slice(0, 500)].slice(-KEPT_LINES);
  };
  const exit = await runProgram(python, args, { signal: task.signal, onLine });
  return { exit, lastLines };
}
