import { mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { fixture, modelPath } from '../support/fixtures.ts';
import type { Input } from './inputs.ts';
import type { Files } from './mutate/file.ts';

export const BUILT_IN_SEED_FOLDERS = [fixture(), modelPath('llama')];

function findFiles(folders: string[], pattern: RegExp) {
  return folders
    .flatMap((folder) => readdirSync(folder, { recursive: true, withFileTypes: true }))
    .filter((entry) => entry.isFile() && pattern.test(entry.name))
    .map((entry) => join(entry.parentPath, entry.name))
    .sort();
}

export function oneFile(file: string, contents: Uint8Array | string): Input {
  return { files: new Map([[file, Buffer.from(contents)]]), file };
}

/** Each file whose name fits, alone. */
export function filesNamed(folders: string[], pattern: RegExp): Input[] {
  return findFiles(folders, pattern).map((path) => oneFile(basename(path), readFileSync(path)));
}

/** Each folder that holds a file whose name fits. */
export function foldersWith(folders: string[], pattern: RegExp): Input[] {
  return [...new Set(findFiles(folders, pattern).map(dirname))].map((folder) => {
    const entries = readdirSync(folder, { withFileTypes: true }).filter((entry) => entry.isFile());
    const names = entries.map(({ name }) => name).sort();
    return { files: new Map(names.map((name) => [name, readFileSync(join(folder, name))])) };
  });
}

/** Mutated names may be anything, so they are made safe first. */
export function writeFiles(folder: string, files: Files) {
  mkdirSync(folder, { recursive: true });
  for (const [name, bytes] of files) writeFileSync(join(folder, name.replace(/[^\w.-]|^\.*$/g, '_')), bytes);
}
