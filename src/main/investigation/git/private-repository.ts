// Faultline never writes into a user's repository. What git must write goes into one of these, which only reads it.
import { existsSync } from 'node:fs';
import { cp, writeFile } from 'node:fs/promises';
import { basename, join, resolve } from 'node:path';
import { makeFolder } from '../../files/make-folder.ts';
import { withScratchFolder } from '../../files/scratch.ts';
import { git, split } from './git.ts';

/** Of the user's `.git`: where its history is cut off, and its own rules for files. */
const COPIED = ['shallow', 'info/exclude', 'info/attributes'];

interface PrivateRepository {
  /** Its checkout, which starts empty. */
  path: string;
  /** Lets it read the user's objects, and those in these folders. git then touches any that it is asked to write again. */
  borrowObjects(more: readonly string[]): Promise<void>;
}

/** A temporary repository with the settings of the one at `root`, such as its line ends and filters. */
export function withPrivateRepository<T>(
  root: string,
  work: (repository: PrivateRepository) => Promise<T>,
): Promise<T> {
  return withScratchFolder(async (scratch) => {
    const [folder, format] = split(await git(root, ['rev-parse', '--git-common-dir', '--show-object-format']));
    const users = resolve(root, folder);
    const path = join(scratch, basename(root));
    const own = join(path, '.git');
    await git(scratch, ['init', '--quiet', '--template=', `--object-format=${format}`, path], {
      env: { GIT_DEFAULT_REF_FORMAT: 'files' },
    });
    for (const name of COPIED) if (existsSync(join(users, name))) await cp(join(users, name), join(own, name));
    const settings = [
      `[include]\npath = ${JSON.stringify(join(users, 'config'))}`,
      `[core]\nbare = false\nworktree = ${JSON.stringify(path)}\nsparseCheckout = false`,
      '[lfs]\nstorage = lfs\n',
    ];
    await writeFile(join(own, 'config'), settings.join('\n'), { flag: 'a' });

    async function borrowObjects(more: readonly string[]): Promise<void> {
      const folders = [join(users, 'objects'), ...more.filter((each) => existsSync(each))];
      makeFolder(join(own, 'objects', 'info'));
      await writeFile(join(own, 'objects', 'info', 'alternates'), `${folders.join('\n')}\n`);
    }
    return work({ path, borrowObjects });
  });
}

/** So that a build which asks git for a tag or a branch gets the same answer as in the user's checkout. */
export async function copyRefs(root: string, { path }: PrivateRepository): Promise<void> {
  const format = '--format=%(objectname) %(refname)';
  const refs = await git(root, ['for-each-ref', format, 'refs/heads', 'refs/tags', 'refs/remotes']);
  if (refs) await writeFile(join(path, '.git', 'packed-refs'), `${refs}\n`);
}
