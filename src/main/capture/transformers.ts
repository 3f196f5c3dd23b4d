import { writeFile } from 'node:fs/promises';
import { join, resolve } from 'node:path';
import { FaultlineError } from '../../core/errors.ts';
import { openArtifact } from '../../core/formats/open-artifact.ts';
import { refuseDamage } from '../../core/model/inspect-model.ts';
import type { CaptureRequest } from '../../core/runtime/capture.ts';
import { RUNTIME_TITLES } from '../../core/runtime/runtimes.ts';
import type { Task } from '../../core/task.ts';
import type { Precision, Trace } from '../../core/trace/trace.ts';
import { locate } from '../files/disk.ts';
import { resourcePath } from '../files/paths.ts';
import { withScratchFolder } from '../files/scratch.ts';
import { recordInPython } from './python-script.ts';

interface TransformersOptions {
  /** The interpreter. Default: FAULTLINE_PYTHON, else the first Python that has the packages. */
  python?: string;
  precision?: Precision;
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
    args.push('--precision', options.precision ?? 'f32');

    if (options.trustRemoteCode) args.push('--trust-remote-code');
    const script = { args, out, title: RUNTIME_TITLES.transformers, modelName: artifact.name };
    return recordInPython({ ...script, python: options.python, trustRemoteCode: options.trustRemoteCode }, task);
  });
}
