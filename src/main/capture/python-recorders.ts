// Runs the recorders of MLX and ONNX Runtime, in resources/recorders.
import { existsSync } from 'node:fs';
import { readFile, stat, writeFile } from 'node:fs/promises';
import { basename, dirname, join } from 'node:path';
import { FaultlineError } from '../../core/errors.ts';
import { readStart } from '../../core/formats/byte-source.ts';
import { hasExtension } from '../../core/formats/file-names.ts';
import { openArtifact } from '../../core/formats/open-artifact.ts';
import { refuseDamage } from '../../core/model/inspect-model.ts';
import type { CaptureRequest } from '../../core/runtime/capture.ts';
import { RUNTIME_TITLES, type RuntimeOptions } from '../../core/runtime/runtimes.ts';
import type { Task } from '../../core/task.ts';
import { setAside, type Trace } from '../../core/trace/trace.ts';
import { differWhenWatched } from '../../core/importers/watching.ts';
import { listSome } from '../../core/wording.ts';
import { diskFolder, fileSource, locate } from '../files/disk.ts';
import { resourcePath } from '../files/paths.ts';
import { withScratchFolder } from '../files/scratch.ts';
import { recordInPython } from './python-script.ts';

const PACKAGES = { mlx: 'mlx-lm', onnx: 'onnx onnxruntime tokenizers safetensors' };
/** An ONNX file begins with its first field, the version of the format. */
const ONNX_FIRST_BYTE = 0x08;

export async function captureWithMlx(
  path: string,
  request: CaptureRequest,
  options: RuntimeOptions,
  task: Task,
): Promise<Trace> {
  const artifact = await openArtifact(await locate(path));
  refuseDamage(artifact.name, artifact.findings);
  if (artifact.format !== 'safetensors' || !artifact.config) {
    const message = `MLX runs a folder of safetensors with its config.json, and ${artifact.name} is none. Make one with mlx_lm.convert.`;
    throw new FaultlineError('unsupported-format', message);
  }
  const model = (await stat(path)).isDirectory() ? path : dirname(path);
  return withScratchFolder((folder) => runScript('mlx', { model, folder, request, options }, task));
}

export async function captureWithOnnx(
  path: string,
  request: CaptureRequest,
  options: RuntimeOptions,
  task: Task,
): Promise<Trace> {
  const model = await onnxFile(path);
  return withScratchFolder(async (folder) => {
    const trace = await runScript('onnx', { model, folder, request, options }, task);
    const runs = await Promise.all(['alone', 'watched'].map((run) => readFile(join(folder, `${run}.f32`))));
    if (differWhenWatched(runs, trace, trace.metadata.weights !== undefined)) {
      setAside(trace, {
        what: 'ONNX Runtime gives another output when no inner tensor is read, so the fault may be in a fusion of its optimizer.',
        next: 'Run your own session with graph_optimization_level = ORT_DISABLE_ALL, and see whether the fault stays.',
      });
    }
    return trace;
  });
}

/** The file itself, or a folder's only one. */
export async function onnxFile(path: string): Promise<string> {
  if (!(await stat(path)).isDirectory()) {
    if ((await readStart(await fileSource(path)))[0] === ONNX_FIRST_BYTE) return path;
    throw new FaultlineError(
      'unsupported-format',
      `${basename(path)} is no ONNX file. Name one, such as onnx/model.onnx.`,
    );
  }
  const files = (await diskFolder(path).list()).filter((name) => hasExtension(name, '.onnx'));
  if (files.length === 1) return join(path, files[0]);
  const problem =
    files.length === 0
      ? 'holds no ONNX file. Export one, as with optimum-cli export onnx, or download it with hf download'
      : `holds several ONNX files: ${listSome(files)}. Name one`;
  throw new FaultlineError('no-model', `${basename(path)} ${problem}.`);
}

/** Published models keep their ONNX files in a folder of their own, under the tokenizer's. */
export function tokenizerFolderOf(file: string): string {
  return existsSync(join(dirname(file), 'tokenizer.json')) ? dirname(file) : dirname(dirname(file));
}

interface ScriptRun {
  model: string;
  folder: string;
  request: CaptureRequest;
  options: RuntimeOptions;
}

async function runScript(runtime: keyof typeof PACKAGES, run: ScriptRun, task: Task): Promise<Trace> {
  const { model, folder, request, options } = run;
  const title = RUNTIME_TITLES[runtime];
  await writeFile(join(folder, 'request.json'), JSON.stringify({ ...request, ...options }));
  const args = ['-B', resourcePath('recorders', `record_${runtime}.py`), model, folder];
  const script = { args, out: join(folder, 'trace.safetensors'), title, modelName: basename(model) };
  const { program: python, trustRemoteCode } = options;
  return recordInPython({ ...script, python, packages: PACKAGES[runtime], trustRemoteCode }, task);
}
