import { homedir } from 'node:os';
import { escapePattern } from '../../../core/investigation/symptom.ts';
import { mapStrings } from '../../../core/investigation/tools/json-leaves.ts';

/** Another machine's home, as it shows in an imported run or a pasted log. */
const ANY_HOME = String.raw`/(?:home|Users)/[\w.-]+|[A-Za-z]:\\{1,2}Users\\{1,2}[\w.-]+`;

/** Puts `mark` in place of the user's home folder; with `anyHome`, of anyone's. */
export function shortenHomes<T>(value: T, mark: string, anyHome: boolean): T {
  const home = homedir();
  // As the system spells it, and as a URL or JSON in a log does.
  const own =
    home.length > 3 ? [home, home.replaceAll('\\', '/'), home.replaceAll('\\', '\\\\')].map(escapePattern) : [];
  const homes = [...own, ...(anyHome ? [ANY_HOME] : [])];
  if (homes.length === 0) return value;
  const pattern = new RegExp(`(?<![\\w.-])(?:${homes.join('|')})(?![\\w-]|\\.\\w)`, 'g');
  return mapStrings(value, (text) => text.replace(pattern, mark));
}
