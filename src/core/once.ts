/** Makes a value on first use, so that importing its module costs nothing. */
export function once<T>(make: () => T): () => T {
  let value: T | undefined;
  return () => (value ??= make());
}
