// Records a model in another runtime, for `capture --with` and `diagnose --with`.
import { existsSync } from 'node:fs';
import { resolve } from 'node:path';
import type { RuntimeConfig } from '../../core/config/runtime-schema.ts';
import { builtInPrompt, PLAIN_PROMPT } from '../../core/diagnosis/tokens/built-in-prompt.ts';
import { FaultlineError } from '../../core/errors.ts';
import { openArtifact } from '../../core/formats/open-artifact.ts';
import type { Model, Tokenizer } from '../../core/model/model.ts';
import { folderTokenizer } from '../../core/model/tokenizer/from-folder.ts';
import { loadTokenizer } from '../../core/model/tokenizer/load-tokenizer.ts';
import type { CaptureRequest } from '../../core/runtime/capture.ts';
import { RUNTIME_TITLES, type Runtime, type RuntimeOptions } from '../../core/runtime/runtimes.ts';
import type { Task } from '../../core/task.ts';
import { addNote, type Trace } from '../../core/trace/trace.ts';
import { sealOf } from '../capture/command-seal.ts';
import { captureWithLlamaCpp } from '../capture/llama-cpp.ts';
import { captureWithMlx, captureWithOnnx, onnxFile, tokenizerFolderOf } from '../capture/python-recorders.ts';
import { captureWithTransformers } from '../capture/transformers.ts';
import { diskFolder, locate } from '../files/disk.ts';
import { typedPath } from '../files/typed-path.ts';
import { openModel } from '../models/resolve.ts';
import { askedPrompt, continuationOf, patchesTheRun, requireKnownPrompt, runSettings } from './capture-request.ts';

export interface RuntimeRequest extends RuntimeOptions {
  prompt?: string;
  promptTokens?: number;
  chat?: boolean;
  decodeSteps?: number;
}

interface RuntimeJob {
  runtime: Runtime;
  /** The model's absolute path. */
  path: string;
  request: RuntimeRequest;
  config: RuntimeConfig;
  /** It gives the built-in prompt, and a chat template where the model has none. */
  reference?: Model;
  /** A trusted run, whose prompt is the default and whose sampled tokens are fed. */
  followed?: Trace;
}

const TAKEN_BY: Record<'program' | 'arguments' | 'provider', Runtime[]> = {
  program: ['transformers', 'llama.cpp', 'mlx', 'onnx'],
  arguments: ['llama.cpp'],
  provider: ['onnx'],
};

/** An option that the run would not obey is an error. `runtime` is undefined for our own engines. */
export function refuseStrayOptions(runtime: Runtime | undefined, options: RuntimeOptions): void {
  for (const [option, takers] of Object.entries(TAKEN_BY) as [keyof typeof TAKEN_BY, Runtime[]][]) {
    const value = options[option];
    if (!value?.length || (runtime && takers.includes(runtime))) continue;
    const message =
      option === 'arguments'
        ? `"${value[0]}" is an argument too many. Put a prompt in quotes, and --reference before a reference. ` +
          'Only --with llama.cpp takes flags after --.'
        : `--${option} is only for --with ${takers.join(' or ')}. Leave it out.`;
    throw new FaultlineError('usage', message);
  }
}

export async function recordRuntime(job: RuntimeJob, task: Task): Promise<Trace> {
  const { runtime, config } = job;
  const { arguments: args = [], provider, precision, trustRemoteCode } = job.request;
  const fixesPrecision = runtime === 'llama.cpp' || runtime === 'onnx';
  if (patchesTheRun(config) || (precision && fixesPrecision)) {
    const what = patchesTheRun(config) ? "A runtime config's model and kernels" : '--precision';
    throw new FaultlineError('usage', `${what} cannot be passed on to ${RUNTIME_TITLES[runtime]}. Leave it out.`);
  }
  const path = runtime === 'onnx' ? await onnxFile(job.path) : job.path;
  const program = job.request.program && absoluteProgram(job.request.program);
  const request = await captureRequestOf({ ...job, path }, task);
  const options = { program, provider, precision, trustRemoteCode };
  const trace = await {
    transformers: () => captureWithTransformers(path, request, { python: program, precision, trustRemoteCode }, task),
    'llama.cpp': () => captureWithLlamaCpp(path, request, { binary: program, args }, task),
    mlx: () => captureWithMlx(path, request, options, task),
    onnx: () => captureWithOnnx(path, request, options, task),
  }[runtime]();
  if (runtime !== 'transformers' && (request.sampling.temperature > 0 || request.sampling.repetitionPenalty !== 1)) {
    addNote(trace, "The config's sampling played no part: the recorder takes each likeliest token.");
  }

  const flags = {
    '--with': runtime,
    '--prompt': request.messages?.at(-1)?.content ?? request.prompt,
    '--decode-steps': request.decodeSteps,
    '--precision': precision,
    '--provider': provider,
    '--program': program,
  };
  const command = [
    ...['capture', path],
    ...Object.entries(flags).flatMap(([flag, value]) => (value === undefined ? [] : [flag, String(value)])),
    ...(request.messages ? ['--chat'] : []),
    ...(trustRemoteCode ? ['--trust-remote-code'] : []),
    ...(args.length > 0 ? ['--', ...args] : []),
  ];
  Object.assign(trace.metadata, { command, seal: sealOf(command) });
  return trace;
}

/** A bare name is left for the PATH. */
function absoluteProgram(program: string): string {
  return /[/\\]/.test(program) || existsSync(program) ? resolve(typedPath(program)) : program;
}

async function captureRequestOf(job: RuntimeJob, task: Task): Promise<CaptureRequest> {
  const { request, config, followed } = job;
  const asked = askedPrompt(request, config);
  const { prompt, messages } = followed?.metadata ?? {};
  const continuation = followed && continuationOf(followed);
  const settings = { ...runSettings(request, config), continuation };
  if (followed) requireKnownPrompt(followed, asked);
  if (prompt !== undefined && [undefined, messages?.at(-1)?.content ?? prompt].includes(asked)) {
    return { ...settings, prompt, messages };
  }
  const content = asked ?? (await defaultText(job, task));
  if (!(request.chat ?? config.inference.chat)) return { ...settings, prompt: content };
  const own = await tokenizerOf(job);
  const chat = [{ role: 'user', content }];
  const tokenizer = own.chatTemplate === null && job.reference ? await job.reference.tokenizer() : own;
  return { ...settings, prompt: tokenizer.renderChat(chat), messages: chat };
}

/** Another runtime may run what we cannot open. */
async function defaultText({ reference, path, request: { promptTokens } }: RuntimeJob, task: Task): Promise<string> {
  try {
    return await builtInPrompt(reference ?? (await openModel(path, task)), promptTokens);
  } catch (error) {
    if (!(error instanceof FaultlineError) || error.code === 'prompt-too-long') throw error;
    if (promptTokens === undefined) return PLAIN_PROMPT;
    throw new FaultlineError(
      'usage',
      `${error.message} So --prompt-tokens cannot count its tokens: give a long --prompt.`,
    );
  }
}

async function tokenizerOf({ runtime, path }: RuntimeJob): Promise<Tokenizer> {
  if (runtime === 'onnx') return folderTokenizer(diskFolder(tokenizerFolderOf(path)), {});
  return loadTokenizer(await openArtifact(await locate(path)));
}
