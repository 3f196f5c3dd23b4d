import { FaultlineError } from '../../core/errors.ts';
import { plainText, shorten } from '../../core/plain-text.ts';
import { withinTime } from '../../core/time-limit.ts';

/** In characters: how much is searched at once, and how far back a match that spans two such parts may start. */
const WINDOW = 32 * 1024;
const REACH = 8 * 1024;
/** For the whole of one output. A plain pattern takes about a tenth of what each character adds. */
const TIME_LIMIT = { milliseconds: 10_000, perCharacter: 1e-4 };

/** Stops a search by a user's pattern that does not end. */
export function searchWithin<Result>(
  pattern: string,
  search: () => Result,
  milliseconds = TIME_LIMIT.milliseconds,
): Result {
  const message =
    `The pattern ${shorten(pattern, 200)} takes too long on this output, so there is no verdict. ` +
    'Bound its repeats, such as .{0,200} in place of .*, or make the command print shorter lines.';
  return withinTime(search, { milliseconds, error: () => new FaultlineError('slow-pattern', message) });
}

/** Looks for patterns in all of an output, also in the part that is not kept. It is searched only when asked. */
export class PatternWatch {
  readonly seen = new Set<string>();
  /** The time that searching has taken. */
  spentMs = 0;
  readonly #patterns: readonly string[];
  #allowedMs = TIME_LIMIT.milliseconds;
  #unsearched = '';
  #recent = '';

  constructor(patterns: readonly string[]) {
    this.#patterns = patterns;
  }

  /** In characters. */
  get backlog(): number {
    return this.#unsearched.length;
  }

  add(text: string): void {
    if (this.#missing().length > 0) this.#unsearched += text;
  }

  /** Until `isLast`, a line that may still grow is left for later. */
  search(isLast: boolean): void {
    while (this.#unsearched.length > (isLast ? 0 : WINDOW)) {
      const head = this.#unsearched.slice(0, WINDOW);
      const part = head.length < WINDOW ? head : head.slice(0, head.lastIndexOf('\n') + 1 || WINDOW);
      this.#unsearched = this.#unsearched.slice(part.length);
      const window = this.#recent + part;
      this.#allowedMs += part.length * TIME_LIMIT.perCharacter;
      this.#searchWindow(window);
      const keepFrom = window.length - REACH;
      // From the start of a line where there is one, so that ^ does not match in the middle of one.
      this.#recent = keepFrom > 0 ? window.slice(window.indexOf('\n', keepFrom) + 1 || keepFrom) : window;
    }
  }

  #searchWindow(window: string): void {
    for (const pattern of this.#missing()) {
      const startedAt = performance.now();
      const test = (): boolean => new RegExp(pattern, 'm').test(plainText(window));
      if (searchWithin(pattern, test, Math.max(1, this.#allowedMs - this.spentMs))) this.seen.add(pattern);
      this.spentMs += performance.now() - startedAt;
    }
  }

  #missing(): string[] {
    return this.#patterns.filter((pattern) => !this.seen.has(pattern));
  }
}

export function matchesAll(patterns: readonly string[], text: string): boolean {
  const watch = new PatternWatch(patterns);
  watch.add(text);
  watch.search(true);
  return patterns.every((pattern) => watch.seen.has(pattern));
}
