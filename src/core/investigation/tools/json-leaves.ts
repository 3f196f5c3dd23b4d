import { leaves, sameJson, type JsonObject } from '../../config/json.ts';
import { isRecord } from '../../formats/text.ts';

export interface Leaf {
  keys: string[];
  value: unknown;
}

/** The inverse of `leaves`. The objects have no prototype, so a key named `__proto__` is only a key. */
export function fromLeaves(parts: readonly Leaf[]): JsonObject {
  const root: JsonObject = Object.create(null);
  for (const { keys, value } of parts) {
    let parent = root;
    for (const key of keys.slice(0, -1)) {
      if (!isRecord(parent[key])) parent[key] = Object.create(null);
      parent = parent[key] as JsonObject;
    }
    parent[keys[keys.length - 1]] = value;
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
    for (const { keys, value } of leaves(whole)) {
      const change = changes.get(JSON.stringify(keys)) ?? { keys, left: undefined, right: undefined };
      changes.set(JSON.stringify(keys), { ...change, [side]: value });
    }
  }
  return [...changes.values()].filter((change) => !sameJson(change.left, change.right));
}

/** `left` with these changes made. */
export function withChanges(left: unknown, changes: readonly LeafChange[]): JsonObject {
  const changed = new Set(changes.map(({ keys }) => JSON.stringify(keys)));
  const kept = leaves(left).filter(({ keys }) => !changed.has(JSON.stringify(keys)));
  const added = changes.filter(({ right }) => right !== undefined).map(({ keys, right }) => ({ keys, value: right }));
  return fromLeaves([...kept, ...added]);
}

/** A copy of plain data with every string changed, keys included. */
export function mapStrings<T>(value: T, change: (text: string) => string): T {
  if (typeof value === 'string') return change(value) as T;
  if (Array.isArray(value)) return value.map((item) => mapStrings(item, change)) as T;
  if (typeof value !== 'object' || value === null) return value;
  return Object.fromEntries(Object.entries(value).map(([key, item]) => [change(key), mapStrings(item, change)])) as T;
}
