import { isRecord, leaves } from '../formats/json.ts';
import { shorten } from '../plain-text.ts';

const MOST_NAMED = 2;
const LONGEST_VALUE = 24;

/** A runtime patch in a few words, as "rope.theta=10000". It need not be valid. Empty where it changes nothing. */
export function describePatch(patch: unknown): string {
  const changes = Array.isArray(patch)
    ? patch.filter(isRecord).map(({ path, value }) => ({ keys: String(path).split('/').slice(1), value }))
    : leaves(isRecord(patch) ? patch : {});
  const named = changes.slice(0, MOST_NAMED).map(({ keys, value = null }) => {
    const key = keys.join('.').replace(/^model\./, '');
    const text = typeof value === 'string' ? value : JSON.stringify(value);
    return text.length > LONGEST_VALUE ? shorten(key, 80) : `${shorten(key, 80)}=${text}`;
  });
  const others = changes.length - named.length;
  return named.join(', ') + (others > 0 ? ` and ${others} more` : '');
}
