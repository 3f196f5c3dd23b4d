import { LOOP_LIMITS } from '../../core/investigation/loops/loop.ts';
import { plainText } from '../../core/plain-text.ts';

const HALF = LOOP_LIMITS.output / 2;
/** In characters: how far back a symptom that spans lines may start. */
const SYMPTOM_REACH = 8 * 1024;

/** Keeps the start and the end of an output of any length. */
export class OutputLog {
  #head = '';
  #tail = '';
  #length = 0;

  add(text: string): void {
    const room = Math.max(0, HALF - this.#head.length);
    this.#head += text.slice(0, room);
    this.#tail += text.slice(room);
    if (this.#tail.length > 2 * HALF) this.#tail = this.#tail.slice(-HALF);
    this.#length += text.length;
  }

  text(): string {
    const tail = this.#tail.slice(-HALF);
    const dropped = this.#length - this.#head.length - tail.length;
    return (this.#head + (dropped > 0 ? `\n[… ${dropped} characters left out …]\n` : '') + tail).toWellFormed();
  }
}

/** Looks for the symptom in all of an output, also in the part that is not kept. */
export class SymptomWatch {
  seen = false;
  readonly #pattern: RegExp | null;
  #recent = '';

  constructor(symptom: string | undefined) {
    this.#pattern = symptom ? new RegExp(symptom, 'm') : null;
  }

  add(text: string, isLast = false): void {
    if (this.seen || !this.#pattern) return;
    const window = this.#recent + text;
    const isEndless = window.length > 4 * SYMPTOM_REACH && !text.includes('\n');
    const wholeLines = isLast || isEndless ? window : window.slice(0, window.lastIndexOf('\n') + 1);
    this.seen = wholeLines !== '' && this.#pattern.test(plainText(wholeLines));
    const keepFrom = wholeLines.length - SYMPTOM_REACH;
    // From the start of a line where there is one, so that ^ does not match in the middle of one.
    this.#recent = keepFrom > 0 ? window.slice(window.indexOf('\n', keepFrom) + 1 || keepFrom) : window;
  }
}
