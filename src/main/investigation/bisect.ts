import { resolve } from 'node:path';
import { FaultlineError } from '../../core/errors.ts';
import { isRecord, parseJson } from '../../core/formats/text.ts';
import type { BisectRange, LoopTask } from '../../core/investigation/actions.ts';
import { describeLoop } from '../../core/investigation/loops/describe-loop.ts';
import { commandOf, type Loop } from '../../core/investigation/loops/loop.ts';
import type { Outcome } from '../../core/investigation/loops/loop-result.ts';
import { bisect, type Bisection, type Revisions } from '../../core/investigation/tools/bisect.ts';
import { changedLeaves, withChanges, type LeafChange } from '../../core/investigation/tools/json-leaves.ts';
import { minimise } from '../../core/investigation/tools/minimise.ts';
import { shorten } from '../../core/plain-text.ts';
import { advance } from '../../core/task.ts';
import { count } from '../../core/wording.ts';
import type { History } from '../history/history.ts';
import { askGit, git, resolveCommit, split } from './git/git.ts';
import { storableText } from './git/source-state.ts';
import { withWorktree } from './git/worktree.ts';
import { readInputText } from './loops/input-file.ts';
import { parseLoop, tryLoop } from './loops/run-loop.ts';
import { recordedVariables, withSecretsByName, withSecretValues } from './loops/secrets.ts';
import { toolVersions } from './loops/tool-versions.ts';
import { isRedWithin, withFileText } from './minimise.ts';

interface CommitBisection extends Bisection {
  summary: string;
  /** Of the first bad commit; null where it is not known. */
  commit: { subject: string; date: string; files: string[]; diff: string } | null;
}

interface KeyBisection {
  summary: string;
  /** Changing just these, in the working config, turns the loop red. A side is left out where it lacks the key. */
  keys: { key: string; working?: unknown; failing?: unknown }[];
  differing: number;
  trials: number;
}

export type BisectResult = (CommitBisection | KeyBisection) & { runId: string };

type Range<Over> = Extract<BisectRange, { over: Over }>;

/** `runs`: how many passes it takes, at least, to call a trial green. */
export async function runBisect(
  history: History,
  given: Loop,
  range: BisectRange,
  runs: number,
  task: LoopTask,
): Promise<BisectResult> {
  const loop = withSecretsByName(parseLoop(given));
  const filled = withSecretValues(loop);
  const request = history.redactor(filled.secrets).value({ loop, range, runs });
  const ends = range.over === 'commits' ? `${range.good}..${range.bad}` : `${range.working} to ${range.failing}`;
  const start = { kind: 'bisect', title: shorten(`${ends}: ${describeLoop(request.loop)}`, 300), request };
  const environment = {
    folder: loop.folder,
    variables: recordedVariables(loop),
    tools: await toolVersions(filled.loop),
  };
  const { id, result } = await history.recordRun({ ...start, environment }, async () => {
    const found =
      range.over === 'commits'
        ? await bisectCommits(history, loop, range, runs, task)
        : await bisectKeys(history, loop, range, runs, task);
    return {
      verdict: 'firstBad' in found && !found.firstBad ? 'inconclusive' : 'found',
      result: history.redactor().value(found),
    };
  });
  return { ...result, runId: id };
}

function asTiming(loop: Loop, baselineMs: number): Loop {
  const command = commandOf(loop);
  if (!command || loop.kind === 'faultline') {
    throw new FaultlineError('bad-loop', 'A timing threshold needs a loop that is a plain command.');
  }
  const { folder, env, timeoutSeconds, input } = loop;
  return parseLoop({ kind: 'timing', command, folder, env, timeoutSeconds, input, baselineMs, tolerance: 0 });
}

async function bisectCommits(
  history: History,
  given: Loop,
  range: Range<'commits'>,
  runs: number,
  task: LoopTask,
): Promise<CommitBisection> {
  const loop = range.slowerThanMs === undefined ? given : asTiming(given, range.slowerThanMs);
  return withWorktree(loop, range.carry ?? [], async (worktree) => {
    const { root } = worktree;
    const bad = await resolveCommit(root, range.bad);
    // Where the good revision is on another branch, the search starts where the two parted.
    const good = await askGit(root, ['merge-base', await resolveCommit(root, range.good), bad]);
    if (!good || good === bad) {
      throw new FaultlineError(
        'bad-range',
        `${range.bad} has no commits after ${range.good}. The good revision must be the older one.`,
      );
    }
    let suspectCount = 0;
    let attempts = 0;
    const revisions: Revisions = {
      good,
      bad,
      async suspects(newest, goods) {
        const lines = split(
          await git(root, ['rev-list', '--bisect-all', newest, ...goods.map((each) => `^${each}`), '--']),
        );
        suspectCount = lines.length;
        return lines.map((line) => line.split(' ')[0]);
      },
      parents: async (revision) => split(await git(root, ['rev-parse', `${revision}^@`])),
      async attempt(revision) {
        const stage = suspectCount > 0 ? `${count(suspectCount, 'commit')} left` : 'checking the ends';
        advance(task, { label: `Bisecting: ${stage}, run ${++attempts}` });
        const placed = await worktree.prepare(loop, revision);
        const outcome = await attemptIn(history, placed, revision === bad, task);
        await task.onOutput?.(
          `[${revision.slice(0, 12)}: ${outcome === 'other' ? 'failed otherwise, so skipped' : outcome}]\n`,
        );
        return outcome;
      },
    };
    const found = await bisect(revisions, runs);
    if (!found.firstBad) {
      const suspects = found.suspects.map((hash) => hash.slice(0, 12)).join(', ');
      return {
        ...found,
        commit: null,
        summary: `Skipped commits hide the first bad one. It is one of: ${shorten(suspects, 400)}.`,
      };
    }
    const commit = await describeCommit(history, root, found.firstBad);
    const doubt = `. The loop is flaky; the chance that the bug is older is about ${found.risk.toExponential(0)}.`;
    return {
      ...found,
      commit,
      summary: `The first bad commit is ${found.firstBad}: ${commit.subject}${found.flaky ? doubt : ''}`,
    };
  });
}

/** A revision that lacks the loop's folder or program cannot be tested. At the bad end, that is the user's mistake. */
async function attemptIn(history: History, loop: Loop, isBadEnd: boolean, task: LoopTask): Promise<Outcome> {
  try {
    return (await tryLoop(history, loop, task)).outcome;
  } catch (error) {
    const isMissing =
      error instanceof FaultlineError && ['cannot-start', 'no-such-folder', 'not-found'].includes(error.code);
    if (isMissing && !isBadEnd) return 'skip';
    throw error;
  }
}

async function describeCommit(
  history: History,
  root: string,
  hash: string,
): Promise<NonNullable<CommitBisection['commit']>> {
  const log = await git(root, ['log', '-1', '--no-show-signature', '--format=%cs%x00%s', hash]);
  const [date, subject] = log.split('\0');
  const compare = (...format: string[]): Promise<string | null> =>
    askGit(root, ['diff-tree', '-r', ...format, `${hash}^`, hash]);
  const diff = storableText((await compare('--patch')) ?? '', history.redactor());
  return { subject, date, files: split(await compare('--name-only', '-z'), '\0'), diff };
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
    return { key, working: redactor.field(key, left), failing: redactor.field(key, right) };
  });
  const summary = `Of ${count(changes.length, 'differing key')}, the failure needs: ${keys.map(({ key }) => key).join(', ')}.`;
  return { summary, keys, differing: changes.length, trials };
}
