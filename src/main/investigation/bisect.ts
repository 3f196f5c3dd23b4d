import { resolve } from 'node:path';
import { FaultlineError } from '../../core/errors.ts';
import { isRecord } from '../../core/formats/json.ts';
import { parseJson } from '../../core/formats/read-json.ts';
import type { BisectRange, LoopTask } from '../../core/investigation/actions.ts';
import { isPrivateFile } from '../../core/investigation/file-kinds.ts';
import { describeLoop } from '../../core/investigation/loops/describe-loop.ts';
import type { Loop } from '../../core/investigation/loops/loop.ts';
import { REDACTED } from '../../core/investigation/redaction/redactor.ts';
import { minimise } from '../../core/investigation/tools/minimise.ts';
import { changedLeaves, withChanges, type LeafChange } from '../../core/formats/json-leaves.ts';
import { shorten } from '../../core/plain-text.ts';
import { advance } from '../../core/task.ts';
import { count } from '../../core/wording.ts';
import type { History, PlannedRun } from '../history/history.ts';
import { bisectCommits, type CommitBisection } from './bisect-commits.ts';
import { readInputText } from './loops/input-file.ts';
import { environmentOf, parseLoop } from './loops/run-loop.ts';
import { withSecretsByName, withSecretValues } from './loops/secrets.ts';
import { isRedWithin, withFileText } from './minimise.ts';

interface KeyBisection {
  summary: string;
  /** Changing just these, in the working config, turns the loop red. A side is left out where it lacks the key. */
  keys: { key: string; working?: unknown; failing?: unknown }[];
  differing: number;
  trials: number;
}

type Found = CommitBisection | KeyBisection;
export type BisectResult = Found & { runId: string };

type Range<Over> = Extract<BisectRange, { over: Over }>;

/** `runs`: how many passes it takes, at least, to call a trial green. */
export async function runBisect(
  history: History,
  given: Loop,
  range: BisectRange,
  runs: number,
  task: LoopTask,
): Promise<BisectResult> {
  const { id, result } = await history.recordRun(...(await planBisect(history, given, range, runs, task)));
  return { ...result, runId: id };
}

export async function planBisect(
  history: History,
  given: Loop,
  range: BisectRange,
  runs: number,
  task: LoopTask,
): Promise<PlannedRun<Found>> {
  const loop = withSecretsByName(parseLoop(given));
  const filled = withSecretValues(loop);
  const redactor = history.redactor(filled.secrets);
  const request = redactor.value({ loop, range, runs });
  const ends = range.over === 'commits' ? `${range.good}..${range.bad}` : `${range.working} to ${range.failing}`;
  const start = { kind: 'bisect', title: shorten(`${ends}: ${describeLoop(request.loop)}`, 300), request };
  const environment = redactor.value(await environmentOf(loop, filled.loop));
  async function work(): Promise<{ verdict: string; result: Found }> {
    const found =
      range.over === 'commits'
        ? await bisectCommits(history, loop, range, runs, task)
        : await bisectKeys(history, loop, range, runs, task);
    return {
      verdict: 'firstBad' in found && !found.firstBad ? 'inconclusive' : 'found',
      result: redactor.value(found),
    };
  }
  return [{ ...start, environment }, work];
}

async function readConfig(folder: string, path: string): Promise<unknown> {
  const config = parseJson(await readInputText(resolve(folder, path)), path);
  if (isRecord(config)) return config;
  throw new FaultlineError('bad-input', `${path} is not a JSON object, so it has no keys to bisect.`);
}

/** The fewest differing keys that break the working config. Halving alone would miss keys that only fail together. */
async function bisectKeys(
  history: History,
  loop: Loop,
  range: Range<'keys'>,
  runs: number,
  task: LoopTask,
): Promise<KeyBisection> {
  const working = await readConfig(loop.folder, range.working);
  const failing = await readConfig(loop.folder, range.failing);
  const changes = changedLeaves(working, failing);
  let trials = 0;
  const fails = async (made: readonly LeafChange[]): Promise<boolean> => {
    advance(task, { label: `Bisecting: trying ${made.length} of ${count(changes.length, 'key')}, trial ${++trials}` });
    const config = JSON.stringify(withChanges(working, failing, made), null, 2);
    return isRedWithin(history, await withFileText(loop, range.failing, config), runs, task);
  };
  if (!(await fails(changes))) {
    throw new FaultlineError('bad-revision-passes', `The loop does not fail with ${range.failing}. Check the loop.`);
  }
  if (await fails([])) {
    throw new FaultlineError('good-revision-fails', `The loop also fails with ${range.working}, which should work.`);
  }
  const kept = await minimise(changes.length, (indexes) => fails(indexes.map((index) => changes[index])));
  const redactor = history.redactor();
  const keys = kept.map((index) => {
    const { keys: path, left, right } = changes[index];
    const key = path.join('.');
    if (isPrivateFile(range.working) || isPrivateFile(range.failing)) {
      return { key, working: REDACTED, failing: REDACTED };
    }
    return { key, working: redactor.field(key, left), failing: redactor.field(key, right) };
  });
  const summary = `Of ${count(changes.length, 'differing key')}, the failure needs: ${keys.map(({ key }) => key).join(', ')}.`;
  return { summary, keys, differing: changes.length, trials };
}
