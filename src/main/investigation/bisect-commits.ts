import { resolve } from 'node:path';
import { FaultlineError } from '../../core/errors.ts';
import type { BisectRange, LoopTask } from '../../core/investigation/actions.ts';
import { RUNNER_FILE, TEST_FILE } from '../../core/investigation/file-kinds.ts';
import { wordsOf } from '../../core/investigation/loops/command-line.ts';
import { commandOf, type Loop } from '../../core/investigation/loops/loop.ts';
import { bisect, type Bisection, type Revisions } from '../../core/investigation/tools/bisect.ts';
import { shorten } from '../../core/plain-text.ts';
import { advance } from '../../core/task.ts';
import { count } from '../../core/wording.ts';
import type { History } from '../history/history.ts';
import { askGit, git, resolveCommit, split } from './git/git.ts';
import { storableDiff } from './git/source-state.ts';
import { withWorktree } from './git/worktree.ts';
import { parseLoop } from './loops/run-loop.ts';
import { pathWithin } from './path-within.ts';
import { RevisionTrials, type Overlay } from './revision-trials.ts';

export interface CommitBisection extends Bisection {
  summary: string;
  /** Of the first bad commit; null where it is not known. */
  commit: { subject: string; date: string; files: string[]; diff: string } | null;
  /** The commit whose tests also fail on the source before it. It is no proof of where the bug came in. */
  testCommit: string | null;
}

/** The tests that a commit adds or changes. */
interface TestChange extends Overlay {
  /** Whether it adds more of their lines than it removes. */
  isAddition: boolean;
}

/** What a bisect finds, and its summary where the first bad commit does not say it all. */
type CheckedBisection = Bisection & { testCommit?: string; remark?: string };

/** Between the bisect's good end and `bad`. */
type RevisionsUpTo = (bad: string, overlay?: Overlay) => Revisions;

/** How often a flaky loop must pass on the parent, with the later tests, to clear it. */
const FLAKY_PARENT_RUNS = 30;

function short(hash: string): string {
  return hash.slice(0, 12);
}

function asTiming(loop: Loop, baselineMs: number): Loop {
  const command = commandOf(loop);
  if (!command || loop.kind === 'faultline') {
    throw new FaultlineError('bad-loop', 'A timing threshold needs a loop that is a plain command.');
  }
  const { folder, env, timeoutSeconds, input } = loop;
  return parseLoop({ kind: 'timing', command, folder, env, timeoutSeconds, input, baselineMs, tolerance: 0 });
}

export async function bisectCommits(
  history: History,
  given: Loop,
  range: Extract<BisectRange, { over: 'commits' }>,
  runs: number,
  task: LoopTask,
): Promise<CommitBisection> {
  const loop = range.slowerThanMs === undefined ? given : asTiming(given, range.slowerThanMs);
  return withWorktree(loop, { carry: range.carry }, async (worktree) => {
    const { root, path } = worktree;
    const bad = await resolveCommit(root, range.bad);
    // Where the good revision is on another branch, the search starts where the two parted.
    const good = await askGit(root, ['merge-base', await resolveCommit(root, range.good), bad]);
    if (!good || good === bad) {
      throw new FaultlineError(
        'bad-range',
        `${range.bad} has no commits after ${range.good}. The good revision must be the older one.`,
      );
    }
    const upTo = revisionsIn(path, good, new RevisionTrials(history, worktree, loop, bad, task), task);
    const found = await bisect(upTo(bad), runs);
    const blamed = found.steps.find(({ revision, verdict }) => verdict === 'bad' && found.suspects.includes(revision));
    const named = wordsOf(commandOf(loop) ?? []).flatMap((word) => pathWithin(root, resolve(loop.folder, word)) ?? []);
    const tests = blamed && (await testChangeOf(path, blamed.revision, named));
    const { remark, testCommit, ...checked }: CheckedBisection = tests
      ? await checkParent(found, tests, upTo, runs)
      : found;
    const commit = checked.firstBad ? await describeCommit(history, path, checked.firstBad) : null;
    return { ...checked, commit, testCommit: testCommit ?? null, summary: summarise(checked, commit?.subject, remark) };
  });
}

function revisionsIn(repository: string, good: string, trials: RevisionTrials, task: LoopTask): RevisionsUpTo {
  let suspectCount = 0;
  let attempts = 0;
  return (bad, overlay) => ({
    good,
    bad,
    async suspects(newest, goods) {
      const range = [newest, ...goods.map((each) => `^${each}`)];
      const lines = split(await git(repository, ['rev-list', '--bisect-all', ...range, '--']));
      suspectCount = lines.length;
      return lines.map((line) => line.split(' ')[0]);
    },
    parents: async (revision) => split(await git(repository, ['rev-parse', `${revision}^@`])),
    async attempt(revision) {
      const stage = suspectCount > 0 ? `${count(suspectCount, 'commit')} left` : 'checking the ends';
      advance(task, { label: `Bisecting: ${stage}, run ${++attempts}` });
      const outcome = await trials.outcomeAt(revision, overlay);
      const place = overlay ? `${short(revision)}, with the tests of ${short(overlay.commit)}` : short(revision);
      await task.onOutput?.(`[${place}: ${outcome === 'other' ? 'failed otherwise, so skipped' : outcome}]\n`);
      return outcome;
    },
  });
}

