import { Option, type Command } from 'commander';
import type { ReduceRequest } from '../../core/reduce/request.ts';
import { RUNTIMES } from '../../core/runtime/runtimes.ts';
import { MATMUL_ROUNDINGS } from '../../core/trace/trace.ts';
import { CAPTURE_RUNTIMES, type CaptureOptions, type DiagnoseOptions } from '../options.ts';
import { MODEL_HELP } from './artifacts.ts';
import { wholeNumber } from './parsers.ts';
import { verbose, withResultOptions } from './result-options.ts';

function withRunOptions(command: Command): Command {
  return command
    .option('--prompt <text>', "the exact text to run (default: a trace's own, or a built-in one)")
    .option('--prompt-tokens <count>', 'make the built-in prompt this many tokens long', wholeNumber(1, 131_072))
    .option('--chat', "send the prompt as a user's message, through the chat template")
    .option(
      '--decode-steps <count>',
      'how many tokens a model decodes after the prompt (default: 4)',
      wholeNumber(0, 99_999),
    )
    .option('--runtime-config <json>', "a patch for the model's run: inline JSON, or a file")
    .option('--program <path>', "for --with: the Python, or llama.cpp's folder, build tree or one of its programs")
    .option('--provider <name>', "for --with onnx: ONNX Runtime's provider, such as CUDA or CoreML (default: CPU)")
    .argument('[arguments...]', "after --, llama.cpp's own flags");
}

function precision(description: string): Option {
  return new Option('--precision <type>', description).choices(['f32', 'f16', 'bf16']);
}

function engine(): Option {
  const description = 'where a candidate model runs (default: auto, a hardware adapter if there is one, else the CPU)';
  return new Option('--engine <engine>', description).choices(['auto', 'cpu', 'webgpu']);
}

function trustRemoteCode(): Option {
  return new Option('--trust-remote-code', 'let Transformers run the Python code that comes with the model');
}

export function addDiagnosisCommands(program: Command): void {
  const commands = (): Promise<typeof import('../commands/diagnose.ts')> => import('../commands/diagnose.ts');
  const diagnose = program
    .command('diagnose')
    .description(
      'find where a model, a trace or a server first diverges from its reference, and why; exit 1 where it does',
    )
    .argument(
      '<candidate>',
      "what answers wrongly: a model, a trace, a server's address, a saved response, or text:ANSWER",
    )
    .option('--reference <reference>', "the model or trace to trust; without it, only a trace's first NaN is found");
  withRunOptions(diagnose)
    .addOption(
      new Option('--with <runtime>', 'run the candidate model in this runtime, and record it').choices(RUNTIMES),
    )
    .option('--adapter <folder>', 'a LoRA adapter to merge into the reference, which is then its base')
    .option('--model <model>', "the weights that a trace's runtime or a server loaded (default: the reference)")
    .option('--control <control>', "an F16 model or trace from the candidate's own converter and runtime")
    .option('--report <file>', "the candidate's conversion report, where it is kept outside the artifact")
    .option('--name-map <json>', 'for a dump with its own tensor names, which boundary each is: inline JSON, or a file')
    .addOption(precision("what a trace's runtime computed in (default: what the trace says)"))
    .option(
      '--weights <type>',
      "how a trace's runtime holds its matrices, where --model cannot give them: Q4_K_M, int8, int4, fp8, f32",
    )
    .addOption(
      new Option('--activations <type>', "how a trace's runtime rounds the input of a matrix product").choices(
        MATMUL_ROUNDINGS,
      ),
    )
    .option(
      '--layers <list>',
      'judge only these, as in 0-3,10, or all; an hf: reference is fetched a layer at a time, not downloaded',
    )
    .option('--served-model <name>', "a server's name for the model, where it has several")
    .option(
      '--allow-remote',
      'examine a server on another machine without asking; its key is read from FAULTLINE_API_KEY',
    )
    .option(
      '--timeout <seconds>',
      "how long to wait for each of a server's answers (default: 300)",
      wholeNumber(1, 86_400),
    )
    .option('--seed <number>', 'ask a server other prompts (default: 0)', wholeNumber(0, 2 ** 31 - 1))
    .option('--greedy', 'a saved answer was made at temperature 0, with no penalty')
    .addOption(engine())
    .addOption(
      new Option(
        '--reference-engine <engine>',
        'what runs the reference (default: auto, Transformers where the architecture is not built in)',
      ).choices(['auto', 'faultline', 'transformers']),
    )
    .addOption(trustRemoteCode());
  withResultOptions(diagnose)
    .addHelpText('after', `\nA model is ${MODEL_HELP}.`)
    .action(async (candidate: string, extra: string[], options: DiagnoseOptions) =>
      (await commands()).diagnose(candidate, extra.length > 0 ? { ...options, arguments: extra } : options),
    );

  program
    .command('reduce')
    .description("write a diagnosis's failing operation, a checker and a README, for the runtime's maintainer")
    .argument('<run>', 'the ID that diagnose printed, or "last"')
    .requiredOption('--out <folder>', 'where to write them (required)')
    .option('--model', 'also write a cut-down model, and check that the runtime still fails on it')
    .option('--overwrite', 'replace files of the same names')
    .action(async (run: string, options: Omit<ReduceRequest, 'run'>) =>
      (await import('../commands/reduce.ts')).reduce({ run, ...options }),
    );

  program
    .command('demo')
    .description('diagnose the demo model with a planted fault')
    .argument('[fault]', 'rope-theta (the default), bos-doubled, transposed, kv-cache, two-faults or server')
    .addOption(engine())
    .addOption(verbose())
    .action(async (fault: string | undefined, options: Pick<DiagnoseOptions, 'engine' | 'verbose'>) =>
      (await commands()).demo(fault, options),
    );

  const capture = program
    .command('capture')
    .description('run a model and write its trace: the tensors at each boundary')
    .argument('<model>', MODEL_HELP)
    .requiredOption('--out <file>', 'the trace file to write (required)')
    .addOption(new Option('--with <runtime>', 'what runs it').choices(CAPTURE_RUNTIMES).default('cpu'));
  withRunOptions(capture)
    .option('--overwrite', 'replace --out even where it is not a trace')
    .addOption(precision('what to compute in (default: f32; in MLX, the type of the weights)'))
    .addOption(trustRemoteCode())
    .action(async (model: string, extra: string[], options: CaptureOptions) =>
      (await import('../commands/capture.ts')).capture(model, extra, options),
    );
}
