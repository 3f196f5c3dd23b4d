import type { RuntimeConfig } from '../../core/config/runtime-schema.ts';
import { FaultlineError } from '../../core/errors.ts';
import { readSafetensorsHeader } from '../../core/formats/safetensors/header.ts';
import type { Model } from '../../core/model/model.ts';
import { applyModelPatch } from '../../core/model/patch/apply-patch.ts';
import type { Prompt } from '../../core/model/tokenizer/prompt.ts';
import type { CaptureRequest } from '../../core/runtime/capture.ts';
import type { Task } from '../../core/task.ts';
import { claimsToBeTrace, writeTraceFile } from '../../core/trace/trace-file.ts';
import type { Precision, Trace } from '../../core/trace/trace.ts';
import { captureWithLlamaCpp } from '../capture/llama-cpp.ts';
import { captureWithTransformers } from '../capture/transformers.ts';
import { withAllCores } from '../compute/threads.ts';
import { loadRuntimeConfig } from '../config/read-config.ts';
import { fileSource } from '../files/disk.ts';
import { typedPath } from '../files/typed-path.ts';
import { requireWritable, writeUserFile } from '../files/user-file.ts';
import { openModel, resolveModelPath } from '../models/resolve.ts';
import { askedPrompt, patchesTheRun, promptFor, runSettings } from './capture-request.ts';
import { openRunnable } from './open-runnable.ts';
import { runModel } from './run-candidate.ts';

/** The arguments of `faultline capture`. */
interface CaptureCommand {
  model: string;
  with: 'cpu' | 'webgpu' | 'transformers' | 'llama.cpp';
  out: string;
  prompt?: string;
  chat?: boolean;
  decodeSteps?: number;
  precision?: Precision;
  runtimeConfig?: unknown;
  /** The Python or llama-eval-callback to run, and more arguments for the latter. */
  program?: string;
  arguments?: string[];
  trustRemoteCode?: boolean;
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
  const path = typedPath(command.out);
  const overwrite = command.overwrite || (await isTraceFile(path));
  await requireWritable(path, { overwrite });
  const { config } = await loadRuntimeConfig({ patch: command.runtimeConfig });
  if (command.arguments?.length && command.with !== 'llama.cpp') {
    throw new FaultlineError(
      'usage',
      `Only llama.cpp takes more arguments, and "${command.arguments[0]}" was given. Quote the prompt.`,
    );
  }
  const isOurs = command.with === 'cpu' || command.with === 'webgpu';
  const trace = await (isOurs ? captureWithEngine : captureWithProgram)(command, config, task);
  await writeUserFile(path, writeTraceFile(trace), { overwrite });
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

async function requestFor(
  command: CaptureCommand,
  config: RuntimeConfig,
  open: () => Promise<Model>,
): Promise<CaptureRequest> {
  const [asked, chat] = [askedPrompt(command, config), command.chat ?? config.inference.chat];
  // Another runtime may run what we cannot, so the model is opened only where its tokenizer is needed.
  const { text, messages }: Prompt =
    asked !== undefined && !chat ? { text: asked } : await promptFor(await open(), asked, chat);
  return { prompt: text, messages, ...runSettings(command, config) };
}

async function captureWithProgram(command: CaptureCommand, config: RuntimeConfig, task: Task): Promise<Trace> {
  const { program, precision } = command;
  if (patchesTheRun(config) || (precision && command.with === 'llama.cpp')) {
    const what = patchesTheRun(config) ? "A runtime config's model and kernels" : '--precision';
    throw new FaultlineError('usage', `${what} cannot be passed on to ${command.with}. Leave it out.`);
  }
  const path = await resolveModelPath(command.model, task);
  const request = await requestFor(command, config, () => openRunnable(path, command, task));
  return command.with === 'transformers'
    ? captureWithTransformers(
        path,
        request,
        { python: program, precision, trustRemoteCode: command.trustRemoteCode },
        task,
      )
    : captureWithLlamaCpp(path, request, { binary: program, args: command.arguments }, task);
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
  const job = { path, patch, kernels: config.kernels, capture: await requestFor(command, config, async () => model) };
  const engine = command.with === 'webgpu' ? 'webgpu' : 'cpu';
  return (await withAllCores(() => runModel(model, job, { engine }, task))).trace;
}
