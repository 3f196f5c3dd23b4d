import { LOOP_LIMITS } from '../../core/investigation/loops/loop.ts';

const HALF = LOOP_LIMITS.output / 2;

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
