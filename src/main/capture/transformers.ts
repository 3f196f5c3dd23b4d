import { writeFile } from 'node:fs/promises';
import { join, resolve } from 'node:path';
import { FaultlineError } from '../../core/errors.ts';
import { openArtifact } from '../../core/formats/open-artifact.ts';
import { refuseDamage } from '../../core/model/inspect-model.ts';
import type { CaptureRequest } from '../../core/runtime/capture.ts';
import type { Task } from '../../core/task.ts';
import { readTraceFile } from '../../core/trace/trace-file.ts';
import type { Precision, Trace } from '../../core/trace/trace.ts';
import { fileSource, locate } from '../files/disk.ts';
import { resourcePath } from '../files/paths.ts';
import { withScratchFolder } from '../files/scratch.ts';
import { withAnyPython, type Ending } from '../python/find-python.ts';
import { runRecorder } from './program.ts';

interface TransformersOptions {
  /** The interpreter. Default: FAULTLINE_PYTHON, else the first Python that has the packages. */
  python?: string;
  precision?: Precision;
  /** As PyTorch names it: `cpu`, `cuda`, `mps`. */
  device?: string;
  trustRemoteCode?: boolean;
}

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
  return withScratchFolder(async (folder) => {
    const [requestFile, out] = [join(folder, 'request.json'), join(folder, 'trace.safetensors')];
    await writeFile(requestFile, JSON.stringify(request));
    const args = [resourcePath('faultline_trace.py'), resolve(modelPath), '--request', requestFile, '--out', out];
    args.push('--precision', options.precision ?? 'f32', '--device', options.device ?? 'cpu');

    if (options.trustRemoteCode) args.push('--trust-remote-code');

    async function attempt(python: string): Promise<{ result: Trace } | Ending> {
      const ending = await runRecorder(python, args, { label: 'Running Transformers' }, task);
      return ending.exit === 0 ? { result: await readTraceFile(await fileSource(out)) } : ending;
    }
    function failure({ exit, lastLines }: Ending): FaultlineError {
      const said = lastLines.join('\n');
      if (!options.trustRemoteCode && said.includes('trust_remote_code=True')) {
        const message = `${artifact.name} comes with code of its own. If you trust that code, add --trust-remote-code.`;
        return new FaultlineError('untrusted-code', message);
      }
      return new FaultlineError(
        'capture-failed',
        `Transformers could not capture ${artifact.name} (exit ${exit}):\n${said}`,
      );
    }
    return withAnyPython(attempt, failure, options.python);
  });
}
