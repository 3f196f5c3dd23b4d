import { compareRuns } from '../../history/compare-runs.ts';
import { checkOf, configLedgerOf, diagnosisOf, ledgerOf, outputOf } from '../../history/run-contents.ts';
import { verdictTone, type Run } from '../../history/run.ts';
import { mapStrings } from '../../formats/json-leaves.ts';
import { compareLedgers } from '../../ledger/ledger.ts';
import { excerpt, printable, shorten } from '../../plain-text.ts';
import { describePhase, gatesOf, guardShortfall, isSolved, PHASE_LABELS, phaseOf } from '../gates.ts';
import type { Insight } from '../insight.ts';
import {
  causePlace,
  confirmedText,
  current,
  entriesOf,
  greenFix,
  latest,
  plainRuns,
  standingBisects,
  type Investigation,
} from '../investigation.ts';
import { formatCommand } from '../loops/command-line.ts';
import { describeVariation, reproductionCommand } from '../loops/describe-loop.ts';
import { describeRate, PIN_EFFECTS } from '../loops/failure-rate.ts';
import type { LoopResult } from '../loops/loop-result.ts';
import { describeSource, openingSource } from '../source.ts';
import { describeEvidence, timelineItem } from '../timeline.ts';
import { followShapes } from '../tools/shapes.ts';
import * as shared from './blocks.ts';
import { conversionSection } from './check-sections.ts';
import { diagnosisSections } from './diagnosis-sections.ts';
import {
  code,
  facts,
  headed,
  section,
  table,
  text,
  type ReportBlock,
  type ReportDocument,
  type Section,
} from '../../document/document.ts';
import { blamedDiff } from './shared-records.ts';

/** Long parts are cut to these, so that the Markdown fits a bug tracker's field. Source is shown as the export holds it. */
const MOST_LINES = 40;
const MOST_ROWS = 12;
const MOST_TIMELINE_ROWS = 100;

const STATUS_LABELS = {
  open: 'Not settled',
  confirmed: 'Confirmed',
  refuted: 'Refuted',
  replaced: 'Replaced by a later bisect',
};

type FindRun = (id: string | undefined) => Run | undefined;

function failure(investigation: Investigation, findRun: FindRun): Section[] {
  const { symptom, category, severity, tags, folder, irreversible } = investigation;
  const git = openingSource(investigation);
  // A loop that was replaced may have failed for another reason, so its runs come last.
  const runs = [...plainRuns(investigation), ...entriesOf(investigation, 'ran').map(({ evidence }) => evidence)];
  const red = findRun(runs.find(({ failures }) => failures > 0)?.runId);
  const noLoop = current(investigation, 'no-loop', 'loop');
  return section(
    'Failure',
    text(symptom),
    facts({
      Category: category,
      Severity: irreversible ? 'critical: its side effects cannot be undone' : severity,
      Tags: tags.join(', '),
      Folder: folder,
      Source: git && describeSource(git),
      System: red && shared.describeSystem(red.environment),
    }),
    code(red && excerpt(outputOf(red), MOST_LINES)),
    headed('Failing input', code(excerpt((red?.result as LoopResult | undefined)?.failingInput ?? '', MOST_LINES))),
    headed('No loop could be built', facts({ Tried: noLoop?.tried, Needed: noLoop?.needed })),
  );
}

function narrowing(investigation: Investigation, findRun: FindRun): Section[] {
  const flake = latest(investigation, 'flake');
  const pins = entriesOf(investigation, 'pinned').map(({ variable, evidence, effect }) => [
    variable,
    describeRate(evidence),
    PIN_EFFECTS[effect],
  ]);
  return section(
    'Narrowing it down',
    headed('Flakiness', text(flake && timelineItem(flake).text), table(['Pinned', 'Rate', 'Effect'], pins)),
    ...entriesOf(investigation, 'minimised').map((entry) =>
      headed('Minimised', text(timelineItem(entry).text), code(excerpt(entry.text, MOST_LINES))),
    ),
    headed(
      'Bisected',
      ...standingBisects(investigation).flatMap(({ summary, runId }) => [
        text(summary),
        code(blamedDiff(findRun(runId)), 'diff'),
      ]),
    ),
  );
}

