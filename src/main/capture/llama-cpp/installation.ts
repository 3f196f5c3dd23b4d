// Finds the user's llama.cpp: an installation, a build tree, or a checkout that holds one.
import { existsSync, readFileSync, realpathSync, statSync } from 'node:fs';
import { basename, dirname, join, resolve } from 'node:path';
import type { Blueprint } from '../../../core/model/graph/decoder.ts';
import type { CaptureRequest } from '../../../core/runtime/capture.ts';
import { isExecutable, onPath } from '../../python/programs.ts';

export interface LlamaCppRun {
  /** The GGUF file, or its first part. */
  file: string;
  /** Undefined for an architecture that we have no family for. */
  model: Blueprint | undefined;
  isQuantized: boolean;
  request: CaptureRequest;
  /** llama.cpp's own arguments. */
  args: string[];
  /** One of its programs, or a folder of it. Undefined: the PATH. */
  location: string | undefined;
}

/** What a program needs to be built against it. */
export interface Installation {
  programs: string;
  libraries: string;
  includes: string[];
}

export const PROGRAMS = ['llama-eval-callback', 'llama-cli', 'llama-server', 'llama-completion'];
const SUFFIX = process.platform === 'darwin' ? 'dylib' : 'so';
export const LIBRARY = `libllama.${SUFFIX}`;
const MULTIARCH = `lib/${process.arch === 'arm64' ? 'aarch64' : 'x86_64'}-linux-gnu`;

/** Where llama.cpp's programs may be. A package manager may link them from a prefix that has the headers. */
function programFolders(location: string | undefined): string[] {
  const found = location ? resolve(location) : PROGRAMS.map(onPath).find(Boolean);
  if (!found || !existsSync(found)) return [];
  if (!statSync(found).isDirectory()) return [dirname(realpathSync(found)), dirname(found)];
  return [join(found, 'build', 'bin'), join(found, 'bin'), found].filter(existsSync);
}

/** The first of the named programs that it has. */
export function programIn(location: string | undefined, names: string[]): string | undefined {
  const files = names.map((name) => (process.platform === 'win32' ? `${name}.exe` : name));
  return programFolders(location)
    .flatMap((folder) => files.map((file) => join(folder, file)))
    .find(isExecutable);
}

/** Or else what it lacks, as a clause. */
export function findInstallation(location: string | undefined): Installation | string {
  if (process.platform === 'win32') return 'the recorder is not built on Windows';
  let lack: string | undefined;
  for (const programs of programFolders(location)) {
    const prefix = dirname(programs);
    const near = basename(programs) === 'bin' ? ['lib', 'lib64', MULTIARCH].map((name) => join(prefix, name)) : [];
    const libraries = [programs, ...near].find((folder) => existsSync(join(folder, LIBRARY)));
    if (!libraries) continue;
    // Headers of another version would compile, and then misread its structures. So only its own count.
    const source = sourceOfBuild(prefix);
    const installed = libraries === programs ? [] : [join(prefix, 'include')];
    const includes = source ? [join(source, 'include'), join(source, 'ggml', 'include')] : installed;
    const has = (header: string): boolean => includes.some((folder) => existsSync(join(folder, header)));
    if (has('llama.h') && has('ggml.h')) return { programs, libraries, includes };
    lack ??= `${libraries} comes without llama.h and ggml.h, which a build from source or a development package has`;
  }
  return lack ?? `there is no ${LIBRARY} beside its programs, which a build with -DBUILD_SHARED_LIBS=ON has`;
}

/** The checkout that CMake made a build tree from. */
function sourceOfBuild(folder: string): string | undefined {
  const cache = join(folder, 'CMakeCache.txt');
  return existsSync(cache) ? /^llama\.cpp_SOURCE_DIR:\w+=(.+)$/m.exec(readFileSync(cache, 'utf8'))?.[1] : undefined;
}
