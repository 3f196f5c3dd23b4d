import { FaultlineError } from '../../core/errors.ts';
import type { LoopTask } from '../../core/investigation/actions.ts';
import type { LoopAttempt, AttemptOutcome } from '../../core/investigation/loops/loop-result.ts';
import type { Loop } from '../../core/investigation/loops/loop.ts';
import { guessPatterns, namesItsFailure } from '../../core/investigation/symptom.ts';
import { findTraceback } from '../../core/investigation/tools/traceback.ts';
import type { History } from '../history/history.ts';
import type { Worktree } from './git/worktree.ts';
import { tryLoop } from './loops/run-loop.ts';
import { readSource } from './project-files.ts';

/** Files to put over each revision, as they are in a later commit. */
export interface Overlay {
  commit: string;
  files: string[];
}

/** Runs a loop at one revision after another. Only a failure like that of the bad end is red. */
export class RevisionTrials {
  readonly #history: History;
  readonly #worktree: Worktree;
  readonly #bad: string;
  readonly #task: LoopTask;
  #loop: Loop;
  /** Of the bad end's failure, where no test is named. Undefined until the bad end has failed. */
  #assertion: string | null | undefined;

  constructor(history: History, worktree: Worktree, loop: Loop, bad: string, task: LoopTask) {
    this.#history = history;
    this.#worktree = worktree;
    this.#loop = loop;
    this.#bad = bad;
    this.#task = task;
  }

  async outcomeAt(revision: string, overlay?: Overlay): Promise<AttemptOutcome> {
    const placed = await this.#worktree.prepare(this.#loop, revision, overlay);
    const attempt = await this.#attempt(placed, revision);
    if (attempt?.outcome !== 'red') return attempt?.outcome ?? 'skip';
    if (this.#assertion === undefined) await this.#learnFrom(attempt, placed);
    if (!this.#assertion) return 'red';
    return this.#assertion === (await failedAssertion(attempt.output, placed.folder)) ? 'red' : 'other';
  }

  /** Null where the revision lacks the loop's folder or program. At the bad end, that is the user's mistake. */
  async #attempt(placed: Loop, revision: string): Promise<LoopAttempt | null> {
    try {
      return await tryLoop(this.#history, placed, this.#task);
    } catch (error) {
      const isMissing =
        error instanceof FaultlineError && ['cannot-start', 'no-such-folder', 'not-found'].includes(error.code);
      if (isMissing && revision !== this.#bad) return null;
      throw error;
    }
  }

  /** A pattern that the user wrote is taken as it is. Without one, the bad end's failure says what the bug looks like. */
  async #learnFrom({ output }: LoopAttempt, { folder }: Loop): Promise<void> {
    this.#assertion = null;
    const { kind, symptom, symptomNeedsFailure } = this.#loop;
    if (kind !== 'command' || (symptom && !symptomNeedsFailure)) return;
    const { pattern, failingTest } = guessPatterns(output);
    const isSharper = symptom ? pattern === symptom && !this.#loop.failingTest : pattern && namesItsFailure(output);
    if (isSharper) this.#loop = { ...this.#loop, symptom: pattern, failingTest, symptomNeedsFailure: true };
    if (!this.#loop.failingTest) this.#assertion = await failedAssertion(output, folder);
  }
}

/** Its line of source. All of a script's assertions give one message, and their line numbers change with its history. */
async function failedAssertion(output: string, folder: string): Promise<string | null> {
  const traceback = findTraceback(output);
  const frame = traceback?.frames.find(({ isLibrary }) => !isLibrary);
  if (!frame || !traceback?.message.includes('AssertionError')) return null;
  const source = await readSource(folder, frame.file).catch(() => null);
  return source?.text.split('\n')[frame.line - 1]?.replace(/[\s;'"]/g, '') ?? null;
}
