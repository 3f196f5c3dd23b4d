import stripAnsi from 'strip-ansi';
import type { Redactor } from './redactor.ts';
import { PRIVATE_KEY_BEGIN, PRIVATE_KEY_END } from './secret-rules.ts';

/** In characters. Past this, a line without an end is let out, except for a tail in which a secret may be starting. */
const LONGEST_HELD = 64 * 1024;
const HELD_TAIL = 8 * 1024;

/**
 * Redacts text that arrives in chunks. It lets out whole lines only, and without colour codes, so a secret that is
 * split by either is still seen.
 */
export class RedactingStream {
  readonly #redactor: Redactor;
  #held = '';

  constructor(redactor: Redactor) {
    this.#redactor = redactor;
  }

  /** What is now safe to show. */
  push(chunk: string): string {
    this.#held += chunk;
    if (!/[\r\n]/.test(chunk) && this.#held.length <= LONGEST_HELD) return '';
    let cut = Math.min(Math.max(this.#held.lastIndexOf('\n'), this.#held.lastIndexOf('\r')) + 1, this.#openKeyStart());
    if (this.#held.length - cut > LONGEST_HELD) cut = this.#cutOutsideSecrets(this.#held.length - HELD_TAIL);
    const ready = this.#held.slice(0, cut);
    this.#held = this.#held.slice(cut);
    return this.#redactor.text(stripAnsi(ready));
  }

  end(): string {
    const rest = this.#held;
    this.#held = '';
    return this.#redactor.text(stripAnsi(rest));
  }

  /** Where a private key starts whose last line has not ended yet. */
  #openKeyStart(): number {
    const start = this.#held.lastIndexOf('-----BEGIN ');
    if (start < 0) return Infinity;
    const block = this.#held.slice(start);
    const wholeLines = block.slice(0, block.lastIndexOf('\n') + 1);
    const isOpen = PRIVATE_KEY_BEGIN.test(block) && !PRIVATE_KEY_END.test(wholeLines);
    return isOpen ? this.#held.lastIndexOf('\n', start) + 1 : Infinity;
  }

  #cutOutsideSecrets(wanted: number): number {
    const nameRoom = 200;
    const straddling = this.#redactor
      .find(this.#held)
      .find(([start, end]) => start - nameRoom < wanted && wanted < end);
    return straddling ? straddling[1] : wanted;
  }
}
