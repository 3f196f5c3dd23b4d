import { cpSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fixture, modelPath, temporaryFolder } from './fixtures.ts';

export const readJson = (path: string) => JSON.parse(readFileSync(path, 'utf8'));

/** Settings that the tiny models lack, as changes to their config.json. */
export const SETTINGS_VARIANTS: Record<string, { base: string; config: object; remove?: string[] }> = readJson(
  fixture('settings-variants.json'),
);
export const AWKWARD_TEXTS: string[] = readJson(fixture('awkward-texts.json'));

/** A copy of a file or folder that the running test may change. */
export function copyOf(path: string, name = 'copy') {
  const copy = join(temporaryFolder(), name);
  cpSync(path, copy, { recursive: true });
  return copy;
}

export function editJson(path: string, edit: (json: any) => unknown) {
  const json = readJson(path);
  edit(json);
  writeFileSync(path, JSON.stringify(json));
}

export function modelWith(base: string, config: object, remove: string[] = []) {
  const folder = copyOf(modelPath(base));
  editJson(join(folder, 'config.json'), (json) => {
    for (const key of remove) Reflect.deleteProperty(json, key);
    Object.assign(json, config);
  });
  return folder;
}

export function relativeError(found: ArrayLike<number>, expected: ArrayLike<number>) {
  let [distance, size] = [0, 0];
  for (let index = 0; index < expected.length; index++) {
    distance += (found[index] - expected[index]) ** 2;
    size += expected[index] ** 2;
  }
  return found.length === expected.length ? Math.sqrt(distance / size) : Infinity;
}
