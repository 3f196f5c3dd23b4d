import { writeFile } from 'node:fs/promises';
import { basename, join, resolve } from 'node:path';
import type { LoopTask } from '../../../core/investigation/actions.ts';
import { mapWords, wordsOf } from '../../../core/investigation/loops/command-line.ts';
import type { LoopAttempt, AttemptOutcome } from '../../../core/investigation/loops/loop-result.ts';
import {
  INPUT_PLACEHOLDER,
  LOOP_LIMITS,
  SCRATCH_PLACEHOLDER,
  symptomPatterns,
  type CommandLine,
  type Loop,
} from '../../../core/investigation/loops/loop.ts';
import type { Redactor } from '../../../core/investigation/redaction/redactor.ts';
import { makeFolder } from '../../files/make-folder.ts';
import { OutputLog } from '../../process/output-log.ts';
import { matchesAll } from '../../process/pattern-watch.ts';
import { runProcess, SHELL_STYLE, type ProcessRequest, type ProcessResult } from '../../process/run-process.ts';

/** As for `git bisect run`. */
const SKIP_EXIT_CODE = 125;

export interface AttemptSetting {
  redactor: Redactor;
  /** Where a Faultline loop saves its own run. Null: nowhere, as for a trial. */
  historyFolder: string | null;
  task: LoopTask;
}

/** How a kind of loop judges a pass, before the symptom is weighed. `other`: it failed before it could check for the bug. */
type Ending = 'passed' | 'failed' | 'other' | 'skip';

type CommandOptions = Pick<ProcessRequest, 'stdin' | 'keepStdout'> & {
  inputPath?: string;
  env?: Record<string, string>;
  quiet?: boolean;
};

/** One pass through a loop: runs its commands, gathers their output, and gives the outcome. */
export class AttemptRun {
  readonly loop: Loop;
  readonly setting: AttemptSetting;
  readonly scratch: string;
  readonly #log = new OutputLog();
  readonly #startedAt = performance.now();
  #searchMs = 0;
  #sawSymptom = false;
  readonly #ends: Pick<ProcessResult, 'exitCode' | 'timedOut'>[] = [];

  constructor(loop: Loop, setting: AttemptSetting, scratch: string) {
    this.loop = loop;
    this.setting = setting;
    this.scratch = scratch;
  }

  path(path: string): string {
    return resolve(this.loop.folder, path);
  }

  async writeInput(name: string, text: string): Promise<string> {
    const path = join(this.scratch, `input-${basename(name)}`);
    await writeFile(path, text);
    return path;
  }

  /** A `quiet` run's output joins the attempt's only if it is handed to `keep`. */
  async run(command: CommandLine, { inputPath, env, quiet, ...options }: CommandOptions = {}): Promise<ProcessResult> {
    const { folder, input, timeoutSeconds = LOOP_LIMITS.defaultTimeoutSeconds } = this.loop;
    const temporary = join(this.scratch, 'tmp');
    makeFolder(temporary);
    const inputFile = inputPath ?? (input ? await this.writeInput(input.name, input.text) : INPUT_PLACEHOLDER);
    const fill = (text: string): string =>
      text.replaceAll(INPUT_PLACEHOLDER, () => inputFile).replaceAll(SCRATCH_PLACEHOLDER, () => temporary);
    const ownEnv = Object.fromEntries(Object.entries(this.loop.env ?? {}).map(([name, value]) => [name, fill(value)]));
    const takesFile = wordsOf(command).some((word) => word.includes(INPUT_PLACEHOLDER));
    const { redactor, task } = this.setting;
    const result = await runProcess(
      {
        ...options,
        stdin: takesFile ? undefined : options.stdin,
        command: mapWords(command, fill, SHELL_STYLE),
        env: { ...process.env, ELECTRON_RUN_AS_NODE: undefined, ...ownEnv, ...env },
        folder,
        symptom: symptomPatterns(this.loop),
        timeoutSeconds,
        redactor,
      },
      quiet ? { signal: task.signal } : task,
    );
    this.#searchMs += result.searchMs;
    if (!quiet) this.keep(result);
    return result;
  }

  keep(result: ProcessResult): void {
    this.#ends.push({ exitCode: result.exitCode, timedOut: result.timedOut });
    this.#log.add(result.output);
    this.#sawSymptom ||= result.sawSymptom;
  }

  /** Adds text that no command printed, such as a diff or a response. */
  async say(text: string): Promise<void> {
    this.#sawSymptom ||= Boolean(this.loop.symptom) && matchesAll(symptomPatterns(this.loop), text);
    const redacted = this.setting.redactor.text(text);
    this.#log.add(redacted);
    await this.setting.task.onOutput?.(redacted);
  }

  conclude(ending: Ending, more: Partial<LoopAttempt> = {}): LoopAttempt {
    return {
      outcome: this.#outcomeOf(ending),
      output: this.#log.text(),
      durationMs: performance.now() - this.#startedAt - this.#searchMs,
      exitCode: this.#ends.at(-1)?.exitCode ?? null,
      timedOut: this.#ends.some(({ timedOut }) => timedOut),
      ...more,
    };
  }

  #outcomeOf(ending: Ending): AttemptOutcome {
    const { symptom, symptomNeedsFailure } = this.loop;
    if (ending === 'skip' || this.#ends.some(({ exitCode }) => exitCode === SKIP_EXIT_CODE)) return 'skip';
    if (ending === 'passed') return this.#sawSymptom && !symptomNeedsFailure ? 'red' : 'green';
    if (symptom) return this.#sawSymptom ? 'red' : 'other';
    return ending === 'failed' ? 'red' : 'other';
  }
}
