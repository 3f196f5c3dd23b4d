import { existsSync, lstatSync } from 'node:fs';
import { cp } from 'node:fs/promises';
import { join, resolve } from 'node:path';
import type { GitState } from '../../../core/investigation/entries.ts';
import type { Redactor } from '../../../core/investigation/redaction/redactor.ts';
import { withScratchFolder } from '../../files/scratch.ts';
import { OutputLog } from '../../process/output-log.ts';
import { askGit, findRoot, git, split } from './git.ts';

const RECENT_COMMITS = 20;
const FILE_HEADER = /^(?:---|\+\+\+) (?:"?[ab]\/|\/dev\/null)/;
const UNTRACKED = {
  mostFiles: 2000,
  mostBytes: 1024 * 1024,
  leftovers: /(?:^|\/)(?:__pycache__|\.pytest_cache|node_modules)\/|\/$/,
};

/** Redacted before it is cut, so that the cut cannot leave half a secret. */
export function storableText(text: string, redactor: Redactor): string {
  const log = new OutputLog();
  log.add(redactor.text(text));
  return log.text();
}

/** Null outside a repository. */
export async function readGitState(folder: string, redactor: Redactor): Promise<GitState | null> {
  const root = await findRoot(folder);
  if (!root) return null;
  const [branch, head, status, diff, log] = await Promise.all([
    askGit(root, ['symbolic-ref', '--short', '--quiet', 'HEAD']),
    askGit(root, ['rev-parse', '--verify', '--quiet', 'HEAD']),
    askGit(root, ['status', '--porcelain']),
    askGit(root, ['diff-index', '--patch', 'HEAD', '--']),
    askGit(root, ['log', `-${RECENT_COMMITS}`, '--no-show-signature', '--format=%H%x00%cs%x00%s']),
  ]);
  const commits = split(log).map((line) => {
    const [hash, date, subject] = line.split('\0');
    return { hash, date, subject };
  });
  return {
    root,
    branch: branch ?? 'a detached HEAD',
    head,
    commits,
    status: storableText(status ?? '', redactor),
    diff: storableText(diff ?? '', redactor),
  };
}

/**
 * The working files as a git tree, with small untracked ones. It is built in an index of its own, so only unreferenced
 * objects are added to the repository. Null outside one, or where it cannot be written to.
 */
export async function snapshotTree(folder: string): Promise<string | null> {
  const root = await findRoot(folder);
  if (!root) return null;
  return withScratchFolder(async (scratch) => {
    const env = { GIT_INDEX_FILE: join(scratch, 'index') };
    const index = resolve(root, await git(root, ['rev-parse', '--git-path', 'index']));
    // git trusts an entry only if it is older than the index, so the copy keeps the index's time.
    if (existsSync(index)) await cp(index, env.GIT_INDEX_FILE, { preserveTimestamps: true });
    const isSmall = (path: string): boolean =>
      (lstatSync(join(root, path), { throwIfNoEntry: false })?.size ?? Infinity) <= UNTRACKED.mostBytes;
    const untracked = split(await git(root, ['ls-files', '--others', '--exclude-standard', '-z']), '\0')
      .filter((path) => !UNTRACKED.leftovers.test(path))
      .slice(0, UNTRACKED.mostFiles)
      .filter(isSmall);
    await git(root, ['add', '--update'], { env });
    await git(root, ['update-index', '--add', '-z', '--stdin'], {
      env,
      stdin: untracked.map((path) => `${path}\0`).join(''),
    });
    return git(root, ['write-tree'], { env });
  }).catch(() => null);
}

export interface FileChange {
  /** From the repository's root. */
  path: string;
  patch: string;
  /** The first changed line, in the new file. */
  line: number;
}

/** The lines that a diff adds or removes, each with its sign. Blank ones and file headers are left out. */
export function changedLines(diff: string): string[] {
  return split(diff).filter((line) => /^[+-].*\S/.test(line) && !FILE_HEADER.test(line));
}

function parseFileChange(patch: string): FileChange {
  // The header is "a/PATH b/PATH", where a path with odd characters is in quotes.
  const names = patch.slice('diff --git '.length, patch.indexOf('\n'));
  const name = names.slice(0, (names.length - 1) / 2);
  const path = name.startsWith('"') ? name.slice(3, -1).replace(/\\(["\\])/g, '$1') : name.slice(2);
  const hunk = /^@@ -\S+ \+(\d+).*\n((?: .*\n)*)/m.exec(patch);
  return { path, patch, line: hunk ? Math.max(1, Number(hunk[1]) + split(hunk[2]).length) : 1 };
}

/** Files whose only changes are lines with the log tag are left out. Null where either tree is unknown here. */
export async function changesBetween(
  folder: string,
  from: string | null,
  to: string | null,
  logTag: string,
): Promise<FileChange[] | null> {
  if (!from || !to) return null;
  const root = await findRoot(folder);
  const diff = root && (await askGit(root, ['diff-tree', '-r', '--patch', '--no-renames', from, to]));
  if (diff === null) return null;
  const isOnlyLogging = (patch: string): boolean =>
    patch.includes(logTag) && changedLines(patch).every((line) => line.includes(logTag));
  return `${diff}\n`
    .split(/^(?=diff --git )/m)
    .filter((patch) => patch.trim() !== '' && !isOnlyLogging(patch))
    .map(parseFileChange);
}
