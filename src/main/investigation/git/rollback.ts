import { createHash } from 'node:crypto';
import { lstatSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { FaultlineError } from '../../../core/errors.ts';
import { newId } from '../../../core/history/run.ts';
import type { RollbackPreview } from '../../../core/investigation/actions.ts';
import type { Redactor } from '../../../core/investigation/redaction/redactor.ts';
import { askGit, git, requireRoot, resolveCommit, split } from './git.ts';
import { storableText } from './source-state.ts';

const SAVED_REFS = 'refs/faultline/rollback/';
/** For the commits that hold what was saved, so that a user without a git identity can still roll back. */
const IDENTITY = {
  GIT_AUTHOR_NAME: 'Faultline',
  GIT_AUTHOR_EMAIL: 'faultline@localhost',
  GIT_COMMITTER_NAME: 'Faultline',
  GIT_COMMITTER_EMAIL: 'faultline@localhost',
};

/** A reset keeps untracked and ignored files, except those in the way of the target's. We refuse to lose these. */
async function requireNothingInTheWay(root: string, to: string): Promise<void> {
  if (await askGit(root, ['ls-files', '--unmerged'])) {
    throw new FaultlineError('unsafe-rollback', 'A merge or rebase is under way. Finish or abort it first.');
  }
  const tracked = new Set(split(await git(root, ['ls-files', '-z']), '\0'));
  const isInTheWay = (path: string, asFolder: boolean): boolean => {
    if (path === '.') return false;
    if (isInTheWay(dirname(path), true)) return true;
    if (tracked.has(path) || tracked.has(dirname(path))) return false;
    const found = lstatSync(join(root, path), { throwIfNoEntry: false });
    return found !== undefined && !(asFolder && found.isDirectory());
  };
  const blocking = split(await git(root, ['ls-tree', '-r', '--name-only', '-z', to]), '\0').filter(
    (path) => !tracked.has(path) && isInTheWay(path, false),
  );
  if (blocking.length === 0) return;
  throw new FaultlineError(
    'unsafe-rollback',
    `This would overwrite files that git does not track: ${blocking.slice(0, 5).join(', ')}. Move them first.`,
  );
}

export async function previewRollback(folder: string, revision: string, redactor: Redactor): Promise<RollbackPreview> {
  const root = await requireRoot(folder);
  const [to, head] = [await resolveCommit(root, revision), await resolveCommit(root, 'HEAD')];
  await requireNothingInTheWay(root, to);
  const diff = await git(root, ['diff-index', '--patch', '--full-index', to, '--']);
  const staged = await git(root, ['diff-index', '--cached', '--raw', head, '--']);
  const stats = await git(root, ['diff-index', '--numstat', '-z', to, '--']);
  const log = await git(root, ['log', '--no-show-signature', '--format=%h %s', `${to}..${head}`]);
  return {
    root,
    to,
    commits: split(log).map((line) => redactor.text(line)),
    files: split(stats, '\0').map((line) => line.replace(/^\S+\t\S+\t/, '')),
    diff: storableText(diff, redactor),
    fingerprint: createHash('sha256').update([to, head, diff, staged].join('\n')).digest('hex'),
  };
}

/** Saves HEAD, the index and the working files under a ref, as a stash does but without touching the user's stashes. */
async function save(root: string): Promise<string> {
  const name = SAVED_REFS + newId();
  const stash = await git(root, ['stash', 'create', 'Saved by Faultline before a rollback'], { env: IDENTITY });
  await git(root, ['update-ref', `${name}/head`, 'HEAD']);
  if (stash) await git(root, ['update-ref', `${name}/changes`, stash]);
  return name;
}

/** Returns the name under which the lost state is saved. */
export async function rollBack(preview: RollbackPreview, confirmed: string): Promise<string> {
  if (confirmed !== preview.fingerprint) {
    throw new FaultlineError(
      'stale-preview',
      'The checkout has changed since the preview. Look at it again, then confirm.',
    );
  }
  const savedAs = await save(preview.root);
  await git(preview.root, ['reset', '--quiet', '--hard', preview.to]);
  return savedAs;
}

/** Only onto the very state that the rollback left, so that restoring loses nothing. */
export async function restore(folder: string, savedAs: string, rolledBackTo: string): Promise<void> {
  const root = await requireRoot(folder);
  const head = await resolveCommit(root, `${savedAs}/head`);
  const changes = await resolveCommit(root, `${savedAs}/changes`).catch(() => null);
  const isUntouched =
    (await resolveCommit(root, 'HEAD')) === rolledBackTo && !(await git(root, ['status', '--porcelain', '-uno']));
  if (!isUntouched) {
    throw new FaultlineError(
      'unsafe-rollback',
      `The checkout has changed since the rollback. Roll back to ${rolledBackTo.slice(0, 12)} again first, which saves those changes too.`,
    );
  }
  await requireNothingInTheWay(root, head);
  if (changes) await requireNothingInTheWay(root, changes);
  await git(root, ['reset', '--quiet', '--hard', head]);
  if (changes) await git(root, ['stash', 'apply', '--quiet', '--index', changes], { env: IDENTITY });
}
