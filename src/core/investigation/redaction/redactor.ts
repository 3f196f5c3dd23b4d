import { isSecretValue, placedSecrets, shapedSecrets, type TextSpan } from './secret-rules.ts';

export const REDACTED = '<REDACTED>';

/** A shorter value would match ordinary words and numbers. */
const SHORTEST_KNOWN_SECRET = 6;
/** What a model reads and writes. "password: " there is prose, so only what is surely a credential is taken out. */
const MODEL_TEXT_FIELDS = new Set(['prompt', 'content', 'piece', 'pieces', 'chatTemplate']);

/** The variables that hold credentials, by name. */
export function secretVariables(variables: Record<string, string | undefined>): Record<string, string> {
  const secrets: Record<string, string> = {};
  for (const [name, value] of Object.entries(variables)) {
    const isPath = /^(?:[/~]|[A-Z]:\\)/.test(value ?? '') && /_(?:CREDENTIALS|KEY)$/.test(name);
    if (value && value.length >= SHORTEST_KNOWN_SECRET && !isPath && isSecretValue(name, value)) secrets[name] = value;
  }
  return secrets;
}

/** Replaces credentials with `<REDACTED>`, and leaves hashes, token IDs and prompts alone. */
export class Redactor {
  readonly #known: string[];

  /** `knownSecrets` are taken out wherever they stand, whatever they look like. */
  constructor(knownSecrets: Iterable<string> = []) {
    const lines = [...knownSecrets].flatMap((secret) => secret.split(/\r?\n/));
    const spellings = lines.flatMap((line) => [line, encodeURIComponent(line.toWellFormed())]);
    this.#known = [...new Set(spellings)].filter((secret) => secret.length >= SHORTEST_KNOWN_SECRET);
  }

  /** One that also knows the values of an environment's secret variables. */
  static forVariables(variables: Record<string, string | undefined>, moreSecrets: readonly string[] = []): Redactor {
    return new Redactor([...Object.values(secretVariables(variables)), ...moreSecrets]);
  }

  /** In order, and none overlapping. */
  find(text: string, isModelText = false): TextSpan[] {
    if (text.length < SHORTEST_KNOWN_SECRET) return [];
    const spans = shapedSecrets(text).concat(isModelText ? [] : placedSecrets(text));
    for (const secret of this.#known) {
      for (let at = text.indexOf(secret); at >= 0; at = text.indexOf(secret, at + secret.length)) {
        spans.push([at, at + secret.length]);
      }
    }
    const merged: TextSpan[] = [];
    for (const [start, end] of spans.sort((a, b) => a[0] - b[0])) {
      const last = merged.at(-1);
      if (last && start <= last[1]) last[1] = Math.max(last[1], end);
      else merged.push([start, end]);
    }
    return merged;
  }

  text(text: string, isModelText = false): string {
    let result = '';
    let kept = 0;
    for (const [start, end] of this.find(text, isModelText)) {
      result += text.slice(kept, start) + REDACTED;
      kept = end;
    }
    return result + text.slice(kept);
  }

  /** A copy of plain data, with each string redacted by its own text and by the name of its field. */
  value<T>(value: T): T {
    return this.field('', value);
  }

  /** As `value`, for one that stands apart from the name by which it may be known as a secret. */
  field<T>(name: string, value: T): T {
    if (typeof value === 'string') return this.#string(name, value) as T;
    if (Array.isArray(value)) return this.#list(name, value) as T;
    if (value === null || typeof value !== 'object' || ArrayBuffer.isView(value)) return value;
    return Object.fromEntries(Object.entries(value).map(([key, item]) => [this.text(key), this.field(key, item)])) as T;
  }

  #string(name: string, value: string): string {
    if (isSecretValue(name, value)) return REDACTED;
    if (/^(?:(?:proxy-)?authorization|(?:set-)?cookie)$/i.test(name)) {
      return this.text(`${name}: ${value}`).slice(name.length + 2);
    }
    return this.text(value, MODEL_TEXT_FIELDS.has(name));
  }

  /** A list of strings may be a command's arguments, where a flag in one item names the secret in the next. */
  #list(name: string, items: unknown[]): unknown[] {
    return items.map((item, index) => {
      if (typeof item === 'number') return item;
      if (typeof item !== 'string' || MODEL_TEXT_FIELDS.has(name)) return this.field(name, item);
      const previous = items[index - 1];
      const flag = typeof previous === 'string' && /^--?[\w-]+$/.test(previous) ? previous : '';
      if (flag === '--prompt') return this.text(item, true);
      if (flag && !item.startsWith('-') && isSecretValue(flag, item)) return REDACTED;
      if (!flag && !item.startsWith('-p')) return this.field(name, item);
      // Some flags name a secret only after their program, as in "mysql -pSECRET", so the item is read in that context.
      const before = `${items.slice(0, Math.min(index - 1, 2)).join(' ')} ${flag || String(previous)} `;
      const redacted = this.text(before + item);
      return redacted.startsWith(before) ? redacted.slice(before.length) : this.text(item);
    });
  }
}
