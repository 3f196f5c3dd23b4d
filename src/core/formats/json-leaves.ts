import { isRecord, sameJson, valueAt, type JsonObject } from './json.ts';

interface Leaf {
  keys: string[];
  value: unknown;
}

/** Like `leaves`, but an empty object inside is a leaf too, so that `fromLeaves` gives back the whole. */
export function toLeaves(value: unknown, keys: string[] = []): Leaf[] {
  if (value === undefined) return [];
  if (!isRecord(value)) return [{ keys, value }];
  const inner = Object.entries(value).flatMap(([key, child]) => toLeaves(child, [...keys, key]));
  return inner.length === 0 && keys.length > 0 ? [{ keys, value: {} }] : inner;
}

/** The objects have no prototype, so a key named `__proto__` is only a key. */
export function fromLeaves(parts: readonly Leaf[]): JsonObject {
  const root: JsonObject = Object.create(null);
  for (const { keys, value } of parts) {
    const isEmptyObject = isRecord(value);
    let parent = root;
    for (const key of isEmptyObject ? keys : keys.slice(0, -1)) {
      if (!isRecord(parent[key])) parent[key] = Object.create(null);
      parent = parent[key] as JsonObject;
    }
    if (!isEmptyObject) parent[keys[keys.length - 1]] = value;
  }
  return root;
}

/** A side is undefined where it lacks the key. */
export interface LeafChange {
  keys: string[];
  left: unknown;
  right: unknown;
}

export function changedLeaves(left: unknown, right: unknown): LeafChange[] {
  const changes = new Map<string, LeafChange>();
  for (const [side, whole] of Object.entries({ left, right })) {
    for (const { keys, value } of toLeaves(whole)) {
      const change = changes.get(JSON.stringify(keys)) ?? { keys, left: undefined, right: undefined };
      changes.set(JSON.stringify(keys), { ...change, [side]: value });
    }
  }
  // An object that is empty on one side only has not come or gone: its keys have.
  const isObjectInBoth = (keys: string[]): boolean => isRecord(valueAt(left, keys)) && isRecord(valueAt(right, keys));
  return [...changes.values()].filter((change) => !sameJson(change.left, change.right) && !isObjectInBoth(change.keys));
}

/** `left` with some of its changes towards `right` made. An object that both have stays, even with no key left. */
export function withChanges(left: unknown, right: unknown, changes: readonly LeafChange[]): JsonObject {
  const changed = new Set(changes.map(({ keys }) => JSON.stringify(keys)));
  const kept = toLeaves(left).filter(({ keys }) => !changed.has(JSON.stringify(keys)));
  const made = changes.flatMap((change) => {
    if (change.right !== undefined) return { keys: change.keys, value: change.right };
    const depth = change.keys.findLastIndex((_, end) => isRecord(valueAt(right, change.keys.slice(0, end))));
    return { keys: change.keys.slice(0, depth), value: {} };
  });
  return fromLeaves([...kept, ...made]);
}

/** A copy of plain data with every string changed, keys included. */
export function mapStrings<T>(value: T, change: (text: string) => string): T {
  if (typeof value === 'string') return change(value) as T;
  if (Array.isArray(value)) return value.map((item) => mapStrings(item, change)) as T;
  if (typeof value !== 'object' || value === null) return value;
  return Object.fromEntries(Object.entries(value).map(([key, item]) => [change(key), mapStrings(item, change)])) as T;
}

/** Without its undefined fields, so that spreading it overrides only what was given. */
export function withoutUndefined<T extends object>(fields: T): Partial<T> {
  return Object.fromEntries(Object.entries(fields).filter(([, value]) => value !== undefined)) as Partial<T>;
}
