import { resolve } from 'node:path';
import { FaultlineError } from '../../core/errors.ts';
import type { Recorded } from '../../core/history/run.ts';
import type { Action, LoopTask } from '../../core/investigation/actions.ts';
import type { Entry } from '../../core/investigation/entries.ts';
import { historyAt, openHistory } from '../../main/history/history.ts';
import { recordVerdict } from '../../main/history/record-verdict.ts';
import { planBisect, type BisectResult } from '../../main/investigation/bisect.ts';
import { planLoop } from '../../main/investigation/loops/run-loop.ts';
import { planMinimise } from '../../main/investigation/minimise.ts';
import { runLoopCommand, showsOutputLive } from '../loop-task.ts';
import type { BisectOptions, MinimiseOptions, RunLoopOptions } from '../options.ts';
import { EXIT } from '../output.ts';
import { readCutTarget, readLoop, readRange, readRepetition } from '../read-options.ts';
import { bisectText, loopText, minimisedText } from '../text/loops.ts';

type Perform = (action: Action, task: LoopTask) => Promise<Entry[]>;

/**
 * The way to add to the investigation that was named; null where none was, and then its code is not loaded. It is
 * looked up before the run, so that a mistyped ID does not waste that.
 */
async function namedInvestigation(idOrPrefix = process.env.FAULTLINE_INVESTIGATION): Promise<Perform | null> {
  if (!idOrPrefix) return null;
  const { loadInvestigation } = await import('../../main/investigation/store.ts');
  const { performAction } = await import('../../main/investigation/perform.ts');
  const { id } = loadInvestigation(openHistory(), idOrPrefix);
  return (action, task) => performAction(id, action, task);
}

export function loop(words: string[], options: RunLoopOptions): Promise<void> {
  return runLoopCommand({ command: words, ...options }, async (task) => {
    const perform = await namedInvestigation(options.investigation);
    const planned = await planLoop(historyAt(), await readLoop(words, options), readRepetition(options), task);
    const result = await recordVerdict(...planned);
    if (result.runId) await perform?.({ type: 'attach', runId: result.runId }, task);
    return {
      result,
      exitCode: result.verdict === 'green' ? EXIT.green : EXIT.red,
      text: () => loopText(result, { withOutput: !showsOutputLive(), isAttached: perform !== null }),
    };
  });
}

export function bisect(words: string[], options: BisectOptions): Promise<void> {
  return runLoopCommand({ command: words, ...options }, async (task) => {
    const { repo = '.', folder = '.', runs, allowRepeats } = options;
    const perform = await namedInvestigation(options.investigation);
    const range = readRange(options);
    const given = await readLoop(words, { ...options, folder: resolve(repo, folder) });
    const result = perform
      ? bisectionIn(await perform({ type: 'bisect', range, loop: given, runs, allowRepeats }, task))
      : await recordVerdict(...(await planBisect(historyAt(), given, range, runs ?? 1, task)));
    const isHidden = 'firstBad' in result && !result.firstBad;
    return {
      result,
      exitCode: isHidden ? EXIT.noAnswer : EXIT.green,
      text: () => bisectText(result),
    };
  });
}

function bisectionIn(added: readonly Entry[]): Recorded<BisectResult> {
  const [runId] = added.flatMap((entry) => (entry.type === 'bisected' ? entry.runId : []));
  return { ...(openHistory().requireRun(runId).result as BisectResult), runId, warnings: [] };
}

export function minimise(words: string[], options: MinimiseOptions): Promise<void> {
  return runLoopCommand({ command: words, ...options }, async (task) => {
    const given = await readLoop(words, options);
    const target = readCutTarget(given, options.cut, options.by);
    if (!target) {
      throw new FaultlineError(
        'nothing-to-cut',
        'The command names no prompt, patch or input file. Name one with --cut.',
      );
    }
    const result = await recordVerdict(...planMinimise(historyAt(), given, target, options.runs ?? 1, task));
    return { result, exitCode: EXIT.green, text: () => minimisedText(result) };
  });
}
