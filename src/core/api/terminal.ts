import type { LoopTask } from '../investigation/actions.ts';

export interface TerminalApi {
  /**
   * Runs a shell until it exits or the task is cancelled, and returns its exit code. It starts in the investigation's
   * folder, where there is one. `terminal` is a name that the caller makes up, for the other two calls.
   */
  run(
    request: { terminal: string; investigation?: string; columns: number; rows: number },
    task: LoopTask,
  ): Promise<number>;
  write(terminal: string, input: string): Promise<void>;
  resize(terminal: string, columns: number, rows: number): Promise<void>;
}
