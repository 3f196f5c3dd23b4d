import type { LoopTask } from '../core/investigation/actions.ts';
import { Redactor } from '../core/investigation/redaction/redactor.ts';
import { printable } from '../core/plain-text.ts';
import { runCommand, STOP_SIGNALS, wantsJson, type CommandOutcome } from './output.ts';
import { personAtKeyboard } from './person.ts';

/** Only a person at a terminal watches a loop's output as it comes. */
export function showsOutputLive(): boolean {
  return process.stderr.isTTY && !wantsJson();
}

/** A carriage return stays, for progress bars. */
function showOutput(text: string): void {
  process.stderr.write(text.split('\r').map(printable).join('\r'));
}

/** As `runCommand`, for work that runs loops. Their processes are in groups of their own, so every signal must end them. */
export function runLoopCommand(request: unknown, work: (task: LoopTask) => Promise<CommandOutcome>): Promise<void> {
  return runCommand(Redactor.forVariables(process.env).value(request), async (task) => {
    const ended = new AbortController();
    const end = (): void => ended.abort();
    for (const name of STOP_SIGNALS) process.once(name, end);
    const signal = AbortSignal.any([ended.signal, task.signal ?? ended.signal]);
    const person = personAtKeyboard(signal);
    const live = { onProgress: undefined, onOutput: showOutput };
    try {
      return await work({ ...task, ...(showsOutputLive() && live), signal, ask: person.ask });
    } finally {
      person.leave();
      for (const name of STOP_SIGNALS) process.off(name, end);
    }
  });
}
