import { createInterface } from 'node:readline';
import { FaultlineError } from '../core/errors.ts';
import type { Task } from '../core/task.ts';
import { clearProgress, wantsJson } from './output.ts';

/** Reads stdin only once there is a question. Answers may be piped in, one a line. */
export function personAtKeyboard(signal: AbortSignal): { ask(question: string): Promise<boolean>; leave(): void } {
  let reader: ReturnType<typeof createInterface> | undefined;
  let lines: AsyncIterator<string> | undefined;
  return {
    async ask(question) {
      reader ??= createInterface({ input: process.stdin, signal });
      lines ??= reader[Symbol.asyncIterator]();
      for (;;) {
        process.stderr.write(`${question.replace(/\p{Cc}/gu, ' ')} [y/n] `);
        const { value, done } = await lines.next();
        signal.throwIfAborted();
        if (done) throw new FaultlineError('needs-a-person', `Nobody answered: ${question}`);
        if (/^(?:y|yes|n|no)$/i.test(value.trim())) return /^y/i.test(value.trim());
      }
    },
    leave: () => reader?.close(),
  };
}

/** Whether someone is at the terminal, so that a command may ask where it would otherwise fail. */
export function canAsk(): boolean {
  return process.stdin.isTTY && process.stderr.isTTY && !wantsJson();
}

export function askOnce(question: string, { signal = new AbortController().signal }: Task): Promise<boolean> {
  clearProgress();
  const person = personAtKeyboard(signal);
  return person.ask(question).finally(person.leave);
}
