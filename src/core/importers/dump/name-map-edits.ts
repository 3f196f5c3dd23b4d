// What the name map editor makes of the boundaries that are typed in its rows.
import { applyNameMap, type NameMap, type Placement } from './name-map.ts';

export const PAIRED_STEP = /\.[qk]_/;

/** An empty step leaves its tensor out. One with `{N}` stands for each tensor whose name differs only in a number. */
export function mapOfEdits(edits: Record<string, Placement>, names: readonly string[]): NameMap {
  return Object.fromEntries(
    Object.entries(edits).map(([name, placement]) => [
      placement.step.includes('{N') ? patternFor(name, names) : name,
      targetOf(placement),
    ]),
  );
}

function targetOf({ step, pairing, firstRow }: Placement): NameMap[string] {
  const details = {
    ...(pairing === 'adjacent' && PAIRED_STEP.test(step) && { pairing }),
    ...(firstRow !== undefined && { firstRow }),
  };
  if (step.trim() === '') return null;
  return Object.keys(details).length > 0 ? { step: step.trim(), ...details } : step.trim();
}

/** Of several numbers in a name, the layer's is the one in which most other names differ. */
function patternFor(name: string, names: readonly string[]): string {
  const patterns = [...name.matchAll(/\d+/g)].map(
    ({ 0: digits, index }) => `${name.slice(0, index)}{N}${name.slice(index + digits.length)}`,
  );
  const reach = (pattern: string): number => applyNameMap({ [pattern]: null }, names).size;
  return patterns.toSorted((one, other) => reach(other) - reach(one))[0] ?? name;
}

/** For each tensor whose boundary is also another's, the names of the others. */
export function findRivals(steps: ReadonlyMap<string, string>): Map<string, string[]> {
  const placed = [...steps.keys()].filter((name) => steps.get(name)?.trim());
  const shared = [...Map.groupBy(placed, (name) => steps.get(name)?.trim()).values()].filter(
    ({ length }) => length > 1,
  );
  return new Map(shared.flatMap((group) => group.map((name) => [name, group.filter((other) => other !== name)])));
}
