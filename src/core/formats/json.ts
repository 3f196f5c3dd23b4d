export type JsonObject = Record<string, unknown>;

export function isRecord(value: unknown): value is JsonObject {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

/** The fields of a JSON object. Any other value has none. */
export function fieldsOf(value: unknown): JsonObject {
  return isRecord(value) ? value : {};
}

/** RFC 7386: objects merge, null deletes a key, and anything else replaces. Changes neither argument. */
export function mergePatch(target: unknown, patch: unknown): unknown {
  if (!isRecord(patch)) return patch;
  // A Map, so that a key such as "__proto__" stays an ordinary key.
  const merged = new Map(isRecord(target) ? Object.entries(target) : []);
  for (const [key, value] of Object.entries(patch)) {
    if (value === null) merged.delete(key);
    else if (value !== undefined) merged.set(key, mergePatch(merged.get(key), value));
  }
  return Object.fromEntries(merged);
}

/** The merge patch that turns `before` into `after`. */
export function mergePatchBetween(before: JsonObject, after: JsonObject): JsonObject {
  const changes = new Map<string, unknown>();
  for (const key of Object.keys(before)) {
    if (!Object.hasOwn(after, key)) changes.set(key, null);
  }
  for (const [key, value] of Object.entries(after)) {
    const old = before[key];
    if (sameJson(old, value)) continue;
    changes.set(key, isRecord(old) && isRecord(value) ? mergePatchBetween(old, value) : value);
  }
  return Object.fromEntries(changes);
}

export function sameJson(first: unknown, second: unknown): boolean {
  return JSON.stringify(first) === JSON.stringify(second);
}

/** Every value that is not an object, with the keys that lead to it. An array is one value. */
export function leaves(value: unknown, keys: string[] = []): { keys: string[]; value: unknown }[] {
  if (value === undefined) return [];
  if (!isRecord(value)) return [{ keys, value }];
  return Object.entries(value).flatMap(([key, child]) => leaves(child, [...keys, key]));
}

export function valueAt(root: unknown, keys: readonly string[]): unknown {
  let value = root;
  for (const key of keys) {
    if (typeof value !== 'object' || value === null || !Object.hasOwn(value, key)) return undefined;
    value = (value as JsonObject)[key];
  }
  return value;
}