/** `named`: the files that the loop's command names. One that the commit adds is its test, whatever it is called. */
async function testChangeOf(repository: string, commit: string, named: readonly string[]): Promise<TestChange | null> {
  const compare = async (...flags: string[]): Promise<string[]> =>
    split(await askGit(repository, ['diff-tree', '-r', '-z', '--no-renames', ...flags, `${commit}^`, commit]), '\0');
  const added = await compare('--name-only', '--diff-filter=A');
  const changes = (await compare('--numstat', '--diff-filter=d')).map((line) => {
    const [plus, minus, ...path] = line.split('\t');
    return { path: path.join('\t'), growth: Number(plus) - Number(minus) || 0 };
  });
  const tests = changes.filter(({ path }) => TEST_FILE.test(path) || (named.includes(path) && added.includes(path)));
  if (tests.length === 0) return null;
  const files = [...tests, ...changes.filter(({ path }) => RUNNER_FILE.test(path))].map(({ path }) => path);
  return { commit, files, isAddition: tests.reduce((sum, { growth }) => sum + growth, 0) > 0 };
}

/** A parent that lacks the test passes whether it has the bug or not. So it is run again, with the commit's tests. */
async function checkParent(
  found: Bisection,
  tests: TestChange,
  upTo: RevisionsUpTo,
  runs: number,
): Promise<CheckedBisection> {
  const { commit } = tests;
  const parents = await upTo(commit).parents(commit);
  const earlier = upTo(parents[0], tests);
  let outcome = await earlier.attempt(earlier.bad);
  const passesNeeded = Math.max(runs, found.flaky ? FLAKY_PARENT_RUNS : 1);
  for (let passes = 1; outcome === 'green' && passes < passesNeeded; passes++) {
    outcome = await earlier.attempt(earlier.bad);
  }
  if (outcome === 'green' && parents.length === 1) return { ...found, firstBad: commit, suspects: [commit] };
  if (outcome !== 'red') return found;

  const older = await bisect(earlier, runs).catch((error: unknown) => {
    if (error instanceof FaultlineError && error.code === 'good-revision-fails') return null;
    throw error;
  });
  if (older) {
    const remark = `Each commit was run with the tests of ${short(commit)}, which only shows the bug.`;
    return { ...older, steps: [...found.steps, ...older.steps], testCommit: commit, remark };
  }
  const remark =
    `Commit ${short(commit)} ${tests.isAddition ? 'only adds' : 'changes'} the test, which also fails on the source of ` +
    `${short(earlier.good)}. Either the test is wrong, or the bug is older: name an older good revision.`;
  return { ...found, ...(tests.isAddition && { firstBad: null, suspects: [] }), testCommit: commit, remark };
}

function summarise({ firstBad, suspects, flaky, risk }: Bisection, subject?: string, remark?: string): string {
  if (firstBad) {
    const doubt = `The loop is flaky; the chance that the bug is older is about ${risk.toExponential(0)}.`;
    return [
      `The first bad commit is ${firstBad}: ${subject}`,
      ...(remark ? [remark] : []),
      ...(flaky ? [doubt] : []),
    ].join('. ');
  }
  if (suspects.length === 0) return `No commit is blamed. ${remark}`;
  const hidden =
    suspects.length === 1
      ? `Commit ${short(suspects[0])} fails, but its parent could not be tested, so the bug may be older.`
      : `Skipped commits hide the first bad one. It is one of: ${shorten(suspects.map(short).join(', '), 400)}.`;
  const advice = 'A commit that fails in another way is skipped: a loop that runs only the failing test skips fewer.';
  return [hidden, ...(remark ? [remark] : []), advice].join(' ');
}

async function describeCommit(
  history: History,
  repository: string,
  hash: string,
): Promise<NonNullable<CommitBisection['commit']>> {
  const log = await git(repository, ['log', '-1', '--no-show-signature', '--format=%cs%x00%s', hash]);
  const [date, subject] = log.split('\0');
  const compare = (...format: string[]): Promise<string | null> =>
    askGit(repository, ['diff-tree', '-r', ...format, `${hash}^`, hash]);
  const diff = storableDiff((await compare('--patch')) ?? '', history.redactor());
  return { subject, date, files: split(await compare('--name-only', '-z'), '\0'), diff };
}
