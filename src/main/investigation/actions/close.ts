import { FaultlineError } from '../../../core/errors.ts';
import { newId } from '../../../core/history/run.ts';
import type { ActionOf } from '../../../core/investigation/actions.ts';
import type { Fact } from '../../../core/investigation/entries.ts';
import { closingShortfalls, requirePhase } from '../../../core/investigation/gates.ts';
import { draftCommitMessage, draftInsight, mergeInsights } from '../../../core/investigation/insight.ts';
import { causeText, greenFix } from '../../../core/investigation/investigation.ts';
import { formatCommand } from '../../../core/investigation/loops/command-line.ts';
import { withoutUndefined } from '../../../core/formats/json-leaves.ts';
import { getInsight, removeInsight, saveInsight } from '../insights.ts';
import { savedInsight } from '../overview.ts';
import { detectSuite, findLogTag } from '../project-files.ts';
import { findLostProof } from './changed-tests.ts';
import { measure, requireRepeatsAllowed, usualRepetition, type ActionContext } from './evidence.ts';

export async function close(context: ActionContext, action: ActionOf<'close'>): Promise<Fact[]> {
  const { history, investigation } = context;
  const { id, originalLoop, folder, logTag } = investigation;
  requirePhase(investigation, 'close');
  requireRepeatsAllowed(context);
  const options = {
    ...usualRepetition(investigation),
    variation: greenFix(investigation)?.evidence.variation,
    label: 'The original loop',
  };
  const original = originalLoop && (await measure(context, originalLoop, options)).evidence;
  const unproven = originalLoop && original ? await findLostProof(context, originalLoop, original) : undefined;
  const command = action.suite === undefined && originalLoop?.kind !== 'faultline' ? detectSuite(folder) : action.suite;
  const suiteRun = command
    ? await measure(context, { kind: 'command', command, folder }, { label: 'The wider suite' })
    : null;
  const earlier = savedInsight(history, investigation);
  const offered = earlier ?? draftInsight(investigation);
  const [typedCause, typedFix] = (['cause', 'fix'] as const).map((part) => {
    const typed = action.insight?.[part]?.trim();
    return typed && typed !== offered[part] ? typed : undefined;
  });
  // A cause that is typed here is the investigation's, so the report and the commit message give it too.
  const reworded: Fact[] = typedCause ? [{ type: 'cause', whyFails: typedCause }] : [];
  const closed = {
    ...investigation,
    cause: { ...investigation.cause, whyFails: typedCause ?? causeText(investigation) },
  };
  const closing = {
    type: 'closing' as const,
    original,
    unproven,
    suite: command && suiteRun ? { command: formatCommand(command), evidence: suiteRun.evidence } : null,
    ...(await findLogTag(folder, logTag)),
    commitMessage: draftCommitMessage(closed, typedFix),
  };
  if (closingShortfalls(closing).length > 0) return [...reworded, closing];

  const isShared = earlier !== undefined && earlier.investigationIds.length > 1;
  const date = new Date().toISOString().slice(0, 10);
  const insight = {
    ...draftInsight(investigation),
    id: newId(),
    investigationIds: [id],
    ...earlier,
    ...withoutUndefined(action.insight ?? {}),
    ...(!isShared && causeText(closed) && { cause: causeText(closed) }),
    date,
  };
  saveInsight(history, insight);
  return [...reworded, closing, { type: 'insight', insightId: insight.id, merged: false }];
}

export function mergeInsight({ history, investigation }: ActionContext, { into }: ActionOf<'merge-insight'>): Fact[] {
  const ours = savedInsight(history, investigation);
  const matches = history.idsStartingWith('insights', into);
  const earlier = matches.length === 1 ? getInsight(history, matches[0]) : undefined;
  if (!ours || !earlier || ours.id === earlier.id) {
    throw new FaultlineError(
      'no-such-insight',
      'Merging needs this investigation\'s saved insight and another one. "faultline insights" lists them.',
    );
  }
  history.database.write(() => {
    saveInsight(history, mergeInsights(earlier, ours));
    removeInsight(history, ours.id);
  });
  return [{ type: 'insight', insightId: earlier.id, merged: true }];
}
