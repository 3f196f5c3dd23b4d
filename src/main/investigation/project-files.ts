import { existsSync, readdirSync, readFileSync, statSync } from 'node:fs';
import { join, relative, resolve } from 'node:path';
import { FaultlineError } from '../../core/errors.ts';
import { decodeText } from '../../core/formats/text.ts';
import type { CommandLine } from '../../core/investigation/loops/loop.ts';
import { findRoot, git, split } from './git/git.ts';
import { readInputText } from './loops/input-file.ts';

const SEARCH = { mostEntries: 50_000, mostBytes: 2 * 1024 * 1024, skipped: /^(?:\..*|node_modules|__pycache__|venv)$/ };

const SUITES: [file: string, holds: RegExp, command: CommandLine][] = [
  ['package.json', /"test"\s*:\s*"(?!echo )/, 'npm test'],
  ['pytest.ini', /^/, 'pytest'],
  ['pyproject.toml', /pytest/, 'pytest'],
  ['go.mod', /^/, 'go test ./...'],
  ['Cargo.toml', /^/, 'cargo test'],
  ['Makefile', /^test:/m, 'make test'],
];

export function readSmallFile(path: string): string | null {
  try {
    const found = statSync(path);
    return found.isFile() && found.size <= SEARCH.mostBytes ? decodeText(readFileSync(path)) : null;
  } catch {
    return null;
  }
}

/** The project's own test command, by the files in its folder. */
export function detectSuite(folder: string): CommandLine | null {
  const found = SUITES.find(([file, holds]) => {
    const text = readSmallFile(join(folder, file));
    return text !== null && holds.test(text);
  });
  return found?.[2] ?? null;
}

/** Each line that holds the tag, as `file:line`. In a repository, ignored files are left out. */
export async function findLogTag(folder: string, tag: string): Promise<{ tagsLeft: string[]; searchedAll: boolean }> {
  const root = await findRoot(folder);
  if (!root) return searchFolder(folder, tag);
  const output = await git(root, ['grep', '--untracked', '-I', '-n', '-z', '-F', '-e', tag]).catch(
    (error: FaultlineError) => {
      // git grep exits with 1 where nothing matches.
      if (error.details.exitCode === 1) return '';
      throw error;
    },
  );
  return { tagsLeft: split(output).map((line) => line.split('\0', 2).join(':')), searchedAll: true };
}

function searchFolder(top: string, tag: string): { tagsLeft: string[]; searchedAll: boolean } {
  const tagsLeft: string[] = [];
  const folders = [top];
  let entries = 0;
  let searchedAll = true;
  for (const folder of folders) {
    try {
      for (const entry of readdirSync(folder, { withFileTypes: true })) {
        if (SEARCH.skipped.test(entry.name)) continue;
        if (++entries > SEARCH.mostEntries) return { tagsLeft, searchedAll: false };
        const path = join(folder, entry.name);
        if (entry.isDirectory()) folders.push(path);
        const text = entry.isFile() ? readSmallFile(path) : null;
        if (!text?.includes(tag) || text.includes('\0')) continue;
        for (const [index, line] of text.split('\n').entries()) {
          if (line.includes(tag)) tagsLeft.push(`${relative(top, path)}:${index + 1}`);
        }
      }
    } catch {
      searchedAll = false;
    }
  }
  return { tagsLeft, searchedAll };
}

/** A frame's file. One from another machine or a container is looked for in the folder, by the end of its path. */
function locateSource(folder: string, file: string): string | null {
  const parts = file.split(/[\\/]/).filter(Boolean);
  // On Windows, merely looking at a network path sends the user's credentials to its host.
  const asWritten = /^[\\/]{2}/.test(file) ? [] : [resolve(folder, file)];
  const candidates = [...asWritten, ...parts.map((_, start) => join(folder, ...parts.slice(start)))];
  return candidates.find((path) => existsSync(path)) ?? null;
}

export async function readSource(folder: string, file: string): Promise<{ path: string; text: string }> {
  const path = locateSource(folder, file);
  if (path) return { path, text: await readInputText(path) };
  throw new FaultlineError('not-found', `${file} is not on this machine, nor under ${folder}.`, { path: file });
}
