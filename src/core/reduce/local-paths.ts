// A reproducer is posted in public, so a path in it is cut down to its last name.
import { mapStrings } from '../formats/json-leaves.ts';

/** From a root, a home or the working folder, at the start of a word or of a flag's value, up to the last separator. */
const FOLDERS = /(?<=^|[\s"'=(,])(?:~|\.{1,2}|[A-Za-z]:)?[/\\]{1,2}(?:[^\s"'/\\]+[/\\]{1,2})*(?=[^\s"'/\\])/g;

/** `known` paths may hold spaces, or be relative. */
export function withoutFolders<Value>(value: Value, known: readonly string[]): Value {
  const longestFirst = known.filter((path) => /[/\\]/.test(path)).sort((a, b) => b.length - a.length);
  const lastName = (path: string): string => path.split(/[/\\]/).findLast(Boolean) ?? '';
  return mapStrings(value, (text) =>
    longestFirst.reduce((rest, path) => rest.replaceAll(path, () => lastName(path)), text).replace(FOLDERS, ''),
  );
}
