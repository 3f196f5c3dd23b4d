import type { RuntimeConfig } from '../../core/config/runtime-schema.ts';
import { FaultlineError } from '../../core/errors.ts';
import { readSafetensorsHeader } from '../../core/formats/safetensors/header.ts';
import type { Model } from '../../core/model/model.ts';
import { applyModelPatch } from '../../core/model/patch/apply-patch.ts';
import type { CaptureRequest } from '../../core/runtime/capture.ts';
import { isRuntime, type Runtime } from '../../core/runtime/runtimes.ts';
import type { Task } from '../../core/task.ts';
import { claimsToBeTrace, traceFileSource } from '../../core/trace/trace-file.ts';
import type { Trace } from '../../core/trace/trace.ts';
import { withAllCores } from '../compute/threads.ts';
import { loadRuntimeConfig } from '../config/read-config.ts';
import { fileSource } from '../files/disk.ts';
import { useScratchFiles } from '../files/held-file.ts';
import { typedPath } from '../files/typed-path.ts';
import { requireWritable, writeUserFile } from '../files/user-file.ts';
import { openModel, resolveModelPath } from '../models/resolve.ts';
import { promptForRun, runSettings } from './capture-request.ts';
import { recordRuntime, refuseStrayOptions, type RuntimeRequest } from './record-runtime.ts';
import { runOnEngine } from './run-candidate.ts';

/** The arguments of `faultline capture`. */
interface CaptureCommand extends RuntimeRequest {
  model: string;
  with: 'cpu' | 'webgpu' | Runtime;
  out: string;
  runtimeConfig?: unknown;
  overwrite?: boolean;
}

interface CaptureResult {
  path: string;
  runtime: string | null;
  tokens: number[] | null;
  promptTokens: number | null;
  tensors: number;
  notes: string[];
}

export async function runCapture(command: CaptureCommand, task: Task = {}): Promise<CaptureResult> {
  useScratchFiles();
  const path = typedPath(command.out);
  const overwrite = command.overwrite || (await isTraceFile(path));
  await requireWritable(path, { overwrite });
  const { config } = await loadRuntimeConfig({ patch: command.runtimeConfig });
  const other = isRuntime(command.with) ? command.with : undefined;
  refuseStrayOptions(other, command);
  const trace = other
    ? await recordRuntime(
        { runtime: other, path: await resolveModelPath(command.model, task), request: command, config },
        task,
      )
    : await captureWithEngine(command, config, task);
  await writeUserFile(path, traceFileSource(trace, path), { overwrite });
  const { runtime = null, promptTokens = null, notes = [] } = trace.metadata;
  return { path, runtime, tokens: trace.tokens, promptTokens, tensors: trace.recordings.size, notes };
}

/** To capture to a trace file's path is to ask for a newer one. A log or a dump cannot be made again that way. */
function isTraceFile(path: string): Promise<boolean> {
  return fileSource(path)
    .then(readSafetensorsHeader)
    .then(
      ({ metadata }) => claimsToBeTrace(metadata),
      () => false,
    );
}

async function requestFor(command: CaptureCommand, config: RuntimeConfig, model: Model): Promise<CaptureRequest> {
  const { text, messages } = await promptForRun(model, command, config);
  return { prompt: text, messages, ...runSettings(command, config) };
}

async function captureWithEngine(command: CaptureCommand, config: RuntimeConfig, task: Task): Promise<Trace> {
  if (command.precision === 'bf16') {
    throw new FaultlineError(
      'usage',
      "Faultline's own engines compute in f32 or f16. For bf16, use --with transformers.",
    );
  }
  const precision = command.precision && { activations: command.precision, kvCache: command.precision };
  const patch = precision ? { ...config.model, precision } : config.model;
  const path = await resolveModelPath(command.model, task);
  const model = await applyModelPatch(await openModel(path, task), patch, (other) => openModel(other, task));
  const job = { path, patch, kernels: config.kernels, capture: await requestFor(command, config, model) };
  const engine = command.with === 'webgpu' ? 'webgpu' : 'cpu';
  return (await withAllCores(() => runOnEngine(model, job, { engine }, task))).trace;
}
