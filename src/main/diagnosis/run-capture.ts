import { existsSync } from 'node:fs';
import { mkdir, rename, rm, writeFile } from 'node:fs/promises';
import { dirname, resolve } from 'node:path';
import { FaultlineError } from '../../core/errors.ts';
import { applyModelPatch } from '../../core/model/patch/apply-patch.ts';
import type { Task } from '../../core/task.ts';
import { writeTraceFile } from '../../core/trace/trace-file.ts';
import type { Precision, Trace } from '../../core/trace/trace.ts';
import { withAllCores } from '../compute/threads.ts';
import { loadRuntimeConfig } from '../config/read-config.ts';
import { openModel, resolveModelPath } from '../models/resolve.ts';
import { askedPrompt, DEFAULT_DECODE_STEPS, promptFor } from './capture-request.ts';
import { locateSide } from './open-side.ts';
import { runModel } from './run-candidate.ts';

/** The arguments of `faultline capture`. */
export interface CaptureCommand {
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
  overwrite?: boolean;
}

export interface CaptureResult {
  path: string;
  runtime: string | null;
  tokens: number[] | null;
  promptTokens: number | null;
  tensors: number;
  notes: string[];
}

export async function runCapture(command: CaptureCommand, task: Task = {}): Promise<CaptureResult> {
  const path = resolve(command.out);
  if (existsSync(path) && !command.overwrite && (await locateSide(path, task)).kind !== 'trace') {
    throw new FaultlineError(
      'output-exists',
      `${path} exists and is not a trace. Choose another --out, or add --overwrite.`,
    );
  }
  const trace = await captureWithEngine(command, task);
  await writeWhole(path, writeTraceFile(trace));
  const { runtime = null, promptTokens = null, notes = [] } = trace.metadata;
  return { path, runtime, tokens: trace.tokens, promptTokens, tensors: trace.recordings.size, notes };
}

async function captureWithEngine(command: CaptureCommand, task: Task): Promise<Trace> {
  const { config } = await loadRuntimeConfig({ patch: command.runtimeConfig });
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
  const { text, messages } = await promptFor(
    model,
    askedPrompt(command, config),
    command.chat ?? config.inference.chat,
  );
  const decodeSteps = command.decodeSteps ?? DEFAULT_DECODE_STEPS;
  const job = {
    path,
    patch,
    kernels: config.kernels,
    capture: { prompt: text, messages, decodeSteps, sampling: config.inference.sampling },
  };
  const engine = command.with === 'webgpu' ? 'webgpu' : 'cpu';
  return (await withAllCores(() => runModel(model, job, { engine }, task))).trace;
}

/** A failure leaves what was there before. */
async function writeWhole(path: string, bytes: Uint8Array): Promise<void> {
  const partial = `${path}.${process.pid}.partial`;
  try {
    await mkdir(dirname(path), { recursive: true });
    await writeFile(partial, bytes);
    await rename(partial, path);
  } catch (error) {
    await rm(partial, { force: true }).catch(() => {});
    throw new FaultlineError(
      'write-failed',
      `Cannot write ${path}: ${(error as Error).message}. Choose another --out.`,
    );
  }
}
