import { existsSync } from 'node:fs';
import { devNull } from 'node:os';
import { execa } from 'execa';
import { FaultlineError } from '../../../core/errors.ts';
import { requireFolder } from '../../process/run-process.ts';

const MOST_OUTPUT_BYTES = 256 * 1024 * 1024;
/** No hook or monitor runs, and no command writes the index in passing. */
const SETTINGS = [
  `core.hooksPath=${devNull}`,
  'core.fsmonitor=false',
  'core.quotePath=false',
  'gc.auto=0',
  'color.ui=false',
];
/** Set inside a git hook, where they would point every command at the user's own checkout. */
const WITHOUT_GIT_LOCATION = { GIT_DIR: undefined, GIT_WORK_TREE: undefined, GIT_INDEX_FILE: undefined };

interface GitOptions {
  env?: NodeJS.ProcessEnv;
  stdin?: string;
}

/** Its stdout, without the last line end. */
export async function git(folder: string, args: string[], { env, stdin = '' }: GitOptions = {}): Promise<string> {
  requireFolder(folder);
  const settings = SETTINGS.flatMap((setting) => ['-c', setting]);
  const { failed, code, exitCode, stdout, stderr, shortMessage } = await execa('git', [...settings, ...args], {
    cwd: folder,
    env: { ...WITHOUT_GIT_LOCATION, GIT_OPTIONAL_LOCKS: '0', GIT_LITERAL_PATHSPECS: '1', ...env },
    input: stdin,
    maxBuffer: MOST_OUTPUT_BYTES,
    reject: false,
  });
  if (!failed) return stdout;
  if (code === 'ENOENT') throw new FaultlineError('no-git', 'git was not found. Install it, and put it on PATH.');
  throw new FaultlineError('git-failed', `git ${args[0]} failed: ${stderr?.trim() || shortMessage}`, { exitCode });
}

/** Null where git fails, for questions whose answer may be "none". */
export function askGit(folder: string, args: string[]): Promise<string | null> {
  return existsSync(folder) ? git(folder, args).catch(() => null) : Promise.resolve(null);
}

export function split(text: string | null, separator: '\n' | '\0' = '\n'): string[] {
  return text?.split(separator).filter(Boolean) ?? [];
}

export function findRoot(folder: string): Promise<string | null> {
  return askGit(folder, ['rev-parse', '--show-toplevel']);
}

export async function requireRoot(folder: string): Promise<string> {
  // So that a missing git is not reported as a missing repository.
  await git(folder, ['--version']);
  const root = await findRoot(folder);
  if (root) return root;
  throw new FaultlineError('not-a-repository', `${folder} is not in a git checkout. Name a folder that is.`, {
    path: folder,
  });
}

export async function resolveCommit(root: string, revision: string): Promise<string> {
  const hash = await askGit(root, ['rev-parse', '--verify', '--quiet', '--end-of-options', `${revision}^{commit}`]);
  if (hash && /^[\da-f]+$/.test(hash)) return hash;
  throw new FaultlineError('no-such-revision', `${root} has no commit "${revision}". "git log --oneline" lists them.`);
}
