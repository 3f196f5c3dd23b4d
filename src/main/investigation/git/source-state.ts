import type { GitState } from '../../../core/investigation/entries.ts';
import { withoutPrivateFiles } from '../../../core/investigation/file-kinds.ts';
import type { Redactor } from '../../../core/investigation/redaction/redactor.ts';
import { OutputLog } from '../../process/output-log.ts';
import { askGit, findRoot, split } from './git.ts';

const RECENT_COMMITS = 20;

/** Redacted before it is cut, so that the cut cannot leave half a secret. */
export function storableText(text: string, redactor: Redactor): string {
  const log = new OutputLog();
  log.add(redactor.text(text));
  return log.text();
}

export function storableDiff(diff: string, redactor: Redactor): string {
  return storableText(withoutPrivateFiles(diff), redactor);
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
    diff: storableDiff(diff ?? '', redactor),
  };
}
