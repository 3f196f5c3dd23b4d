import { FaultlineError } from '../../../core/errors.ts';
import type { ActionOf } from '../../../core/investigation/actions.ts';
import type { RunEvidence, Fact } from '../../../core/investigation/entries.ts';
import { TEST_FILE } from '../../../core/investigation/file-kinds.ts';
import { needsRethink, requirePhase } from '../../../core/investigation/gates.ts';
import { confirmedText, entriesOf, type Investigation } from '../../../core/investigation/investigation.ts';
import { changedLines, type FileChange } from '../git/changes.ts';
import { storableDiff } from '../git/source-state.ts';
import { redactorOf } from '../project-secrets.ts';
import { findRelianceOnTests } from './changed-tests.ts';
import {
  changesOf,
  FILE_VARIABLE,
  measure,
  requireLoop,
  usualRepetition,
  type ActionContext,
  type Changes,
} from './evidence.ts';
import { filesOfFix } from './untracked-files.ts';

/** Why a green run does not show that this change alone fixes the bug; null where it does. */
function findShortfall(
  investigation: Investigation,
  evidence: RunEvidence,
  { files, variables, ignored }: Changes,
  diff: string,
): string | null {
  const { baseline, loop } = investigation;
  if (evidence.verdict !== 'green') return `The loop is still ${evidence.verdict}.`;
  if (!baseline) return 'The loop was never seen red, so its green proves nothing.';

  const hasFileChanges = Boolean(files?.length) || variables.some((name) => name.startsWith(FILE_VARIABLE));
  // A patch is one change, however many keys it has.
  const others = variables
    .filter((name) => !name.startsWith(FILE_VARIABLE))
    .map((name) => name.replace(/^the setting .*/, 'the runtime config'));
  const kinds = [...(hasFileChanges ? ['files'] : []), ...new Set(others)];
  if (kinds.length > 1) {
    return `More than one thing changed since the loop was last red: ${kinds.join(', ')}. Keep only the fix.`;
  }
  const canSeeEveryChange =
    loop?.kind === 'faultline' || (files !== null && loop?.kind !== 'http' && loop?.kind !== 'manual');
  if (kinds.length === 0 && canSeeEveryChange) {
    const aside =
      ignored.length > 0 ? ` Files written while it ran do not count: ${ignored.slice(0, 5).join(', ')}.` : '';
    return `No file or setting has changed since the loop was last red, so it may be flaky. Repeat it to see.${aside}`;
  }

  const lines = new Set(changedLines(diff));
  const leftover = entriesOf(investigation, 'fix').find((attempt) => {
    const earlier = changedLines(attempt.diff);
    return attempt.evidence.verdict !== 'green' && earlier.length > 0 && earlier.every((line) => lines.has(line));
  });
  return leftover
    ? `A failed attempt (${leftover.description}) is still applied. Undo it; or, if both are needed, pass this gate over.`
    : null;
}

export async function fix(context: ActionContext, { description, variation }: ActionOf<'fix'>): Promise<Fact[]> {
  const { history, investigation } = context;
  requirePhase(investigation, 'fix');
  if (needsRethink(investigation)) {
    throw new FaultlineError(
      'rethink-needed',
      'Three fixes have failed. Before a fourth, say whether the design itself is wrong.',
    );
  }
  const { baseline } = investigation;
  const loop = requireLoop(investigation);
  const { evidence } = await measure(context, loop, {
    ...usualRepetition(investigation),
    variation,
    label: 'Fix',
  });
  const turn = { loop, before: baseline ?? evidence, after: evidence };
  const seen = await changesOf(context, turn.before, evidence);
  const changes = { ...seen, files: seen.files && (await filesOfFix(context, turn, seen.files)) };
  const changed = changes.files ?? [];
  const diff = storableDiff(changed.map(({ patch }) => patch).join(''), redactorOf(history, investigation));
  const reliance = evidence.verdict === 'green' ? await findRelianceOnTests(context, turn, changes) : null;
  const shortfall = reliance
    ? `${reliance} Put the tests back; or, if they were wrong, pass this gate over.`
    : findShortfall(investigation, evidence, changes, diff);
  const files = changed.map(({ path }) => path);
  const attempt: Fact = {
    type: 'fix',
    description,
    evidence,
    baseline,
    files,
    diff,
    shortfall,
    ...(reliance && { restsOnTests: true }),
  };
  return shortfall ? [attempt] : [attempt, ...causeShownBy(changed, investigation)];
}

/** What a working fix tells of the cause, where the user has not recorded that yet. */
function causeShownBy(changes: readonly FileChange[], investigation: Investigation): Fact[] {
  const { cause } = investigation;
  const inSource = changes.filter(({ path }) => !TEST_FILE.test(path));
  // The fault was in a file that was there before the fix.
  const place = inSource.find(({ patch }) => /^--- "?a\//m.test(patch)) ?? inSource.at(0) ?? changes.at(0);
  const confirmed = confirmedText(investigation, 'statement');
  const known = {
    ...(place && !cause.file && { file: place.path, line: place.line }),
    ...(confirmed && !cause.whyFails && { whyFails: confirmed }),
  };
  return Object.keys(known).length > 0 ? [{ type: 'cause', ...known }] : [];
}
