import { FaultlineError } from '../../errors.ts';
import { isRecord } from '../../formats/json.ts';
import { requireWithinLimit, type Limit } from '../../formats/limits.ts';

const WHAT_STILL_WORKS = 'You can still check the files, and compare two traces.';

/** Typed access to a model file's settings. Each error names the file and the key. A null value counts as absent. */
export class Settings {
  readonly file: string;
  readonly #values: Readonly<Record<string, unknown>>;
  readonly #spell: (key: string) => string;

  /** `spell` gives a key as the file has it. */
  constructor(file: string, values: Record<string, unknown>, spell = (key: string): string => key) {
    this.file = file;
    this.#values = values;
    this.#spell = spell;
  }

  keys(): string[] {
    return Object.keys(this.#values);
  }

  raw(key: string): unknown {
    return Object.hasOwn(this.#values, key) ? (this.#values[key] ?? undefined) : undefined;
  }

  has(key: string): boolean {
    return this.raw(key) !== undefined;
  }

  /** Fills in absent keys. An explicit null stays: it turns a default off. */
  withDefaults(defaults: Record<string, unknown>): Settings {
    return new Settings(this.file, { ...defaults, ...this.#values }, this.#spell);
  }

  with(changes: Record<string, unknown>): Settings {
    return new Settings(this.file, { ...this.#values, ...changes }, this.#spell);
  }

  /** Empty where the key is absent. */
  section(key: string): Settings {
    const values = this.raw(key) ?? {};
    if (!isRecord(values)) throw this.invalid(key, 'an object');
    return new Settings(this.file, values, (inner) => this.#spell(`${key}.${inner}`));
  }

  number(key: string, fallback?: number): number {
    const value = this.raw(key) ?? fallback;
    if (typeof value !== 'number' || !Number.isFinite(value) || value < 0) {
      throw this.invalid(key, 'a number, not negative');
    }
    return value;
  }

  positive(key: string, fallback?: number): number {
    const value = this.raw(key) ?? fallback;
    if (typeof value !== 'number' || !Number.isFinite(value) || value <= 0) {
      throw this.invalid(key, 'a number above zero');
    }
    return value;
  }

  count(key: string, fallback?: number, limit: Limit | null = 'dimension'): number {
    const value = this.positive(key, fallback);
    if (!Number.isInteger(value)) throw this.invalid(key, 'a whole number');
    if (limit) requireWithinLimit(limit, value, `${this.#spell(key)} in ${this.file}`);
    return value;
  }

  /** For a window or a cap, where zero also means none. */
  positiveOrNull(key: string): number | null {
    return this.number(key, 0) || null;
  }

  flag(key: string, fallback: boolean): boolean {
    const value = this.raw(key) ?? fallback;
    if (typeof value !== 'boolean') throw this.invalid(key, 'true or false');
    return value;
  }

  text(key: string, fallback?: string): string {
    const value = this.raw(key) ?? fallback;
    if (typeof value !== 'string') throw this.invalid(key, 'a string');
    return value;
  }

  /** The meaning of a named choice, in any letter case. */
  choice<T>(key: string, meanings: Readonly<Record<string, T>>, fallback?: string): T {
    const name = this.text(key, fallback).toLowerCase();
    if (!Object.hasOwn(meanings, name)) throw this.unsupported(key, Object.keys(meanings));
    return meanings[name];
  }

  positives(key: string, length: number): number[] {
    const values = this.raw(key);
    const isPositive = (value: unknown): value is number => typeof value === 'number' && value > 0 && value < Infinity;
    if (Array.isArray(values) && values.length === length && values.every(isPositive)) return values;
    throw this.invalid(key, `a list of ${length} numbers above zero`);
  }

  /** Layers' numbers, or a 0 or 1 for each layer. Null where the key is absent. */
  wholeNumbers(key: string): number[] | null {
    const values = this.raw(key);
    if (values === undefined) return null;
    if (Array.isArray(values) && values.every(Number.isInteger)) return values as number[];
    throw this.invalid(key, 'a list of whole numbers');
  }

  /** One token ID or a list of them. */
  tokenIds(key: string): number[] {
    const ids: unknown[] = [this.raw(key) ?? []].flat();
    if (!ids.every((id): id is number => Number.isInteger(id))) throw this.invalid(key, 'a token ID or a list of them');
    return ids.filter((id) => id >= 0);
  }

  /** Fails closed on a setting that we do not compute, unless it is absent or has a value that changes nothing. */
  refuse(key: string, ...harmless: unknown[]): void {
    if (this.has(key) && !harmless.includes(this.raw(key))) throw this.unsupported(key);
  }

  unsupported(key: string, supported: readonly string[] = [], remedy = WHAT_STILL_WORKS): FaultlineError {
    const setting = this.#spell(key);
    const known = supported.length > 0 ? ` It knows ${supported.join(', ')}.` : '';
    const problem = `${this.file} sets ${setting} to ${this.#shown(key)}, which Faultline does not compute.${known}`;
    return new FaultlineError('unsupported-setting', `${problem} ${remedy}`, { file: this.file, setting });
  }

  invalid(key: string, expected: string): FaultlineError {
    const setting = this.#spell(key);
    const absence = this.#values[key] === null ? 'is null' : 'is missing';
    const found = this.has(key) ? `is ${this.#shown(key)}` : absence;
    const message = `${setting} in ${this.file} ${found}, but must be ${expected}. Fix it, or get the file again.`;
    return new FaultlineError('invalid-setting', message, { file: this.file, setting });
  }

  #shown(key: string): string {
    const value = this.raw(key) ?? null;
    // JSON would spell Infinity as null.
    const text = typeof value === 'number' ? String(value) : JSON.stringify(value);
    return text.length > 80 ? `${text.slice(0, 80)}…` : text;
  }
}
