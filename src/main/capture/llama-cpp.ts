import { FaultlineError } from '../../core/errors.ts';
import { FLOAT_TYPES } from '../../core/formats/dtypes.ts';
import { openArtifact } from '../../core/formats/open-artifact.ts';
import { inspectModel, refuseDamage } from '../../core/model/inspect-model.ts';
import type { CaptureRequest } from '../../core/runtime/capture.ts';
import type { Task } from '../../core/task.ts';
import { addNote, type Trace } from '../../core/trace/trace.ts';
import { list } from '../../core/wording.ts';
import { locate, pathOnDisk } from '../files/disk.ts';
import { withScratchFolder } from '../files/scratch.ts';
import { compileRecorder } from './llama-cpp/compile.ts';
import { readFlags } from './llama-cpp/flags.ts';
import { findInstallation, programIn, PROGRAMS, type LlamaCppRun } from './llama-cpp/installation.ts';
import { captureLog } from './llama-cpp/log.ts';
import { recordWhole } from './llama-cpp/record.ts';
import { runProgram } from './program.ts';

interface LlamaCppOptions {
  /** One of llama.cpp's programs, or its folder, build tree or checkout. Default: FAULTLINE_LLAMA_CPP, else the PATH. */
  binary?: string;
  /** More of llama.cpp's own arguments, such as `-ngl 99`, one an entry. */
  args?: string[];
  /** Reads the log of `llama-eval-callback`, even where whole tensors could be had. */
  logOnly?: boolean;
}

/** Runs a GGUF file in the user's llama.cpp, and records whole tensors. Where that cannot be done, a note says why. */
export async function captureWithLlamaCpp(
  modelPath: string,
  request: CaptureRequest,
  options: LlamaCppOptions = {},
  task: Task = {},
): Promise<Trace> {
  const artifact = await openArtifact(await locate(modelPath));
  refuseDamage(artifact.name, artifact.findings);
  if (artifact.format !== 'gguf') {
    throw new FaultlineError(
      'unsupported-format',
      `llama.cpp runs only GGUF files. Make one: faultline convert MODEL --to gguf --type f16 --out model.gguf`,
    );
  }
  const { spec, layout } = await inspectModel(artifact);
  const run: LlamaCppRun = {
    file: await pathOnDisk(artifact.folder, artifact.shards[0].name),
    model: spec && layout ? { spec, layout } : undefined,
    isQuantized: artifact.tensors.values().some(({ dtype }) => !FLOAT_TYPES.includes(dtype)),
    request,
    args: options.args ?? [],
    location: options.binary ?? (process.env.FAULTLINE_LLAMA_CPP || undefined),
  };
  const whole = options.logOnly ? 'the log was asked for' : await tryWhole(run, task);
  const trace = typeof whole === 'string' ? await fallBack(run, whole, task) : whole;
  const runtime = ['llama.cpp', await versionOf(run, task)].join(' ').trim();
  Object.assign(
    trace.metadata,
    { runtime, prompt: request.prompt },
    request.messages && { messages: request.messages },
  );
  return trace;
}

/** The trace, or else what stands in its way, as a clause. */
async function tryWhole(run: LlamaCppRun, task: Task): Promise<Trace | string> {
  const { settings, idle, unknown } = readFlags(run.args);
  if (unknown) return `only llama.cpp's own programs take ${unknown}`;
  const installation = findInstallation(run.location);
  if (typeof installation === 'string') return installation;
  return withScratchFolder(async (folder) => {
    const built = await compileRecorder(installation, folder, task);
    if (typeof built === 'string') return built;
    const recorder = { ...built, folder, settings: [`back_ends=${installation.programs}`, ...settings] };
    const trace = await recordWhole(run, recorder, task);
    const unread = Object.keys(process.env).filter((name) => name.startsWith('LLAMA_ARG_'));
    if (idle.length > 0) addNote(trace, `${list(idle)} played no part: the recorder takes each likeliest token.`);
    if (unread.length > 0) addNote(trace, `${list(unread)} played no part. Give llama.cpp's flags after --.`);
    return trace;
  });
}

async function fallBack(run: LlamaCppRun, reason: string, task: Task): Promise<Trace> {
  const why = `Whole tensors could not be recorded: ${reason}.`;
  const trace = await captureLog(run, task).catch((error: unknown) => {
    const isThere = programIn(run.location, PROGRAMS) !== undefined;
    if (!(error instanceof FaultlineError) || !isThere) throw error;
    throw new FaultlineError(error.code, `${why} ${error.message}`, error.details);
  });
  const lost =
    'It prints about 1% of the values and has no decode steps, so deep or quantized layers may stay unverified.';
  addNote(trace, `${why} The log of llama-eval-callback was read instead. ${lost}`);
  return trace;
}

/** As in "9222 (3c585b3)": its build number and commit. Empty where no program says. */
async function versionOf({ location }: LlamaCppRun, { signal }: Task): Promise<string> {
  const program = programIn(location, PROGRAMS);
  let version = '';
  const onLine = (line: string): void => void (version ||= /^version: (.{1,60})$/.exec(line)?.[1] ?? '');
  if (program) await runProgram(program, ['--version'], { signal, onLine });
  return version;
}