function codePath(investigation: Investigation, runs: readonly Run[]): Section[] {
  const traceback = latest(investigation, 'traceback')?.traceback;
  const [first, second] = investigation.ledgers;
  const filled = runs.map(ledgerOf).find((ledger) => ledger !== null);
  const overridden = (runs.map(configLedgerOf).find((origins) => origins.length > 0) ?? []).filter(
    ({ source }) => source !== 'default',
  );
  const shapes = latest(investigation, 'shapes');
  return section(
    'Code path and ledgers',
    traceback ? shared.tracebackBlocks(traceback, MOST_ROWS) : [],
    ...[...investigation.ledgers, ...(filled ? [filled] : [])].map((ledger) =>
      headed(`Ledger: ${ledger.name}`, shared.ledgerBlocks(ledger, MOST_ROWS)),
    ),
    headed('Side by side', second ? shared.ledgerComparisonBlocks(compareLedgers(first, second), MOST_ROWS) : []),
    headed('Config ledger', shared.configLedgerBlocks(overridden)),
    headed('Shapes', shapes ? shared.shapeBlocks(followShapes(shapes.text)) : []),
  );
}

/** The fix against the red run before it; or else the latest green run, such as a probe or one from another machine. */
function workingAgainstFailing(investigation: Investigation, runs: readonly Run[], findRun: FindRun): Section[] {
  const fix = greenFix(investigation);
  const baseline = fix?.baseline ?? investigation.baseline;
  const failing = findRun(baseline?.modelRunId) ?? findRun(baseline?.runId);
  const isWorking = (run: Run): boolean => run.kind === failing?.kind && verdictTone(run.verdict) === 'green';
  const working = [findRun(fix?.evidence.modelRunId), findRun(fix?.evidence.runId), ...runs.toReversed()].find(
    (run) => run && isWorking(run),
  );
  if (!failing || !working) return [];
  const comparison = compareRuns(working, failing);
  const result = comparison.result.filter(({ key }) => /^(?:verdict|summary|exitCode|failures|durationMs)$/.test(key));
  // The patterns are Faultline's own, taken from the first failure after that run was made.
  const request = comparison.request.filter(
    ({ key }) => !/^loop\.(?:symptom|failingTest|symptomNeedsFailure)$/.test(key),
  );
  const blocks = shared.comparisonBlocks(
    { ...comparison, request, result, output: excerpt(comparison.output, MOST_LINES / 2) },
    ['working', 'failing'],
    MOST_ROWS / 2,
  );
  return section('Working against failing', text(`Run ${working.id} works, and run ${failing.id} fails.`), blocks);
}

function hypotheses(investigation: Investigation, findRun: FindRun): Section[] {
  const blocks = investigation.hypotheses.map(({ statement, prediction, status, runIds }, rank): ReportBlock[] => {
    const evidence = runIds.map((id) => `${findRun(id)?.kind ?? 'run'} ${id}: ${findRun(id)?.verdict ?? 'not kept'}`);
    return headed(
      `${rank + 1}. ${STATUS_LABELS[status]}`,
      text(statement),
      facts({ Prediction: prediction, Evidence: evidence.join('; ') }),
    );
  });
  return section('Ranked hypotheses', ...blocks);
}

function fixes(investigation: Investigation): Section[] {
  const { cause } = investigation;
  const fix = greenFix(investigation);
  const attempts = entriesOf(investigation, 'fix').map(({ description, evidence, shortfall }) => [
    description,
    describeEvidence(evidence),
    shortfall ?? 'Green from this change alone.',
  ]);
  const others = entriesOf(investigation, 'fix').filter((attempt) => attempt !== fix);
  const variation = fix?.evidence.variation;
  return section(
    'Workaround and lasting fix',
    facts({
      Workaround:
        cause.workaround || (variation?.patch && formatCommand(['--runtime-config', JSON.stringify(variation.patch)])),
      Fix: fix && `${fix.description}${variation && !variation.patch ? ` (${describeVariation(variation)})` : ''}`,
      Advice: confirmedText(investigation, 'fix'),
      Place: causePlace(cause),
      'Why it fails': cause.whyFails,
      'Why that cause exists': cause.whyExists,
      'Why no test caught it': cause.whyUntested,
      'Is the design wrong?': latest(investigation, 'rethought')?.answer,
    }),
    code(fix?.diff, 'diff'),
    table(['Attempt', 'Loop', 'Outcome'], attempts),
    ...others.map(({ description, diff }) => headed(`Also tried: ${description}`, code(diff, 'diff'))),
  );
}

