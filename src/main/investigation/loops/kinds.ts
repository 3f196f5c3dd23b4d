import { FaultlineError } from '../../../core/errors.ts';
import { valueAt } from '../../../core/formats/json.ts';
import { diffText } from '../../../core/history/compare-runs.ts';
import { describeModelResult } from '../../../core/investigation/from-model-run.ts';
import { wordsOf } from '../../../core/investigation/loops/command-line.ts';
import type { LoopAttempt } from '../../../core/investigation/loops/loop-result.ts';
import { INPUT_PLACEHOLDER, type Loop, type LoopOf } from '../../../core/investigation/loops/loop.ts';
import { randomInput } from '../../../core/investigation/loops/random-input.ts';
import { plainText } from '../../../core/plain-text.ts';
import { withScratchFolder } from '../../files/scratch.ts';
import { ownCommand } from '../../process/own-command.ts';
import type { ProcessResult } from '../../process/run-process.ts';
import { AttemptRun, type AttemptSetting } from './attempt.ts';
import { replayRequests, sendRequest, type Exchange } from './http.ts';
import { readInputBytes, readInputText } from './input-file.ts';

/** Noise only ever slows a run, so the best of a few is taken before it is called slow. */
const TIMING_SAMPLES = 3;

/** Runs a loop once. Its secrets are already filled in. */
export function attemptLoop(loop: Loop, setting: AttemptSetting): Promise<LoopAttempt> {
  return withScratchFolder(async (scratch) => {
    const run = new AttemptRun(loop, setting, scratch);
    switch (loop.kind) {
      case 'command':
        return byExitCode(run, await run.run(loop.command));
      case 'http':
        return byExchange(run, await sendRequest(loop, setting.task));
      case 'snapshot':
        return attemptSnapshot(loop, run);
      case 'differential':
        return attemptDifferential(loop, run);
      case 'replay':
        return attemptReplay(loop, run);
      case 'fuzz':
        return attemptFuzz(loop, run);
      case 'faultline':
        return attemptFaultline(loop, run);
      case 'timing':
        return attemptTiming(loop, run);
      case 'manual':
        return attemptManual(loop, run);
    }
  });
}

function byExitCode(run: AttemptRun, result: ProcessResult, more?: Partial<LoopAttempt>): LoopAttempt {
  return run.conclude(result.exitCode === 0 ? 'passed' : 'failed', more);
}

async function byExchange(run: AttemptRun, { passed, text, timedOut }: Exchange): Promise<LoopAttempt> {
  await run.say(text);
  return run.conclude(passed ? 'passed' : 'failed', { timedOut });
}

/** Line ends and space at the very end do not count. Both are redacted first, since a diff can cut a secret's context off. */
async function byDifference(run: AttemptRun, heading: string, expected: string, actual: string): Promise<LoopAttempt> {
  const [left, right] = [expected, actual].map((text) => `${plainText(text).trimEnd()}\n`);
  if (left === right) return run.conclude('passed');
  const { redactor } = run.setting;
  await run.say(
    `\n${heading}\n${diffText(redactor.text(left), redactor.text(right)) || 'They differ only in a secret.\n'}`,
  );
  return run.conclude('failed');
}

async function attemptSnapshot(loop: LoopOf<'snapshot'>, run: AttemptRun): Promise<LoopAttempt> {
  const expected = await readInputText(run.path(loop.snapshot));
  const result = await run.run(loop.command, { keepStdout: 'also' });
  if (result.exitCode !== 0) return run.conclude('failed');
  return byDifference(run, `The output (+) differs from ${loop.snapshot} (-):`, expected, result.stdout);
}

async function attemptDifferential(
  { command, other, configs }: LoopOf<'differential'>,
  run: AttemptRun,
): Promise<LoopAttempt> {
  if (configs && !wordsOf(command).some((word) => word.includes(INPUT_PLACEHOLDER))) {
    throw new FaultlineError(
      'bad-loop',
      `To compare two configs, write ${INPUT_PLACEHOLDER} where the command takes one.`,
    );
  }
  const [firstPath, secondPath] = configs?.map((config) => run.path(config)) ?? [];
  const first = await run.run(command, { keepStdout: 'also', inputPath: firstPath });
  const second = await run.run(other ?? command, { keepStdout: 'also', inputPath: secondPath });
  // Two sides that both fail agree on nothing that matters.
  if (first.exitCode !== 0 && second.exitCode !== 0) return run.conclude('other');
  const [left, right] = [first, second].map((side) => `${side.stdout.trimEnd()}\n[exit code ${side.exitCode}]`);
  return byDifference(run, 'The second (+) differs from the first (-):', left, right);
}

