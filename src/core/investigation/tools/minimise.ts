import { FaultlineError } from '../../errors.ts';
import { isRecord } from '../../formats/json.ts';
import { parseJson } from '../../formats/read-json.ts';
import { fromLeaves, toLeaves } from '../../formats/json-leaves.ts';

export const CUT_UNITS = ['words', 'lines', 'keys'] as const;
export type CutUnit = (typeof CUT_UNITS)[number];

/** An input as parts that can each be left out. */
export interface Parts {
  labels: string[];
  /** The input with only the parts at these indexes. */
  join(kept: readonly number[]): string;
}

export function splitInput(text: string, unit: CutUnit, name: string): Parts {
  if (unit === 'keys') return splitJson(parseJson(text, name), name);
  const pieces = text.match(unit === 'lines' ? /[^\n]*\n|[^\n]+/g : /\s*\S+(?:\s+$)?/g) ?? [];
  return { labels: pieces.map((piece) => piece.trim()), join: (kept) => kept.map((index) => pieces[index]).join('') };
}

/** A merge patch is cut by its innermost keys, and a list of operations by its items. */
function splitJson(value: unknown, name: string): Parts {
  if (Array.isArray(value)) {
    const labels = value.map((item) => JSON.stringify(item));
    return { labels, join: (kept) => JSON.stringify(kept.map((index) => value[index])) };
  }
  if (!isRecord(value)) throw new FaultlineError('bad-input', `${name} has no keys to cut. Cut it by lines instead.`);
  const parts = toLeaves(value);
  return {
    labels: parts.map((leaf) => leaf.keys.join('.')),
    join: (kept) => JSON.stringify(fromLeaves(kept.map((index) => parts[index]))),
  };
}

/**
 * The indexes of a set of parts that still fails, and from which no one part can be removed. It cuts halves, then
 * quarters and so on, which saves most runs, and ends with single parts until a whole pass cuts nothing.
 */
export async function minimise(count: number, stillFails: (kept: number[]) => Promise<boolean>): Promise<number[]> {
  const passing = new Set<string>();
  let kept = Array.from({ length: count }, (_, index) => index);
  let size = Math.ceil(count / 2);
  while (kept.length > 0) {
    const before = kept.length;
    for (let start = 0; start < kept.length;) {
      const rest = kept.toSpliced(start, size);
      if (!passing.has(rest.join()) && (await stillFails(rest))) {
        kept = rest;
      } else {
        passing.add(rest.join());
        start += size;
      }
    }
    if (size === 1 && kept.length === before) break;
    size = Math.ceil(Math.min(size, kept.length) / 2);
  }
  return kept;
}
