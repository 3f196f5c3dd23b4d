/** Makes a value on first use, so that importing its module costs nothing. */
export function once<T>(make: () => T): () => T {
  let value: T | undefined;
  return () => (value ??= make());
}

interface Store<Key, Value> {
  get(key: Key): Value | undefined;
  set(key: Key, value: Value): unknown;
}

/** What a Map or WeakMap holds under `key`, which is made and put there if it holds nothing. */
export function onceFor<Key, Value>(store: Store<Key, Value>, key: Key, make: () => NoInfer<Value>): Value {
  const value = store.get(key) ?? make();
  store.set(key, value);
  return value;
}
