import type { RollbackPreview } from '../../core/investigation/actions.ts';
import type { Entry } from '../../core/investigation/entries.ts';
import { gatesOf, PHASE_LABELS } from '../../core/investigation/gates.ts';
import { latest, type Investigation } from '../../core/investigation/investigation.ts';
import { describeLoop } from '../../core/investigation/loops/describe-loop.ts';
import { nextStep } from '../../core/investigation/next-step.ts';
import type { Overview } from '../../core/investigation/overview.ts';
import { ledgerBlocks, ledgerComparisonBlocks, loopResultBlocks } from '../../core/investigation/report/blocks.ts';
import { commandBlocks, isImported } from '../../core/investigation/report/commands.ts';
import { code, facts, headed, list, table, text, type ReportBlock } from '../../core/document/document.ts';
import { timelineItem } from '../../core/investigation/timeline.ts';
import { compareLedgers } from '../../core/ledger/ledger.ts';
import { excerpt, shorten } from '../../core/plain-text.ts';
import { blocksText } from './blocks.ts';

function entryLines(entries: readonly Entry[]): string[] {
  return entries.map(timelineItem).map(({ text: what, warning }) => (warning ? `${what}\nWarning: ${warning}` : what));
}

function nextBlocks(investigation: Investigation): ReportBlock[] {
  const next = nextStep(investigation);
  const commands = [next.command, next.otherwise ?? []]
    .flat()
    .map((step) => `faultline investigate -i ${investigation.id} ${step}`);
  return headed(`Next: ${next.text}`, code(commands.join('\n')));
}

export function overviewText({ investigation, insights, suggestions, lastResult }: Overview): string {
  const { id, title, symptom, category, severity, folder, loop, logTag, hypotheses, ledgers, entries } = investigation;
  const gates = gatesOf(investigation).map(({ phase, status, reason, condition }) => [
    PHASE_LABELS[phase],
    status,
    reason ?? condition,
  ]);
  return blocksText(
    text(`${id}  ${title}`),
    facts({
      Symptom: symptom,
      Triage: `${category}, ${severity}`,
      Folder: folder,
      Loop: loop && shorten(describeLoop(loop), 300),
      'Log tag': logTag,
    }),
    isImported(investigation) ? commandBlocks(investigation) : [],
    headed('Last run', lastResult ? loopResultBlocks(lastResult) : []),
    headed('Gates', table(['Gate', 'Status', 'Condition'], gates)),
    headed(
      'Hypotheses, best first',
      list(hypotheses.map(({ number, status, statement }) => `${number} (${status}): ${statement}`)),
    ),
    headed(
      'Past insights',
      list(insights.map((insight) => `${insight.id} (${insight.date}): ${insight.cause} Fix: ${insight.fix}`)),
    ),
    headed(
      'Likely causes',
      list(suggestions.map(({ statement, prediction }) => `${statement} Prediction: ${prediction}`)),
    ),
    ...ledgers.map((ledger) => headed(`Ledger: ${ledger.name}`, ledgerBlocks(ledger))),
    headed('Side by side', ledgers.length > 1 ? ledgerComparisonBlocks(compareLedgers(ledgers[0], ledgers[1])) : []),
    headed('Timeline', list(entryLines(entries))),
    nextBlocks(investigation),
  );
}

export function addedText({ investigation, nearDuplicate }: Overview, added: readonly Entry[], output: string): string {
  const has = (type: Entry['type']): boolean => added.some((entry) => entry.type === type);
  return blocksText(
    code(excerpt(output, 30)),
    entryLines(added).flatMap(text),
    code(has('minimised') && excerpt(latest(investigation, 'minimised')?.text ?? '', 40)),
    headed('Commit message', code(has('closing') && has('insight') && latest(investigation, 'closing')?.commitMessage)),
    text(
      has('closing') &&
        nearDuplicate &&
        `An earlier insight is much the same. To merge them: faultline investigate merge-insight ${nearDuplicate.id}`,
    ),
    nextBlocks(investigation),
  );
}

export function rollbackText({ root, to, commits, files, diff }: RollbackPreview): string {
  const isEmpty = commits.length + files.length === 0;
  const effect = isEmpty ? 'loses nothing.' : 'takes these away. They are saved first, and untracked files stay.';
  return blocksText(
    text(`Rolling ${root} back to ${to.slice(0, 12)} ${effect}`),
    headed('Commits', list(commits)),
    headed('Changes', code(excerpt(diff, 200))),
  );
}
