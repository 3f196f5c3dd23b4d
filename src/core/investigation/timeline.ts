import { verdictTone, type VerdictTone } from '../history/run.ts';
import { count } from '../wording.ts';
import type { Entry, RunEvidence } from './entries.ts';
import { closingShortfalls, guardShortfall, PHASE_LABELS } from './gates.ts';
import { causePlace, runIdsIn } from './investigation.ts';
import { describeLoop, describeVariation } from './loops/describe-loop.ts';
import { describeRate, FLAKE_KINDS, PIN_EFFECTS } from './loops/failure-rate.ts';
import { shorten } from '../plain-text.ts';

interface TimelineItem {
  id: string;
  at: string;
  text: string;
  tone: VerdictTone;
  warning: string | null;
  runIds: string[];
}

export function describeEvidence(evidence: RunEvidence): string {
  return evidence.runs === 1 ? evidence.verdict : `${evidence.verdict}, ${describeRate(evidence)}`;
}

function withVariation({ variation }: RunEvidence): string {
  return variation ? ` with ${describeVariation(variation)}` : '';
}

function describe(entry: Entry): [text: string, tone?: VerdictTone] {
  switch (entry.type) {
    case 'opened':
      return [`Opened${entry.git ? ` on ${entry.git.branch}` : ''}: ${entry.triage.title}`];
    case 'triaged':
      return [`Changed the ${Object.keys(entry.triage).join(', ')}.`];
    case 'note':
      return [entry.text];
    case 'attached':
      return [`Attached a run: ${entry.title}`];
    case 'loop':
      return [`Set the loop: ${shorten(describeLoop(entry.loop), 300)}`];
    case 'no-loop':
      return [`No loop could be built. Tried: ${entry.tried} Needed: ${entry.needed}`];
    case 'accepted':
      return ['Accepted the last failure as the symptom.'];
    case 'ran': {
      const subject = entry.hypothesis ? `Probed hypothesis ${entry.hypothesis}` : 'Ran the loop';
      return [
        `${subject}${withVariation(entry.evidence)}: ${describeEvidence(entry.evidence)}.`,
        verdictTone(entry.evidence.verdict),
      ];
    }
    case 'flake': {
      const inSuite = entry.inSuite ? ` In its suite, ${describeRate(entry.inSuite)}.` : '';
      return [
        `Alone, ${describeRate(entry.alone)}.${inSuite} ${FLAKE_KINDS[entry.kind]}`,
        entry.kind === 'not-reproduced' ? 'neutral' : 'red',
      ];
    }
    case 'pinned':
      return [
        `Pinning ${entry.variable} ${PIN_EFFECTS[entry.effect]}; ${describeRate(entry.evidence)}.`,
        verdictTone(entry.evidence.verdict),
      ];
    case 'minimised':
      return [
        `Cut ${entry.input} from ${entry.before} ${entry.unit} to ${entry.kept.length}, in ${count(entry.trials, 'trial')}.`,
      ];
    case 'bisected':
      return [`Bisected. ${entry.summary}`];
    case 'hypothesis':
      if (entry.confirmedBy) return [`Confirmed: ${shorten(entry.statement, 200)}`, 'green'];
      return [`Added a hypothesis: ${shorten(entry.statement, 200)}`];
    case 'ranked':
      return [`Moved hypothesis ${entry.hypothesis} to rank ${entry.rank}.`];
    case 'judged':
      return [`Hypothesis ${entry.hypothesis} is ${entry.status}.`, entry.status === 'confirmed' ? 'green' : 'neutral'];
    case 'fix': {
      const files = entry.files.length > 0 ? ` It changes ${shorten(entry.files.join(', '), 300)}.` : '';
      return [
        `Tried a fix (${entry.description}): ${describeEvidence(entry.evidence)}.${files}`,
        verdictTone(entry.evidence.verdict),
      ];
    }
    case 'rethought':
      return [`Is the design wrong? ${entry.answer}`];
    case 'cause':
      if (entry.whyExists || entry.whyUntested || !entry.file) return ['Recorded more about the cause.'];
      return [`Recorded the cause at ${causePlace(entry)}.`];
    case 'guard':
      return [
        `Guard: ${entry.withoutFix.verdict} without the fix, ${entry.withFix.verdict} with it.`,
        guardShortfall(entry) ? 'red' : 'green',
      ];
    case 'no-guard':
      return [`Finding: there is no good place for a regression test. ${entry.reason}`];
    case 'closing':
      return closingShortfalls(entry).length > 0
        ? ['The closing checks failed.', 'red']
        : ['The closing checks hold.', 'green'];
    case 'insight':
      return [entry.merged ? 'Merged the insight with an earlier one.' : 'Saved the insight.'];
    case 'passed-over':
      return [`Passed over the ${PHASE_LABELS[entry.phase]} gate: ${entry.reason}`];
    case 'traceback':
      return [`Read a traceback of ${count(entry.traceback.frames.length, 'frame')}.`];
    case 'ledger':
      return [`Ledger ${entry.ledger}: ${entry.row.name} = ${shorten(entry.row.value, 100)}`];
    case 'shapes':
      return ['Saved a shape calculation.'];
    case 'rolled-back':
      return [`Rolled back to ${entry.to.slice(0, 12)}. What was there is saved as ${entry.savedAs}.`];
    case 'restored':
      return [`Restored ${entry.savedAs}.`];
    case 'imported':
      return ['Imported from a bundle.'];
  }
}

function warningOf(entry: Entry): string | null {
  switch (entry.type) {
    case 'ran': {
      if (entry.changed.length < 2) return null;
      const names = shorten(entry.changed.join(', '), 300);
      return `${entry.changed.length} variables changed since the last run (${names}), so it cannot tell which mattered.`;
    }
    case 'fix':
      return entry.evidence.verdict === 'green' ? entry.shortfall : null;
    case 'guard':
      return guardShortfall(entry);
    case 'closing':
      return closingShortfalls(entry).join(' ') || null;
    case 'imported':
      return 'Its commands came from elsewhere: read each before you run it.';
    default:
      return null;
  }
}

export function timelineItem(entry: Entry): TimelineItem {
  const [text, tone = 'neutral'] = describe(entry);
  return { id: entry.id, at: entry.at, text, tone, warning: warningOf(entry), runIds: runIdsIn(entry) };
}
