// A file that git does not track may be anything, such as private notes. It is part of a fix only where the loop needs it.
import { PROGRAM_FILE, TEST_FILE } from '../../../core/investigation/file-kinds.ts';
import { latest } from '../../../core/investigation/investigation.ts';
import { minimise } from '../../../core/investigation/tools/minimise.ts';
import type { FileChange } from '../git/changes.ts';
import { askGit, requireRoot, split } from '../git/git.ts';
import type { ActionContext } from './evidence.ts';
import { withChangesTakenBack, type Turn } from './take-back.ts';

/** Also those that were tracked until a commit or a `git rm` since. */
async function trackedFiles(folder: string, openedAt: string | null | undefined): Promise<Set<string>> {
  const root = await requireRoot(folder);
  const lists = await Promise.all([
    askGit(root, ['ls-files', '-z']),
    ...['HEAD', openedAt ?? 'HEAD'].map((commit) => askGit(root, ['ls-tree', '-r', '--name-only', '-z', commit])),
  ]);
  return new Set(lists.flatMap((list) => split(list, '\0')));
}

/** Where a copy of the checkout cannot tell whether an untracked file is needed, only its name is kept. */
export async function filesOfFix(context: ActionContext, turn: Turn, changed: FileChange[]): Promise<FileChange[]> {
  if (changed.length === 0) return changed;
  const tracked = await trackedFiles(turn.loop.folder, latest(context.investigation, 'opened')?.git?.head);
  const isTest = (path: string): boolean => TEST_FILE.test(path) && PROGRAM_FILE.test(path);
  const doubtful = changed.map(({ path }) => path).filter((path) => !tracked.has(path) && !isTest(path));
  const needed =
    doubtful.length > 0 && turn.after.verdict === 'green' ? await neededAmong(context, turn, doubtful) : [];
  return changed.flatMap((file) => {
    if (!doubtful.includes(file.path) || needed?.includes(file.path)) return file;
    return needed ? [] : { ...file, patch: '' };
  });
}

function neededAmong(context: ActionContext, turn: Turn, paths: readonly string[]): Promise<string[] | null> {
  return withChangesTakenBack(context, turn, async (isGreenWithout) => {
    if (await isGreenWithout(paths)) return [];
    const isEnough = async (kept: number[]): Promise<boolean> =>
      kept.length > 0 && isGreenWithout(paths.filter((_, index) => !kept.includes(index)));
    return (await minimise(paths.length, isEnough)).map((index) => paths[index]);
  });
}