function guardAndClosing(investigation: Investigation, insight?: Insight | null): Section[] {
  const guard = current(investigation, 'guard', 'no-guard');
  const noGuard = current(investigation, 'no-guard', 'guard');
  const closing = latest(investigation, 'closing');
  const tags =
    closing?.tagsLeft.join(', ') ||
    (closing?.searchedAll ? 'none' : 'none found, but not every file could be searched');
  return [
    ...section(
      'Guard',
      code(guard?.test, 'sh'),
      guard
        ? facts({
            'Without the fix': describeEvidence(guard.withoutFix),
            'With the fix': describeEvidence(guard.withFix),
            Method: guard.method,
            Problem: guardShortfall(guard),
          })
        : [],
      text(noGuard && timelineItem(noGuard).text),
    ),
    ...section(
      'Closing',
      closing
        ? facts({
            'Original loop': closing.original ? describeEvidence(closing.original) : 'skipped: there is none',
            'Wider suite': closing.suite
              ? `${describeEvidence(closing.suite.evidence)} (${closing.suite.command})`
              : 'skipped: none was named',
            'Log tags left': tags,
            Problem: closing.unproven,
            Cause: insight?.cause,
            Fix: insight?.fix,
            'Why it was hard to see': insight?.whyHard,
          })
        : [],
      headed('Commit message', code(closing?.commitMessage)),
    ),
  ];
}

function reproduction({ loop, originalLoop }: Investigation): Section[] {
  const [minimal, original] = [loop, originalLoop].map((each) => each && reproductionCommand(each));
  const isWorthShowing = original !== minimal && (original?.length ?? 0) < 4000;
  return section(
    'Reproduce it',
    text(loop && `In ${loop.folder}:`),
    code(minimal, 'sh'),
    headed('Before minimising', code(isWorthShowing && original, 'sh')),
  );
}

function surroundings(investigation: Investigation, runs: readonly Run[]): Section[] {
  const git = openingSource(investigation);
  const commits = git?.commits.map(({ hash, date, subject }) => [hash.slice(0, 12), date, subject]) ?? [];
  const variables = runs.flatMap(({ environment }) =>
    Object.entries(environment.variables).map((pair) => pair.join('=')),
  );
  return section(
    'Source and variables',
    headed('Uncommitted when it was opened', code(git?.status), code(git?.diff, 'diff')),
    headed('Latest commits', table(['Commit', 'Date', 'Subject'], commits)),
    headed('Variables of its runs', code([...new Set(variables)].sort().join('\n'))),
  );
}

function timeline({ entries }: Investigation): Section[] {
  const items = entries.map(timelineItem).slice(-MOST_TIMELINE_ROWS);
  const rows = items.map(({ at, text: what, warning }) => [
    at.slice(5, 16).replace('T', ' '),
    shorten([what, warning ?? ''].join(' ').trim(), 400),
  ]);
  return section(
    'Timeline',
    text(entries.length > rows.length && `The last ${rows.length} of ${entries.length} entries.`),
    table(['UTC', 'What was tried'], rows),
  );
}

/** `runs` are those that the investigation names, oldest first. For an export, all three come from `sharedRecords`. */
export function buildReport(
  investigation: Investigation,
  runs: readonly Run[],
  insight?: Insight | null,
): ReportDocument {
  const findRun: FindRun = (id) => runs.find((run) => run.id === id);
  const diagnosis = runs.map(diagnosisOf).find((result) => result !== null) ?? null;
  const check = runs.map(checkOf).find((result) => result !== null) ?? null;
  const passedOver = gatesOf(investigation).filter(({ status }) => status === 'passed-over');
  const phase = phaseOf(investigation);
  const state =
    phase === 'closed'
      ? describePhase({ phase, solved: isSolved(investigation) })
      : `in the ${PHASE_LABELS[phase]} phase`;
  const report = {
    title: investigation.title,
    subtitle: `Faultline investigation ${investigation.id}, opened ${investigation.entries[0].at.slice(0, 10)}, ${state}.`,
    sections: [
      ...failure(investigation, findRun),
      ...(diagnosis ? diagnosisSections(diagnosis) : []),
      ...conversionSection(check, diagnosis),
      ...narrowing(investigation, findRun),
      ...codePath(investigation, runs),
      ...workingAgainstFailing(investigation, runs, findRun),
      ...hypotheses(investigation, findRun),
      ...fixes(investigation),
      ...guardAndClosing(investigation, insight),
      ...section(
        'Gates passed over',
        table(
          ['Gate', 'Condition', 'Reason'],
          passedOver.map((gate) => [PHASE_LABELS[gate.phase], gate.condition, gate.reason ?? '']),
        ),
      ),
      ...reproduction(investigation),
      ...surroundings(investigation, runs),
      ...timeline(investigation),
    ],
  };
  // A lone carriage return is a progress bar's, and starts its line again.
  return mapStrings(report, (content) => printable(content.replace(/\r\n?/g, '\n')));
}
