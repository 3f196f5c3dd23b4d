import { availableParallelism } from 'node:os';
import { Worker } from 'node:worker_threads';
import { validate } from '../../../core/config/validate.ts';
import { FaultlineError } from '../../../core/errors.ts';
import type { Environment } from '../../../core/history/run.ts';
import type { LoopTask } from '../../../core/investigation/actions.ts';
import { describeLoop } from '../../../core/investigation/loops/describe-loop.ts';
import { summariseAttempts, type LoopAttempt, type LoopResult } from '../../../core/investigation/loops/loop-result.ts';
import { loopSchema, repetitionSchema, type Loop, type Repetition } from '../../../core/investigation/loops/loop.ts';
import { shorten } from '../../../core/plain-text.ts';
import { advance } from '../../../core/task.ts';
import type { History, PlannedRun } from '../../history/history.ts';
import { requireFolder } from '../../process/run-process.ts';
import { withInputInPlace } from '../git/worktree.ts';
import type { AttemptSetting } from './attempt.ts';
import { attemptLoop } from './kinds.ts';
import { recordedVariables, withSecretsByName, withSecretValues } from './secrets.ts';
import { toolVersions } from './tool-versions.ts';

export interface LoopRun extends LoopResult {
  runId: string;
}

export interface LoopRunOptions extends Repetition {
  /** Goes before the loop's description in history: "Guard, without the fix". */
  label?: string;
  /** Where `runs` is not given and the loop is quick, repeats it to see whether its verdict holds. */
  rate?: boolean;
}

const RATING = { runs: 3, quickMs: 3000 };

export function parseLoop(loop: unknown): Loop {
  return validate(loopSchema, loop, { name: 'the loop' });
}

/** Runs the loop once and saves nothing, for searches that make many trials. */
export async function tryLoop(history: History, loop: Loop, task: LoopTask): Promise<LoopAttempt> {
  const { loop: filled, secrets } = withSecretValues(loop);
  const setting = { redactor: history.redactor(secrets), historyFolder: null, task };
  return withInputInPlace(filled, (placed) => attemptLoop(placed, setting));
}

/** Runs a loop as often as asked, and keeps the result in history. */
export async function runLoop(
  history: History,
  given: Loop,
  options: LoopRunOptions,
  task: LoopTask,
): Promise<LoopRun> {
  const { id, result } = await history.recordRun(...(await planLoop(history, given, options, task)));
  return { ...result, runId: id };
}

export async function planLoop(
  history: History,
  given: Loop,
  options: LoopRunOptions,
  task: LoopTask,
): Promise<PlannedRun<LoopResult>> {
  const loop = withSecretsByName(parseLoop(given));
  const { label, rate, ...rest } = options;
  const repetition = validate(repetitionSchema, rest, { name: 'the repeats' });
  requireFolder(loop.folder);
  const { loop: filled, secrets } = withSecretValues(loop);
  const redactor = history.redactor(secrets);
  const setting = { redactor, historyFolder: history.folder, task };

  const request = redactor.value({ loop, ...repetition });
  const title = shorten(`${label ? `${label}: ` : ''}${describeLoop({ ...request.loop, env: undefined })}`, 300);
  const environment = redactor.value(await environmentOf(loop, filled));
  async function work(): Promise<{ verdict: string; result: LoopResult }> {
    const attempts = await withInputInPlace(filled, async (placed) => {
      const first = await repeat(placed, repetition, setting);
      const isWorthRating = rate && !repetition.runs && loop.kind !== 'manual' && first[0].durationMs < RATING.quickMs;
      return isWorthRating ? repeat(placed, { runs: RATING.runs }, setting, first) : first;
    });
    if (loop.kind === 'faultline' && attempts.every(({ outcome }) => outcome === 'skip')) {
      throw new FaultlineError('no-answer', `The run gave no answer. ${attempts[0].output.trim()}`);
    }
    const summary = summariseAttempts(loop, attempts);
    const failingInput = summary.failingInput && redactor.text(summary.failingInput);
    return { verdict: summary.verdict, result: { ...summary, failingInput } };
  }
  return [{ kind: 'loop', title, request, environment }, work];
}

async function repeat(
  loop: Loop,
  { runs = 1, parallel = 1, load }: Repetition,
  setting: AttemptSetting,
  earlier: readonly LoopAttempt[] = [],
): Promise<LoopAttempt[]> {
  const { task } = setting;
  const failed = new AbortController();
  const signal = AbortSignal.any([failed.signal, task.signal ?? failed.signal]);
  const lanes = loop.kind === 'manual' ? 1 : Math.min(parallel, runs);
  const attempts = [...earlier];
  let started = attempts.length;

  async function lane(): Promise<void> {
    while (started++ < runs) {
      advance({ ...task, signal }, { label: 'Running the loop', done: attempts.length, total: runs, unit: 'items' });
      // Side by side, outputs would interleave, so each is shown when it is whole.
      const attempt = await attemptLoop(loop, {
        ...setting,
        task: { ...task, signal, onOutput: lanes > 1 ? undefined : task.onOutput },
      });
      // Only the first output of each outcome is ever shown, so the rest need not fill memory.
      const isFirstOfItsKind = !attempts.some(({ outcome }) => outcome === attempt.outcome);
      const count = attempts.push(isFirstOfItsKind ? attempt : { ...attempt, output: '' });
      const ending = `[Run ${count} of ${runs}: ${attempt.outcome === 'green' ? 'green' : 'red'}]\n`;
      if (runs > 1) await task.onOutput?.(lanes > 1 ? attempt.output + ending : ending);
    }
  }

  const burners = Array.from(
    { length: load ? availableParallelism() : 0 },
    () => new Worker('for (;;);', { eval: true }),
  );
  await Promise.all(Array.from({ length: lanes }, () => lane().catch((error: unknown) => failed.abort(error))));
  await Promise.all(burners.map((burner) => burner.terminate()));
  signal.throwIfAborted();
  return attempts;
}

/** What a run records of where it happened. `filled` is the same loop with its secrets' values. */
export async function environmentOf(loop: Loop, filled: Loop): Promise<Partial<Environment>> {
  return { folder: loop.folder, variables: recordedVariables(loop), tools: await toolVersions(filled) };
}
