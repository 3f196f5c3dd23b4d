import { existsSync, realpathSync } from 'node:fs';
import { cp, rm, writeFile } from 'node:fs/promises';
import { basename, dirname, isAbsolute, join, resolve } from 'node:path';
import { FaultlineError } from '../../../core/errors.ts';
import { mapWords, wordsOf } from '../../../core/investigation/loops/command-line.ts';
import { commandOf, type Loop } from '../../../core/investigation/loops/loop.ts';
import { makeFolder } from '../../files/make-folder.ts';
import { SHELL_STYLE } from '../../process/run-process.ts';
import { pathWithin } from '../path-within.ts';
import { askGit, git, requireRoot } from './git.ts';
import { copyRefs, withPrivateRepository } from './private-repository.ts';
import { writeSnapshot } from './snapshots.ts';

const DEPENDENCIES = 'node_modules';

/** A temporary checkout, in which a loop runs on other source than the user's. */
export class Worktree {
  readonly root: string;
  readonly path: string;
  readonly #carried: string[];

  constructor(root: string, path: string, carried: string[]) {
    this.root = root;
    this.path = path;
    this.#carried = carried;
  }

  /** The user's files as they are now, as a tree that goes with the worktree. */
  snapshot(): Promise<string> {
    return writeSnapshot(this.root, temporaryStore(this.path), { temporary: true });
  }

  /** A commit or a tree. All else goes, since a cache from another revision could give that revision's verdict. */
  async #checkOut(revision: string): Promise<void> {
    const isCommit = (await git(this.path, ['cat-file', '-t', revision])) === 'commit';
    await git(
      this.path,
      isCommit ? ['checkout', '--quiet', '--force', '--detach', revision] : ['read-tree', '--reset', '-u', revision],
    );
    const kept = this.#carried.filter((path) => basename(path) === DEPENDENCIES);
    await git(this.path, ['clean', '-ffdxq', ...kept.flatMap((path) => ['-e', `/${path}`])]);
    for (const path of this.#carried) {
      const target = join(this.path, path);
      if (kept.includes(path) && existsSync(target)) continue;
      // A copy and not a link: nothing that the loop does may reach the user's files.
      await this.#clear(path);
      await cp(join(this.root, path), target, { recursive: true, verbatimSymlinks: true });
    }
  }

  /** Puts these files as they are in `tree`, where some may not exist. */
  async takeFrom(tree: string, paths: readonly string[]): Promise<void> {
    await git(this.path, ['restore', '--source', tree, '--staged', '--worktree', '--', ...paths]);
  }

  /** The loop with its folder, and each path into the checkout, moved here. */
  #relocate(loop: Loop): Loop {
    const move = (word: string): string => {
      const path = resolve(loop.folder, word);
      if (!word || !existsSync(path)) return word;
      const inside = pathWithin(this.root, path);
      if (inside === null || isInterpreter(inside)) return path;
      return isAbsolute(word) ? join(this.path, inside) : word;
    };
    const command = commandOf(loop);
    const moved = {
      ...loop,
      folder: move(loop.folder),
      ...(command && { command: mapWords(command, move, SHELL_STYLE) }),
    };
    // The input is written into this worktree, and needs no other.
    return { ...moved, input: loop.input?.replaces ? undefined : loop.input } as Loop;
  }

  /** Ready for the loop: at this revision, with its cut-down input in place. */
  async prepare(loop: Loop, revision: string, overlay?: { commit: string; files: string[] }): Promise<Loop> {
    await this.#checkOut(revision);
    if (overlay) await this.takeFrom(overlay.commit, overlay.files);
    if (loop.input?.replaces) {
      await this.#clear(loop.input.replaces);
      await writeFile(join(this.path, loop.input.replaces), loop.input.text);
    }
    return this.#relocate(loop);
  }

  /** Makes room for a file, and refuses one whose folder is a link that leads out of the worktree. */
  async #clear(path: string): Promise<void> {
    let folder = dirname(join(this.path, path));
    while (!existsSync(folder)) folder = dirname(folder);
    if (pathWithin(this.path, realpathSync(folder)) === null) {
      throw new FaultlineError('outside-checkout', `${path} leads out of the checkout. Name a path inside it.`);
    }
    await rm(join(this.path, path), { recursive: true, force: true });
    makeFolder(dirname(join(this.path, path)));
  }
}

/** A virtual environment works only where it was made. */
function isInterpreter(path: string): boolean {
  return /(?:^|\/)\.?venv\//.test(path);
}

/** Those that its kind names, apart from its command. */
function filesReadBy(loop: Loop): string[] {
  if (loop.kind === 'snapshot') return [loop.snapshot];
  if (loop.kind === 'replay') return [loop.capture];
  if (loop.kind === 'differential') return loop.configs ?? [];
  return loop.kind === 'fuzz' && loop.sample ? [loop.sample] : [];
}

/** What was asked for, and what the loop plainly needs that git does not hold: its own script, and node_modules. */
async function pathsToCarry(root: string, loop: Loop, asked: readonly string[]): Promise<string[]> {
  const carried = asked.map((path) => {
    const inside = pathWithin(root, resolve(loop.folder, path));
    if (inside && inside !== '.git') return inside;
    throw new FaultlineError('not-found', `${path} cannot be carried: it is not a file or folder inside ${root}.`, {
      path,
    });
  });
  for (const word of [
    join(root, DEPENDENCIES),
    DEPENDENCIES,
    ...wordsOf(commandOf(loop) ?? []),
    ...filesReadBy(loop),
  ]) {
    const inside = word ? pathWithin(root, resolve(loop.folder, word)) : null;
    if (!inside || isInterpreter(inside) || /^\.git(\/|$)/.test(inside)) continue;
    const isCarried = carried.some((path) => `${inside}/`.startsWith(`${path}/`));
    if (!isCarried && !(await askGit(root, ['ls-files', '--', inside]))) carried.push(inside);
  }
  return carried;
}

function temporaryStore(worktree: string): string {
  return join(worktree, '.git', 'snapshots');
}

/** `store` holds the snapshots that the work takes files from. */
export async function withWorktree<T>(
  loop: Loop,
  { carry = [], store }: { carry?: readonly string[]; store?: string },
  work: (worktree: Worktree) => Promise<T>,
): Promise<T> {
  const root = await requireRoot(loop.folder);
  const carried = await pathsToCarry(root, loop, carry);
  return withPrivateRepository(root, async (repository) => {
    const { path } = repository;
    makeFolder(temporaryStore(path));
    await repository.borrowObjects([temporaryStore(path), ...(store ? [store] : [])]);
    await copyRefs(root, repository);
    const head = await askGit(root, ['rev-parse', '--verify', '--quiet', 'HEAD']);
    if (head) await git(path, ['update-ref', '--no-deref', 'HEAD', head]);
    return work(new Worktree(root, path, carried));
  });
}

/** Where a loop's cut-down input stands for a file that its command finds by itself, it runs in a copy of the checkout. */
export async function withInputInPlace<T>(loop: Loop, work: (loop: Loop) => Promise<T>): Promise<T> {
  if (!loop.input?.replaces) return work(loop);
  return withWorktree(loop, {}, async (worktree) => work(await worktree.prepare(loop, await worktree.snapshot())));
}
