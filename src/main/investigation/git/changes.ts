import { isPrivateFile } from '../../../core/investigation/file-kinds.ts';
import { askGit, findRoot, git, split } from './git.ts';
import { withPrivateRepository } from './private-repository.ts';

const FILE_HEADER = /^(?:---|\+\+\+) (?:"?[ab]\/|\/dev\/null)/;
/** So that a command line stays within Windows' limit. */
const PATHS_AT_ONCE = 100;
/** `:MODE MODE HASH HASH STATUS`, then the path. */
const RAW_CHANGE = /:\d+ \d+ (\w+) (\w+) \w\0([^\0]+)/g;

export interface FileChange {
  /** From the repository's root. */
  path: string;
  /** Empty where a snapshot holds only the file's hash. */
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

/** Null where either tree is unknown here. */
async function compareTrees(repository: string, from: string, to: string): Promise<FileChange[] | null> {
  const compare = ['diff-tree', '-r', '--no-renames', from, to];
  const raw = await askGit(repository, [...compare, '-z']);
  if (raw === null) return null;
  const files = [...raw.matchAll(RAW_CHANGE)].map(([, before, after, path]) => ({ path, hashes: [before, after] }));
  const hashes = files.flatMap((file) => file.hashes).filter((hash) => /[^0]/.test(hash));
  const lookedUp = await git(repository, ['cat-file', '--batch-check'], {
    stdin: hashes.join('\n'),
    env: { GIT_NO_LAZY_FETCH: '1' },
  });
  const missing = new Set(lookedUp.match(/^\w+(?= missing$)/gm));
  const readable = files
    .filter((file) => !isPrivateFile(file.path) && !file.hashes.some((hash) => missing.has(hash)))
    .map(({ path }) => path);

  const changes = new Map(files.map(({ path }) => [path, { path, patch: '', line: 1 }]));
  for (let start = 0; start < readable.length; start += PATHS_AT_ONCE) {
    const diff = await git(repository, [...compare, '--patch', '--', ...readable.slice(start, start + PATHS_AT_ONCE)]);
    for (const change of `${diff}\n`.split(/^(?=diff --git )/m).map(parseFileChange)) changes.set(change.path, change);
  }
  return [...changes.values()];
}

/** Between two snapshots. Files whose only changes are lines with the log tag are left out. Null where it is not known. */
export async function changesBetween(
  folder: string,
  store: string,
  [from, to]: [string | null, string | null],
  logTag: string,
): Promise<FileChange[] | null> {
  const root = await findRoot(folder);
  if (!from || !to || !root) return null;
  if (from === to) return [];
  const changes = await withPrivateRepository(root, async ({ path, borrowObjects }) => {
    await borrowObjects([store]);
    return compareTrees(path, from, to);
  });
  const isOnlyLogging = (patch: string): boolean =>
    patch.includes(logTag) && changedLines(patch).every((line) => line.includes(logTag));
  return changes && changes.filter(({ patch }) => !isOnlyLogging(patch));
}
