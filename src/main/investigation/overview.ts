import { diagnosisOf, ledgerOf, outputOf, summaryOf } from '../../core/history/run-contents.ts';
import type { Run } from '../../core/history/run.ts';
import type { HypothesisDraft } from '../../core/investigation/entries.ts';
import { draftInsight, isNearDuplicate, type Insight } from '../../core/investigation/insight.ts';
import { latest, runIdsIn, type Investigation } from '../../core/investigation/investigation.ts';
import { recogniseErrors } from '../../core/investigation/known-errors.ts';
import type { LoopResult } from '../../core/investigation/loops/loop-result.ts';
import type { Overview } from '../../core/investigation/overview.ts';
import { openingSource } from '../../core/investigation/source.ts';
import { excerpt } from '../../core/plain-text.ts';
import type { History } from '../history/history.ts';
import { getInsight, matchingInsights } from './insights.ts';
import { cutTargets, withFailingInput } from './minimise.ts';
import { detectSuite } from './project-files.ts';

/** Oldest first. */
export function runsOf(history: History, { entries }: Investigation): Run[] {
  return [...new Set(entries.flatMap(runIdsIn))].flatMap((id) => history.getRun(id) ?? []);
}

export function savedInsight(history: History, investigation: Investigation): Insight | undefined {
  const entry = latest(investigation, 'insight');
  return entry && getInsight(history, entry.insightId);
}

function suggest(investigation: Investigation, failure: string, insights: readonly Insight[]): HypothesisDraft[] {
  const frame = latest(investigation, 'traceback')?.traceback.frames.find(({ isLibrary }) => !isLibrary);
  const isDirty = Boolean(openingSource(investigation)?.diff);
  const drafts = [
    insights
      .filter(({ cause }) => cause)
      .map(({ date, cause, fix }) => ({
        statement: `As on ${date}: ${cause}`,
        prediction: `The same fix turns the loop green${fix ? `: ${fix}` : '.'}`,
      })),
    recogniseErrors(failure).causes,
    frame
      ? {
          statement: `A wrong value reaches ${frame.file}:${frame.line}.`,
          prediction: 'A log line just before it shows that value.',
        }
      : [],
    isDirty
      ? { statement: 'An uncommitted change causes it.', prediction: 'In a clean checkout the loop is green.' }
      : [],
  ].flat();
  return drafts.filter((draft) => !investigation.hypotheses.some(({ statement }) => statement === draft.statement));
}

/** The run itself could not know that its failure would be accepted as the symptom. */
function lastResultOf({ lastRun }: Investigation, run: Run | undefined): LoopResult | null {
  const result = run?.kind === 'loop' ? (run.result as LoopResult | null) : null;
  return result && lastRun?.onSymptom ? { ...result, rating: { ...result.rating, matchesSymptom: true } } : result;
}

export function overviewOf(history: History, investigation: Investigation): Overview {
  const { id, loop, folder, symptom, tags, baseline, lastRun } = investigation;
  const runs = runsOf(history, investigation);
  const run = (runId: string | undefined): Run | undefined => runs.find((each) => each.id === runId);
  const redRun = run(baseline?.runId);
  const diagnosis = runs.map(diagnosisOf).find((result) => result !== null) ?? null;
  const failure = diagnosis ? '' : `${symptom}\n${redRun ? excerpt(outputOf(redRun), 200) : ''}`;
  const insights = matchingInsights(history, `${tags.join(' ')} ${symptom}`).filter(
    ({ investigationIds }) => !investigationIds.includes(id),
  );
  const saved = savedInsight(history, investigation);
  const isOnlyOurs = saved?.investigationIds.length === 1;
  return {
    investigation,
    runs: runs.map(summaryOf),
    lastResult: lastResultOf(investigation, run(lastRun?.runId)),
    diagnosis,
    insights,
    suggestions: suggest(investigation, failure, insights),
    cutTargets: loop ? cutTargets(withFailingInput(loop, redRun)) : [],
    suite: loop?.kind === 'faultline' ? null : detectSuite(folder),
    ledgers: [...investigation.ledgers, ...runs.flatMap((each) => ledgerOf(each) ?? [])],
    insight: saved ?? draftInsight(investigation),
    nearDuplicate: (isOnlyOurs && insights.find((earlier) => isNearDuplicate(earlier, saved))) || null,
  };
}
