// Reads a server's JSON, of which no part can be relied on.
import { valueAt } from '../../../formats/json.ts';
import { isCount } from '../../../formats/shape.ts';

/** `path` is keys and indexes with dots between: "choices.0.text". */
export function at(root: unknown, path: string): unknown {
  return valueAt(root, path.split('.'));
}

export function textAt(root: unknown, ...paths: string[]): string | undefined {
  return paths.map((path) => at(root, path)).find((value) => typeof value === 'string');
}

export function countAt(root: unknown, ...paths: string[]): number | undefined {
  return paths.map((path) => at(root, path)).find(isCount);
}

export function listAt(root: unknown, ...paths: string[]): unknown[] | undefined {
  return paths.map((path) => at(root, path)).find((value) => Array.isArray(value));
}

export function idsAt(root: unknown, ...paths: string[]): number[] | undefined {
  const list = listAt(root, ...paths);
  return list?.length && list.every(isCount) ? list : undefined;
}

/** Python's servers write NaN and Infinity as words, which JSON lacks. Undefined where it is not JSON even so. */
export function parseReply(text: string): unknown {
  const fixed = (): string =>
    text.replace(/"(?:[^"\\]|\\.)*"|-?Infinity|NaN/g, (found) => {
      if (found.startsWith('"')) return found;
      return found === '-Infinity' ? '-1e30' : 'null';
    });
  for (const read of [() => text, fixed]) {
    try {
      return JSON.parse(read());
    } catch {
      continue;
    }
  }
  return undefined;
}
