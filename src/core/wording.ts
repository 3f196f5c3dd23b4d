// How messages, reports and views spell numbers and lists.

const BYTE_UNITS = ['B', 'kB', 'MB', 'GB', 'TB'];

export function formatBytes(bytes: number): string {
  const power = Math.min(Math.floor(Math.log10(Math.max(bytes, 1)) / 3), BYTE_UNITS.length - 1);
  return `${Number((bytes / 1000 ** power).toPrecision(3))} ${BYTE_UNITS[power]}`;
}

/** Significant digits, with an exponent where the value is very large or small: 0.0312, 2.4e-7. */
export function formatNumber(value: number, digits = 3): string {
  if (value === 0 || !Number.isFinite(value)) return String(value).replace('Infinity', '∞');
  const size = Math.abs(value);
  if (size < 1e-3 || size >= 1e6) return value.toExponential(digits - 1).replace(/\.?0*e\+?/, 'e');
  return String(size >= 10 ** digits ? Math.round(value) : Number(value.toPrecision(digits)));
}

/** A setting, with all the digits that one is likely to have: 500,000, 0.125, 1e-6. */
export function formatSetting(value: number): string {
  if (!Number.isFinite(value)) return String(value);
  const isPlain = value === 0 || (Math.abs(value) >= 0.001 && Math.abs(value) < 1e10);
  if (!isPlain) return Number(value.toPrecision(3)).toExponential().replace('e+', 'e');
  return value.toLocaleString('en-US', { maximumSignificantDigits: Math.abs(value) < 1000 ? 4 : 10 });
}

/** "1 row", "1,024 rows". */
export function count(amount: number, noun: string): string {
  // Loading the locale's data takes 20 ms, which a small number can do without.
  return `${amount < 1000 ? amount : amount.toLocaleString('en-US')} ${noun}${amount === 1 ? '' : 's'}`;
}

/** A share as a percentage with two significant digits: "7.1%", "0.021%". A tiny one stays a share: "1.2e-7". */
export function percent(share: number): string {
  if (share > 0 && share < 1e-5) return formatNumber(share, 2);
  return `${Number((100 * share).toPrecision(share >= 1 ? 3 : 2))}%`;
}

/** "0 to 3, 7 and 9". */
export function ranges(ascending: readonly number[], most = 6): string {
  const runs: [number, number][] = [];
  for (const value of ascending) {
    const last = runs.at(-1);
    if (last && last[1] === value - 1) last[1] = value;
    else runs.push([value, value]);
  }
  const parts = runs.flatMap(([first, last]) => {
    if (last - first > 1) return [`${first} to ${last}`];
    return first === last ? [`${first}`] : [`${first}`, `${last}`];
  });
  return list(parts.length > most ? [...parts.slice(0, most), 'others'] : parts);
}

export function list(items: readonly string[]): string {
  return items.length < 2 ? items.join('') : `${items.slice(0, -1).join(', ')} and ${items.at(-1)}`;
}

/** "layer 3", "layers 0 to 2". */
export function numbered(noun: string, ascending: readonly number[]): string {
  return `${noun}${ascending.length === 1 ? '' : 's'} ${ranges(ascending)}`;
}

/** The first few, and how many more. */
export function listSome(names: readonly string[]): string {
  const shown = 5;
  return names.slice(0, shown).join(', ') + (names.length > shown ? ` and ${names.length - shown} more` : '');
}
