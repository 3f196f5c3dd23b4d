import { homedir } from 'node:os';
import { mapStrings } from '../../../core/formats/json-leaves.ts';
import { uploadsFolder } from '../../library/uploads.ts';

/** Another machine's home, as it shows in an imported run or a pasted log. */
const ANY_HOME = String.raw`/(?:home|Users)/[\w.-]+|[A-Za-z]:\\{1,2}Users\\{1,2}[\w.-]+`;

/** In a bundle, stands for the home folder: the writer's on the way out, and the reader's on the way in. */
const HOME_MARK = '<HOME>';

/** For a report: anyone's home folder becomes ~. */
export function withTildes<T>(value: T): T {
  return replaceHomes(value, [...ownHomePatterns(), ANY_HOME], '~');
}

/** For a report: a dropped file goes by the name that it was dropped under, and not by where its copy is kept. */
export function withoutUploadFolders<T>(value: T): T {
  const drop = new RegExp(`${RegExp.escape(uploadsFolder())}(?:[\\\\/][^\\\\/\\s'"]+)?([\\\\/])?`, 'g');
  return mapStrings(value, (text) => text.replace(drop, (_, isInside) => (isInside ? '' : '.')));
}

export function withHomeMarked<T>(value: T): T {
  return replaceHomes(value, ownHomePatterns(), HOME_MARK);
}

export function withHomeFilledIn<T>(value: T): T {
  return mapStrings(value, (text) => text.replaceAll(HOME_MARK, () => homedir()));
}

/** As the system spells it, and as a URL or JSON in a log does. None where it is a root, such as / or C:\. */
function ownHomePatterns(): string[] {
  const home = homedir();
  if (home.length <= 3) return [];
  return [home, home.replaceAll('\\', '/'), home.replaceAll('\\', '\\\\')].map(RegExp.escape);
}

function replaceHomes<T>(value: T, homes: readonly string[], mark: string): T {
  if (homes.length === 0) return value;
  const pattern = new RegExp(`(?<![\\w.-])(?:${homes.join('|')})(?![\\w-]|\\.\\w)`, 'g');
  return mapStrings(value, (text) => text.replace(pattern, mark));
}
