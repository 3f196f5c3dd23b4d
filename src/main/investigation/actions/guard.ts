import { resolve } from 'node:path';
import { FaultlineError } from '../../../core/errors.ts';
import { valueAt } from '../../../core/formats/json.ts';
import { outputOf } from '../../../core/history/run-contents.ts';
import type { ActionOf } from '../../../core/investigation/actions.ts';
import type { EntryOf, RunEvidence, Fact } from '../../../core/investigation/entries.ts';
import { TEST_FILE } from '../../../core/investigation/file-kinds.ts';
import { requirePhase } from '../../../core/investigation/gates.ts';
import { greenFix } from '../../../core/investigation/investigation.ts';
import { wordsOf } from '../../../core/investigation/loops/command-line.ts';
import { describeLoop } from '../../../core/investigation/loops/describe-loop.ts';
import { commandOf, symptomPatterns, type Loop } from '../../../core/investigation/loops/loop.ts';
import { cannotRunLine, errorLine } from '../../../core/investigation/symptom.ts';
import { matchesAll } from '../../process/pattern-watch.ts';
import { requireRoot } from '../git/git.ts';
import { snapshotStore } from '../git/snapshots.ts';
import { withWorktree } from '../git/worktree.ts';
import { parseLoop } from '../loops/run-loop.ts';
import { pathWithin } from '../path-within.ts';
import { measure, requireLoop, requireRepeatsAllowed, usualRepetition, type ActionContext } from './evidence.ts';

interface GuardRuns {
  withoutFix: RunEvidence;
  withFix: RunEvidence;
  method: string;
}

const WITHOUT = 'Guard, without the fix';
const WITH = 'Guard, with the fix';

/** The fix's files, less the test's own, which both runs need. */
async function filesToTakeBack(test: Loop, fix: EntryOf<'fix'>, named: string[] | undefined): Promise<string[]> {
  const root = await requireRoot(test.folder);
  const inRoot = (path: string): string => (path && pathWithin(root, resolve(test.folder, path))) ?? path;
  if (named?.length) return named.map(inRoot);
  const ofTest = wordsOf(commandOf(test) ?? []).map(inRoot);
  const inSource = fix.files.filter((path) => !TEST_FILE.test(path));
  // A loop may run the very file that was wrong, or the bug may be in a test.
  return (
    [inSource.filter((path) => !ofTest.includes(path)), inSource, fix.files].find((files) => files.length > 0) ?? []
  );
}

async function inWorktree(
  context: ActionContext,
  test: Loop,
  fix: EntryOf<'fix'>,
  before: string,
  action: ActionOf<'guard'>,
): Promise<GuardRuns> {
  const files = await filesToTakeBack(test, fix, action.fixFiles);
  const repetition = { ...usualRepetition(context.investigation), isInCopy: true };
  const store = snapshotStore(context.history, context.investigation.id);
  return withWorktree(test, { carry: action.carry, store }, async (worktree) => {
    const now = await worktree.snapshot();
    const placed = await worktree.prepare(test, now);
    await worktree.takeFrom(before, files).catch(() => {
      throw new FaultlineError(
        'cannot-guard',
        `${files.join(', ')} cannot be put back as before the fix: no copy is kept of an uncommitted binary file, of credentials, ` +
          "or of another machine's files. Name the fix's other files, or record that there is no place for a test.",
      );
    });
    const withoutFix = await measure(context, placed, { ...repetition, label: WITHOUT });
    const withFix = await measure(context, await worktree.prepare(test, now), {
      ...repetition,
      variation: fix.evidence.variation,
      label: WITH,
    });
    return {
      withoutFix: withoutFix.evidence,
      withFix: withFix.evidence,
      method: `In a temporary worktree, with and without the change to ${files.join(', ')}.`,
    };
  });
}

async function runBothWays(
  context: ActionContext,
  test: Loop,
  fix: EntryOf<'fix'>,
  action: ActionOf<'guard'>,
): Promise<GuardRuns> {
  const { variation } = fix.evidence;
  const repetition = usualRepetition(context.investigation);
  const isInSource = test.kind !== 'faultline' && (fix.files.length > 0 || Boolean(action.fixFiles?.length));
  if (isInSource && fix.baseline?.tree) return inWorktree(context, test, fix, fix.baseline.tree, action);
  if (!variation && (action.test || !fix.baseline)) {
    throw new FaultlineError(
      'cannot-guard',
      'The fix is not a change that git or the loop holds, so it cannot be taken away. ' +
        'Guard with the loop itself, or record that there is no place for a test.',
    );
  }
  const withoutFix =
    variation || !fix.baseline
      ? (await measure(context, test, { ...repetition, label: WITHOUT })).evidence
      : fix.baseline;
  const withFix = (await measure(context, test, { ...repetition, variation, label: WITH })).evidence;
  const method = variation
    ? "With and without the fix's change to the command."
    : 'The fix cannot be taken away, so the red run is the one recorded before it.';
  return { withoutFix, withFix, method };
}

/** What the test said without the fix, where that is not the bug. A test of its own words the bug in its own way. */
function otherFailureOf({ history, investigation }: ActionContext, test: Loop, red: RunEvidence): string | undefined {
  if (red.failures === 0) return undefined;
  const run = history.getRun(red.runId);
  const output = run ? outputOf(run) : '';
  const otherwise = errorLine(output) || 'it printed nothing';
  if (test.symptom) return red.onSymptom ? undefined : (cannotRunLine(output) ?? otherwise);
  if (valueAt(run?.result, ['rating', 'matchesSymptom']) === false) return otherwise;
  const pattern = symptomPatterns(requireLoop(investigation)).slice(0, 1);
  const line = cannotRunLine(output);
  // A missing name or module may be the very bug.
  const isTheBug = line && (pattern.length > 0 ? matchesAll(pattern, line) : line.includes(investigation.symptom));
  return isTheBug ? undefined : line;
}

export async function guard(context: ActionContext, action: ActionOf<'guard'>): Promise<Fact[]> {
  const { investigation } = context;
  requirePhase(investigation, 'guard');
  requireRepeatsAllowed(context);
  const fix = greenFix(investigation);
  if (!fix) {
    throw new FaultlineError(
      'cannot-guard',
      'No fix has turned the loop green, so there is none to take away. Test the fix first.',
    );
  }
  const loop = requireLoop(investigation);
  const test = action.test
    ? parseLoop({ kind: 'command', command: action.test, folder: loop.folder, env: loop.env })
    : loop;
  const runs = await runBothWays(context, test, fix, action);
  const otherFailure = otherFailureOf(context, test, runs.withoutFix);
  const withoutFix = { ...runs.withoutFix, onSymptom: runs.withoutFix.failures > 0 && otherFailure === undefined };
  return [{ type: 'guard', test: describeLoop(test), ...runs, withoutFix, otherFailure }];
}