async function attemptReplay(loop: LoopOf<'replay'>, run: AttemptRun): Promise<LoopAttempt> {
  if (!loop.command) return byExchange(run, await replayRequests(loop, run.setting.task));
  if (loop.input) return byExitCode(run, await run.run(loop.command, { stdin: loop.input.text }));
  const inputPath = run.path(loop.capture);
  return byExitCode(run, await run.run(loop.command, { inputPath, stdin: await readInputBytes(inputPath) }));
}

async function attemptFuzz(loop: LoopOf<'fuzz'>, run: AttemptRun): Promise<LoopAttempt> {
  if (loop.input) return byExitCode(run, await run.run(loop.command, { stdin: loop.input.text }));
  if (loop.generator === 'mutate' && !loop.sample) {
    throw new FaultlineError('bad-loop', 'To mutate, name a sample file.');
  }
  const sample = loop.sample ? await readInputText(run.path(loop.sample)) : '';
  let unrelated: ProcessResult | undefined;
  for (let seed = loop.seed; seed < loop.seed + loop.tries; seed++) {
    const text = randomInput(loop.generator, seed, sample);
    const inputPath = await run.writeInput(loop.sample ?? 'random.txt', text);
    const result = await run.run(loop.command, { inputPath, stdin: text, env: { SEED: String(seed) }, quiet: true });
    const failed = result.exitCode !== 0;
    if (loop.symptom ? result.sawSymptom && (failed || !loop.symptomNeedsFailure) : failed) {
      await run.say(`The input of seed ${seed} fails:\n`);
      run.keep(result);
      await run.setting.task.onOutput?.(result.output);
      return byExitCode(run, result, { failingInput: text });
    }
    if (failed) unrelated ??= result;
  }
  await run.say(
    `None of ${loop.tries} inputs ${unrelated ? 'showed the symptom, but one failed otherwise:' : 'failed.'}\n`,
  );
  if (unrelated) run.keep(unrelated);
  return run.conclude(unrelated ? 'other' : 'passed');
}

function parseReply(stdout: string): unknown {
  try {
    return JSON.parse(stdout);
  } catch {
    return null;
  }
}

async function attemptFaultline(loop: LoopOf<'faultline'>, run: AttemptRun): Promise<LoopAttempt> {
  const own = ownCommand();
  const { historyFolder } = run.setting;
  const env = { ...own.env, FAULTLINE_HISTORY: historyFolder ?? run.scratch };
  const { stdout, exitCode } = await run.run([...own.command, '--json', ...loop.command], { env, keepStdout: 'only' });
  const reply = parseReply(stdout);
  const result = valueAt(reply, ['result']);
  await run.say(
    result ? describeModelResult(result) : `${valueAt(reply, ['error', 'message']) ?? 'It gave no result.'}\n`,
  );
  const runId = valueAt(result, ['runId']);
  const modelRunId = historyFolder && typeof runId === 'string' ? runId : undefined;
  if (!result || (exitCode !== 0 && exitCode !== 1)) return run.conclude('skip', { modelRunId });
  return run.conclude(exitCode === 0 ? 'passed' : 'failed', { modelRunId });
}

async function attemptTiming(loop: LoopOf<'timing'>, run: AttemptRun): Promise<LoopAttempt> {
  let best = Infinity;
  let baseline = loop.baselineMs ?? Infinity;
  const isSlow = (): boolean => best > baseline * (1 + loop.tolerance);
  for (let sample = 0; sample < TIMING_SAMPLES && (loop.baselineCommand || isSlow()); sample++) {
    if (loop.baselineCommand) {
      const reference = await run.run(loop.baselineCommand);
      if (reference.exitCode !== 0) return run.conclude('other');
      baseline = Math.min(baseline, reference.durationMs);
    }
    const result = await run.run(loop.command);
    if (result.exitCode !== 0) return run.conclude(result.timedOut ? 'failed' : 'other');
    best = Math.min(best, result.durationMs);
  }
  const allowed = Math.round(baseline * (1 + loop.tolerance));
  await run.say(
    `${isSlow() ? 'Too slow' : 'Fast enough'}: ${Math.round(best)} ms at best, where ${allowed} ms is allowed.\n`,
  );
  return run.conclude(isSlow() ? 'failed' : 'passed');
}

async function attemptManual(loop: LoopOf<'manual'>, run: AttemptRun): Promise<LoopAttempt> {
  const { ask, signal } = run.setting.task;
  if (!ask) {
    throw new FaultlineError('needs-a-person', 'This loop asks questions. Run it from the window or a terminal.');
  }
  let passed = true;
  for (const { text, expected } of loop.questions) {
    const answer = await ask(text);
    signal?.throwIfAborted();
    passed &&= answer === expected;
    await run.say(`${text} ${answer ? 'Yes' : 'No'}${answer === expected ? '' : ' (not as expected)'}.\n`);
  }
  return run.conclude(passed ? 'passed' : 'failed');
}
