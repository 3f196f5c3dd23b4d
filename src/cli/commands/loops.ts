import { resolve } from 'node:path';
import { FaultlineError } from '../../core/errors.ts';
import { count } from '../../core/wording.ts';
import { loopResultBlocks } from '../../core/investigation/report/blocks.ts';
import { code, headed, text } from '../../core/investigation/report/document.ts';
import { excerpt } from '../../core/investigation/tools/plain-text.ts';
import { openHistory } from '../../main/history/history.ts';
import { runBisect, type BisectResult } from '../../main/investigation/bisect.ts';
import { runLoop } from '../../main/investigation/loops/run-loop.ts';
import { recordedVariables } from '../../main/investigation/loops/secrets.ts';
import { minimiseLoop } from '../../main/investigation/minimise.ts';
import type { LoopOptions, RepetitionOptions } from '../arguments/loop-options.ts';
import { EXIT } from '../output.ts';
import { blocksText } from '../text/blocks.ts';
import { runLoopCommand, showsOutputLive } from '../loop-task.ts';
import * as read from '../read-options.ts';

type Options = LoopOptions &
  RepetitionOptions &
  read.RangeOptions & { investigation?: string; repo?: string; cut?: string; by?: string };

/** Loaded only where there is an investigation to add to. */
const investigations = (): Promise<typeof import('../../main/investigation/perform.ts')> =>
  import('../../main/investigation/perform.ts');

/** Checked before the run, so that a mistyped ID does not waste it. */
async function chosenInvestigation({
  investigation = process.env.FAULTLINE_INVESTIGATION,
}: Options): Promise<string | undefined> {
  return investigation
    ? (await import('../../main/investigation/store.ts')).loadInvestigation(openHistory(), investigation).id
    : undefined;
}

export function loopCommand(words: string[], options: Options): Promise<void> {
  return runLoopCommand({ command: words, ...options }, async (task) => {
    const investigation = await chosenInvestigation(options);
    const result = await runLoop(openHistory(), await read.loop(words, options), read.repetition(options), task);
    if (investigation)
      await (await investigations()).performAction(investigation, { type: 'attach', runId: result.runId }, task);
    const isOffSymptom = result.rating.matchesSymptom === false;
    const describe = (): string =>
      blocksText(
        code(!showsOutputLive() && excerpt(result.output, 60)),
        headed('Failing input', code(result.failingInput)),
        loopResultBlocks(result),
        text(isOffSymptom && 'It fails, but not with the symptom: this may be another bug, or a broken loop.'),
        text(
          `Saved as run ${result.runId}.${result.failures > 0 && !investigation ? ` Next: faultline investigate open --run ${result.runId}` : ''}`,
        ),
      );
    return { result, exitCode: result.verdict === 'green' ? EXIT.green : EXIT.red, text: describe };
  });
}

export function bisectCommand(words: string[], options: Options): Promise<void> {
  return runLoopCommand({ command: words, ...options }, async (task) => {
    const investigation = await chosenInvestigation(options);
    const range = read.range(options);
    const loop = await read.loop(words, { ...options, folder: resolve(options.repo ?? '.', options.folder ?? '.') });
    let result: BisectResult;
    if (investigation) {
      const added = await (
        await investigations()
      ).performAction(investigation, { type: 'bisect', range, loop, runs: options.runs, allowRepeats: true }, task);
      const [runId] = added.flatMap((entry) => (entry.type === 'bisected' ? entry.runId : []));
      result = { ...(openHistory().requireRun(runId).result as BisectResult), runId };
    } else {
      result = await runBisect(openHistory(), loop, range, options.runs ?? 1, task);
    }
    const isHidden = 'firstBad' in result && !result.firstBad;
    return {
      result,
      exitCode: isHidden ? EXIT.noAnswer : EXIT.green,
      text: () => `${result.summary}\nSaved as run ${result.runId}.`,
    };
  });
}

export function minimiseCommand(words: string[], options: Options): Promise<void> {
  return runLoopCommand({ command: words, ...options }, async (task) => {
    const loop = await read.loop(words, options);
    const target = read.cutTarget(loop, options.cut, options.by);
    if (!target)
      throw new FaultlineError(
        'nothing-to-cut',
        'The command names no prompt, patch or input file. Name one with --cut.',
      );
    const history = openHistory();
    const start = {
      kind: 'minimise',
      title: target.name,
      request: { loop, target },
      environment: { folder: loop.folder, variables: recordedVariables(loop) },
    };
    const { id, result } = await history.recordRun(start, async () => {
      return {
        verdict: 'found',
        result: history.redactor().value(await minimiseLoop(history, loop, target, options.runs ?? 1, task)),
      };
    });
    const { input, before, unit, kept, trials } = result;
    const summary = `Cut ${input} from ${before} ${unit} to ${kept.length}, in ${count(trials, 'trial')}:`;
    return {
      result: { ...result, runId: id },
      exitCode: EXIT.green,
      text: () => `${summary}\n${result.text.trimEnd()}`,
    };
  });
}
