import type { Dice } from '../dice.ts';
import { mutateString } from './text.ts';

const AWKWARD_VALUES = [
  'null',
  'true',
  'false',
  '0',
  '-1',
  '1.5',
  '1e308',
  '""',
  '"1"',
  '[]',
  '{}',
  '[null]',
  '[[]]',
  '[{}]',
];
/** Converting this to a string or a number throws. */
const UNPRINTABLE = '{"toString":0,"valueOf":0}';

/** Null where the text is not JSON. */
export function mutateJsonText(text: string, dice: Dice): string | null {
  try {
    const root = JSON.parse(text);
    return JSON.stringify(mutateWithin(root, root, 0, dice));
  } catch {
    return null;
  }
}

const isContainer = (value: unknown): value is Record<string, unknown> => typeof value === 'object' && value !== null;

/** Walks down at random, so that a setting is as likely to change as a vocabulary of thousands beside it. */
function mutateWithin(value: unknown, root: unknown, depth: number, dice: Dice): unknown {
  const keys = isContainer(value) ? Object.keys(value) : [];
  if (!isContainer(value) || keys.length === 0 || dice.oneIn(depth === 0 ? 40 : 6)) return replace(value, root, dice);
  const key = dice.pick(keys);
  const changed = dice.oneIn(5) ? [] : [mutateWithin(value[key], root, depth + 1, dice)];
  if (Array.isArray(value)) return value.toSpliced(Number(key), 1, ...changed);
  const entries = Object.entries(value);
  return Object.fromEntries(
    entries.toSpliced(keys.indexOf(key), 1, ...changed.map((item): [string, unknown] => [key, item])),
  );
}

function replace(value: unknown, root: unknown, dice: Dice): unknown {
  if (dice.oneIn(4)) return JSON.parse(dice.pick([...AWKWARD_VALUES, UNPRINTABLE]));
  if (dice.oneIn(6)) return anyPartOf(root, dice);
  if (dice.oneIn(40)) return Array.from({ length: dice.skewedBelow(500) }).reduce((inner) => [inner], value);
  if (typeof value === 'number') return dice.number(value);
  if (typeof value === 'string') {
    // Metadata often holds JSON inside a string.
    return (/^[[{]/.test(value) && dice.oneIn(2) && mutateJsonText(value, dice)) || mutateString(value, dice);
  }
  if (Array.isArray(value)) return dice.pick([value.toReversed(), [...value, dice.pick(value)], [...value, ...value]]);
  if (!isContainer(value)) return !value;
  const entries = Object.entries(value);
  const at = dice.below(entries.length);
  const [key, item] = entries[at] ?? ['', null];
  return Object.fromEntries(entries.toSpliced(at, dice.below(2), [mutateString(key, dice), item]));
}

function anyPartOf(value: unknown, dice: Dice): unknown {
  const parts = isContainer(value) ? Object.values(value) : [];
  return parts.length === 0 || dice.oneIn(4) ? value : anyPartOf(dice.pick(parts), dice);
}
