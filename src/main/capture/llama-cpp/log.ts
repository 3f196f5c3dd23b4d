import { statSync } from 'node:fs';
import { open, writeFile } from 'node:fs/promises';
import { join, resolve } from 'node:path';
import { FaultlineError } from '../../../core/errors.ts';
import { readText } from '../../../core/formats/text.ts';
import { importLlamaCppLog } from '../../../core/importers/llama-cpp/import-log.ts';
import { looksLikeTensorLog } from '../../../core/importers/llama-cpp/parse-log.ts';
import { attentionsOf } from '../../../core/model/graph/read-settings.ts';
import type { ModelSpec } from '../../../core/model/spec.ts';
import { advance, type Task } from '../../../core/task.ts';
import type { Trace } from '../../../core/trace/trace.ts';
import { fileSource } from '../../files/disk.ts';
import { withScratchFolder } from '../../files/scratch.ts';
import { runProgram } from '../program.ts';
import { programIn, type LlamaCppRun } from './installation.ts';

const PROGRAM = 'llama-eval-callback';
const ATTEMPTS = 5;
/** The KV cache that a further attempt asks for. */
const RETRY_CACHE_BYTES = 2 ** 29;

/** Runs the user's `llama-eval-callback`. It prints samples of the prompt's tensors, and does not decode. */
export async function captureLog(run: LlamaCppRun, task: Task): Promise<Trace> {
  const { file, model, request } = run;
  const spec = model?.spec;
  return withScratchFolder(async (folder) => {
    const promptFile = join(folder, 'prompt.txt');
    await writeFile(promptFile, request.prompt);
    // -f would drop a last line break, and -p would pass through the console's code page.
    const args = ['--model', file, '--binary-file', promptFile, '--no-escape'];
    if (request.messages) args.push('--override-kv', 'tokenizer.ggml.add_bos_token=bool:false');

    // llama.cpp exits without waiting for its logging thread, so the end of a log is often lost. Freeing a larger
    // cache, which changes no value, gives that thread time.
    let best: Trace | undefined;
    for (let attempt = 0; attempt < ATTEMPTS && !(best && isComplete(best)); attempt++) {
      advance(task, { label: attempt === 0 ? 'Running llama.cpp' : 'Running llama.cpp again: its log was cut short' });
      const context = attempt > 0 && spec ? ['--ctx-size', String(retryContext(spec))] : [];
      const log = await runLogged(
        findProgram(run.location),
        [...args, ...context, ...run.args],
        join(folder, 'run.log'),
        task,
      );
      const found = looksLikeTensorLog(log) ? importLlamaCppLog(log, `The log of ${PROGRAM}`, model) : undefined;
      if (found && found.recordings.size >= (best?.recordings.size ?? 0)) best = found;
    }
    if (best) return best;
    throw new FaultlineError(
      'capture-failed',
      `${PROGRAM} printed no tensors. Check that it is llama.cpp's own program.`,
    );
  });
}

function isComplete({ recordings }: Trace): boolean {
  return (
    recordings.has('logits') ||
    [...recordings.values()].some((recording) => recording.kind === 'sampled' && Number.isNaN(recording.summary?.sum))
  );
}

/** Keys and values take two bytes each. */
function retryContext(spec: ModelSpec): number {
  const tokenBytes = attentionsOf(spec).reduce((sum, { numKvHeads, headDim }) => sum + 4 * numKvHeads * headDim, 0);
  return Math.max(Math.min(spec.maxPositions, 4096), Math.ceil(RETRY_CACHE_BYTES / tokenBytes));
}

function findProgram(location: string | undefined): string {
  if (location && !statSync(location, { throwIfNoEntry: false })?.isDirectory()) return location;
  return programIn(location, [PROGRAM]) ?? (location ? resolve(location, PROGRAM) : PROGRAM);
}

/** The output goes straight to a file: a pipe would slow the logging thread. */
async function runLogged(program: string, args: string[], logPath: string, task: Task): Promise<string> {
  const log = await open(logPath, 'w');
  const exit = await runProgram(program, args, { signal: task.signal, output: log.fd }).finally(() => log.close());
  if (exit === null) {
    const remedy = 'Install llama.cpp with its examples, and put its bin folder on the PATH or in FAULTLINE_LLAMA_CPP';
    throw new FaultlineError('missing-llama-cpp', `${program} was not found. ${remedy}.`);
  }
  const text = await readText(await fileSource(logPath));
  if (exit === 0 || text.includes('encountered NaN')) return text;
  throw new FaultlineError(
    'capture-failed',
    `${PROGRAM} failed (exit ${exit}):\n${text.trimEnd().slice(-1000).split('\n').slice(-5).join('\n')}`,
  );
}
