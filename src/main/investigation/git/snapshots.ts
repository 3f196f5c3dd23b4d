// The working files as git trees, to see what changed between two runs.
import { lstatSync, mkdirSync, readFileSync, rmSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { isPrivateFile } from '../../../core/investigation/file-kinds.ts';
import { makeFolder } from '../../files/make-folder.ts';
import type { History } from '../../history/history.ts';
import { findRoot, git, split } from './git.ts';
import { withPrivateRepository } from './private-repository.ts';

const UNTRACKED = {
  mostFiles: 2000,
  mostBytes: 1024 * 1024,
  leftovers: /(?:^|\/)(?:__pycache__|\.pytest_cache|node_modules)\/|\/$/,
};

/** The folder of an investigation's git objects: only those that its repository lacks, and the trees. */
export function snapshotStore({ folder }: History, investigationId: string): string {
  return join(folder, 'snapshots', investigationId);
}

export function removeSnapshots(history: History, investigationId: string): void {
  rmSync(snapshotStore(history, investigationId), { recursive: true, force: true });
}

/** Each from the repository's root. */
async function uncommittedFiles(root: string): Promise<{ modified: string[]; untracked: string[] }> {
  const list = async (...flags: string[]): Promise<string[]> =>
    split(await git(root, ['ls-files', '-z', ...flags]), '\0');
  const [modified, others] = await Promise.all([list('--modified'), list('--others', '--exclude-standard')]);
  const untracked = others.filter((path) => !UNTRACKED.leftovers.test(path)).slice(0, UNTRACKED.mostFiles);
  return { modified, untracked };
}

/** For each file that differs from the index, a text that changes whenever it is written. Empty outside a repository. */
export async function uncommittedStamps(folder: string): Promise<Record<string, string>> {
  const root = await findRoot(folder);
  if (!root) return {};
  const { modified, untracked } = await uncommittedFiles(root);
  const stamp = (path: string): string => {
    const found = lstatSync(join(root, path), { throwIfNoEntry: false });
    return found ? `${found.size} ${found.mtimeMs}` : 'deleted';
  };
  return Object.fromEntries([...modified, ...untracked].map((path) => [path, stamp(path)]));
}

function isSource(root: string, path: string): boolean {
  if (isPrivateFile(path)) return false;
  const file = join(root, path);
  return !lstatSync(file, { throwIfNoEntry: false })?.isFile() || !readFileSync(file).includes(0);
}

/**
 * The working files, with small untracked ones, as a tree in `store`. Of credentials and binary files it keeps only the
 * hash, unless the store is `temporary`.
 */
export function writeSnapshot(root: string, store: string, { temporary = false } = {}): Promise<string> {
  return withPrivateRepository(root, async ({ path: own }) => {
    makeFolder(dirname(store));
    mkdirSync(store, { recursive: true, mode: 0o700 });
    const env = { GIT_DIR: join(own, '.git'), GIT_WORK_TREE: root, GIT_OBJECT_DIRECTORY: store };
    const add = async (paths: string[], ...flags: string[]): Promise<unknown> =>
      paths.length > 0 &&
      git(root, ['update-index', '--add', '--remove', '--replace', ...flags, '-z', '--stdin'], {
        env,
        stdin: paths.map((path) => `${path}\0`).join(''),
      });

    const [index, { modified, untracked }] = await Promise.all([
      git(root, ['ls-files', '--stage', '-z']),
      uncommittedFiles(root),
    ]);
    await git(root, ['update-index', '-z', '--index-info'], { env, stdin: index });
    const isSmall = (path: string): boolean =>
      (lstatSync(join(root, path), { throwIfNoEntry: false })?.size ?? 0) <= UNTRACKED.mostBytes;
    const files = [...modified, ...untracked.filter(isSmall)];
    const isKept = (path: string): boolean => temporary || (isSmall(path) && isSource(root, path));
    const groups = Map.groupBy(files, isKept);
    await add(groups.get(true) ?? []);
    await add(groups.get(false) ?? [], '--info-only');
    return git(root, ['write-tree', '--missing-ok'], { env });
  });
}

/** Null outside a repository, or where its files cannot be read. */
export async function snapshotTree(folder: string, store: string): Promise<string | null> {
  const root = await findRoot(folder);
  return root && writeSnapshot(root, store).catch(() => null);
}
