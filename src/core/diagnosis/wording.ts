import { NON_FINITE_ERROR } from './result.ts';

/** A setting or measurement for people: 500,000, 0.125, 1e-6. */
export function number(value: number): string {
  if (!Number.isFinite(value)) return String(value);
  const isPlain = value === 0 || (Math.abs(value) >= 0.001 && Math.abs(value) < 1e10);
  if (!isPlain) return Number(value.toPrecision(3)).toExponential().replace('e+', 'e');
  return value.toLocaleString('en-US', { maximumSignificantDigits: Math.abs(value) < 1000 ? 4 : 10 });
}

/** A relative error: 7.1%, 3.2e-6. */
export function relativeError(error: number | null): string {
  if (error === null) return '–';
  if (error >= NON_FINITE_ERROR) return 'not finite';
  if (error === 0) return '0';
  if (error < 0.001 || error >= 1000) return error.toExponential(1).replace('e+', 'e');
  return `${Number((100 * error).toPrecision(error < 1 ? 2 : 3)).toLocaleString('en-US')}%`;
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

/** "q_post_rope in layer 0", "logits". */
export function place({ boundary, layer }: { boundary: string; layer: number | null }): string {
  return layer === null ? boundary : `${boundary} in layer ${layer}`;
}
