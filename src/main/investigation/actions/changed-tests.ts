// A loop that is green because its test was changed says nothing about the bug.
import { RUNNER_FILE, TEST_FILE, TEST_SETTINGS_FILE } from '../../../core/investigation/file-kinds.ts';
import { greenFix } from '../../../core/investigation/investigation.ts';
import type { RunEvidence } from '../../../core/investigation/entries.ts';
import type { Loop } from '../../../core/investigation/loops/loop.ts';
import { shorten } from '../../../core/plain-text.ts';
import { changedLines, type FileChange } from '../git/changes.ts';
import { changesOf, FILE_VARIABLE, type ActionContext, type Changes } from './evidence.ts';
import { isGreenWithout, type Turn } from './take-back.ts';

const LEAVES_OUT = /skip|todo|xfail|ignore|exclude|disable|\.only\b|\b[xf](?:it|describe)\(/i;

function isTest({ path, patch }: Omit<FileChange, 'line'>, loop: Loop): boolean {
  if (loop.kind === 'snapshot' && `/${path}`.endsWith(`/${loop.snapshot.replace(/^(?:\.\.?\/)+/, '')}`)) return true;
  if (RUNNER_FILE.test(path)) return changedLines(patch).some((line) => /"test"\s*:|--test\b|^.test:/.test(line));
  return TEST_FILE.test(path) || TEST_SETTINGS_FILE.test(path);
}

/** A test in a new file cannot hide the one that failed. */
function alteredTests(files: readonly FileChange[], loop: Loop): FileChange[] {
  const isNewTest = ({ path, patch }: FileChange): boolean =>
    /^new file mode/m.test(patch) && !TEST_SETTINGS_FILE.test(path);
  return files.filter((file) => isTest(file, loop) && !isNewTest(file));
}

/** False where it plainly only adds to the tests. */
function mayWeaken({ patch }: FileChange): boolean {
  return patch === '' || changedLines(patch).some((line) => line.startsWith('-') || LEAVES_OUT.test(line));
}

function named(files: readonly { path: string }[]): string {
  return shorten(files.map(({ path }) => path).join(', '), 200);
}

/** Why the green run may come from the change to its tests; null where it does not. */
export async function findRelianceOnTests(
  context: ActionContext,
  turn: Turn,
  { files, variables }: Changes,
): Promise<string | null> {
  const outsideGit = variables.map((name) => ({ path: name.replace(FILE_VARIABLE, ''), patch: '' }));
  const all = [...(files ?? []), ...outsideGit];
  const isFile = (name: string): boolean => name.startsWith(FILE_VARIABLE);
  if (turn.loop.kind === 'faultline') return null;
  if (all.length > 0 && variables.every(isFile) && all.every((file) => isTest(file, turn.loop))) {
    return `Only tests changed (${named(all)}), which does not show that the bug is gone.`;
  }
  return findNeededTests(context, turn, alteredTests(files ?? [], turn.loop));
}

async function findNeededTests(
  context: ActionContext,
  turn: Turn,
  tests: readonly FileChange[],
): Promise<string | null> {
  if (tests.length === 0) return null;
  const paths = tests.map(({ path }) => path);
  const isGreen = await isGreenWithout(context, turn, paths);
  if (isGreen === false) return `The loop is green only through the change to its tests (${named(tests)}).`;
  if (isGreen || !tests.some(mayWeaken)) return null;
  return `Its tests changed (${named(tests)}), and the loop cannot be run in a copy with them as they were.`;
}

/** At closing: why the original loop's green run, `after`, does not show that the bug is gone and would be seen again. */
export async function findLostProof(
  context: ActionContext,
  loop: Loop,
  after: RunEvidence,
): Promise<string | undefined> {
  const { investigation } = context;
  const fix = greenFix(investigation);
  const red = fix?.baseline ?? investigation.baseline;
  if (!red || after.verdict !== 'green' || loop.kind === 'faultline') return undefined;
  const { files: sinceRed } = await changesOf(context, red, after);
  if (!sinceRed) return undefined;
  const inPlace = sinceRed.filter(({ path }) => fix?.files.includes(path));
  const source = inPlace.filter((file) => !isTest(file, loop)).map(({ path }) => path);
  const hadSource = fix?.files.some((path) => !isTest({ path, patch: '' }, loop));
  if (fix?.files.length && (hadSource && !fix.restsOnTests ? source : inPlace).length === 0) {
    return `The fix is no longer in the files: the change to ${shorten(fix.files.join(', '), 200)} was undone.`;
  }
  // The user has passed the Fix gate over for this very reason, and it closes without proof.
  if (fix?.restsOnTests) return undefined;

  const turn = { loop, before: red, after };
  const tests = alteredTests(sinceRed, loop);
  const reliance = await findNeededTests(context, turn, tests);
  if (reliance) return reliance;
  const isBlind = source.length > 0 && tests.some(mayWeaken) && (await isGreenWithout(context, turn, source));
  return isBlind
    ? `The failing test no longer runs: since the change to ${named(tests)}, the loop is green without the fix too.`
    : undefined;
}
