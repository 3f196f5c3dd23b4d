// Builds the recorder against the user's llama.cpp, since theirs is the one with the bug.
import { createHash } from 'node:crypto';
import { existsSync } from 'node:fs';
import { copyFile, readFile, realpath } from 'node:fs/promises';
import { join } from 'node:path';
import { advance, type Task } from '../../../core/task.ts';
import { dataFolder, resourcePath } from '../../files/paths.ts';
import { replaceFile } from '../../files/whole-file.ts';
import { isExecutable, onPath } from '../../python/programs.ts';
import { runProgram } from '../program.ts';
import { LIBRARY, type Installation } from './installation.ts';

const HEADERS = ['llama.h', 'ggml.h', 'ggml-backend.h'];

export function findCompiler(): string | undefined {
  return process.env.CXX || ['c++', 'g++', 'clang++'].map(onPath).find(Boolean);
}

/** The program, or else why there is none, as a clause. It is built in `scratch`, and kept for later where it can be. */
export async function compileRecorder(
  installation: Installation,
  scratch: string,
  task: Task,
): Promise<{ program: string } | string> {
  const source = resourcePath('recorders', 'llama-cpp.cpp');
  const kept = join(dataFolder(), 'recorders', `llama-cpp-${await fingerprint(source, installation)}`);
  if (isExecutable(kept)) return { program: kept };
  const compiler = findCompiler();
  if (!compiler) return 'there is no C++ compiler on the PATH or in CXX';

  advance(task, { label: 'Compiling the recorder for this llama.cpp' });
  const { includes, libraries } = installation;
  const program = join(scratch, 'recorder');
  const args = [
    ...['-std=c++20', '-O1', source, '-o', program, ...includes.map((folder) => `-I${folder}`)],
    ...[`-L${libraries}`, '-Xlinker', '-rpath', '-Xlinker', libraries, '-lllama', '-lggml', '-lggml-base'],
    // Its libraries may need a newer C++ library than the compiler's, which they then bring along.
    ...(process.platform === 'linux' ? ['-Wl,--allow-shlib-undefined'] : []),
  ];
  let firstError: string | undefined;
  const onLine = (line: string): void => void (firstError ??= /(?:error: |ld: ).{1,200}/.exec(line)?.[0]);
  const exit = await runProgram(compiler, args, { signal: task.signal, onLine });
  if (exit === null) return `the compiler ${compiler} was not found`;
  if (exit !== 0) return `${compiler} could not build the recorder against it (${firstError ?? `exit ${exit}`})`;
  await replaceFile(kept, (draft) => copyFile(program, draft)).catch(() => {});
  return { program };
}

/** The libraries are loaded at each run, so a rebuilt llama.cpp needs a new recorder only where its interface changed. */
async function fingerprint(source: string, { includes, libraries }: Installation): Promise<string> {
  const headers = includes.flatMap((folder) => HEADERS.map((name) => join(folder, name))).filter(existsSync);
  const hash = createHash('sha256').update(`${libraries}\0${await realpath(join(libraries, LIBRARY))}`);
  for (const file of [source, ...headers]) hash.update(await readFile(file));
  return hash.digest('hex').slice(0, 16);
}
