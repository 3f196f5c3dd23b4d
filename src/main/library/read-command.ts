// What a pasted command line asks of a runtime or a server. It is only read, never run.
import { isAddress } from '../../core/diagnosis/server/address.ts';
import type { Start } from '../../core/drop/given.ts';
import { wordsOf } from '../../core/investigation/loops/command-line.ts';
import { list } from '../../core/wording.ts';
import { typedPath } from '../files/typed-path.ts';

export const LLAMA_CPP_PROGRAM = /(^|[\\/])llama-(cli|server|completion|eval-callback)(\.exe)?$/;
const MLX_PROGRAM = /(^|[\\/])mlx_lm(\.\w+)?$/;
const PYTHON = /(^|[\\/])python[\d.]*$/;
const VARIABLE = /^\w+=/;
/** Up to a pipe, a redirection or the next command. */
const FIRST_COMMAND = /^(?:"(?:[^"\\]|\\.)*"|'[^']*'|(?!\s\d>)[^"'<>|;&\n])*/;
/** They name a download or a file of prompts, which the form has to be given in its own way. */
const LLAMA_CPP_SOURCES = ['-hf', '--hf-repo', '-mu', '--model-url', '-f', '--file', '-bf', '--binary-file'];

/** Null for any other text. */
export function readCommand(text: string): Start | null {
  const line = text.replace(/^\$ /, '').replace(/\\\r?\n/g, '');
  const words = wordsOf(FIRST_COMMAND.exec(line)?.[0] ?? '');
  const programAt = words.findIndex((word) => !VARIABLE.test(word));
  const variables = words.splice(0, Math.max(0, programAt));
  const [program = '', ...args] = words;
  // A bare name is looked for as the shell would.
  const location = /[\\/]/.test(program) ? typedPath(program) : undefined;

  /** Takes a flag and its value out of the arguments. */
  function take(...flags: string[]): string | undefined {
    const index = args.findIndex((word) => flags.includes(word));
    return index < 0 ? undefined : args.splice(index, 2)[1];
  }

  if (program === 'curl') {
    const candidate = args.find(isAddress);
    return candidate ? { way: 'server', request: { candidate }, note: 'Only the address is used.' } : null;
  }
  if (LLAMA_CPP_PROGRAM.test(program)) {
    const request = { candidate: take('-m', '--model'), prompt: take('-p', '--prompt'), program: location };
    take('-n', '--predict', '--n-predict');
    const note = noteOn([...variables, ...LLAMA_CPP_SOURCES.filter((flag) => take(flag))]);
    return { way: 'runtime', request: { ...request, with: 'llama.cpp', arguments: args }, note };
  }
  const isModule = PYTHON.test(program) && MLX_PROGRAM.test(take('-m') ?? '');
  if (!isModule && !MLX_PROGRAM.test(program)) return null;
  const request = {
    candidate: take('--model'),
    prompt: take('--prompt', '-p'),
    program: isModule ? location : undefined,
  };
  const note = noteOn([...variables, ...args.filter((word) => word.startsWith('--'))]);
  return { way: 'runtime', request: { ...request, with: 'mlx' }, note };
}

/** A variable is named without its value, which may be a key. */
function noteOn(unused: string[]): string | undefined {
  return unused.length > 0 ? `The run will be without ${list(unused.map((word) => word.split('=')[0]))}.` : undefined;
}
