import { FaultlineError } from '../errors.ts';
import { sameJson } from '../formats/json.ts';
import type { EntryOf, InvestigationPhase } from './entries.ts';
import {
  current,
  entriesOf,
  evidenceIn,
  greenFix,
  hasConfirmedCause,
  latest,
  workingFix,
  type Investigation,
} from './investigation.ts';

export const PHASE_LABELS: Record<InvestigationPhase, string> = {
  triage: 'Triage',
  loop: 'Loop',
  minimise: 'Minimise',
  hypothesise: 'Hypothesise',
  probe: 'Probe',
  fix: 'Fix',
  guard: 'Guard',
  close: 'Close',
};

const LEAST_HYPOTHESES = 3;
const FAILED_FIXES_BEFORE_RETHINK = 3;

export interface Gate {
  phase: InvestigationPhase;
  /** What must hold to leave the phase. */
  condition: string;
  status: 'met' | 'passed-over' | 'open';
  /** Why it was passed over. */
  reason: string | null;
}

const GATES: Record<InvestigationPhase, { condition: string; isMet: (investigation: Investigation) => boolean }> = {
  triage: { condition: 'The symptom is recorded.', isMet: () => true },
  loop: {
    condition: 'The loop has been seen red on the stated symptom.',
    isMet: (investigation) => investigation.seenRed || Boolean(current(investigation, 'no-loop', 'loop')),
  },
  minimise: {
    condition: 'Removing any remaining part turns the loop green.',
    isMet: (investigation) => Boolean(current(investigation, 'minimised', 'loop')),
  },
  hypothesise: {
    condition: 'There are three hypotheses, or a cause is already confirmed.',
    isMet: (investigation) => missingHypotheses(investigation) <= 0 || hasConfirmedCause(investigation),
  },
  probe: {
    condition: 'A hypothesis is confirmed by a recorded run.',
    isMet: hasConfirmedCause,
  },
  fix: {
    condition: 'The loop turned green from this change alone.',
    isMet: (investigation) => Boolean(workingFix(investigation)),
  },
  guard: {
    condition: 'The regression test is red without the fix and green with it.',
    isMet(investigation) {
      const guard = current(investigation, 'guard', 'fix', 'no-guard');
      return guard ? guardShortfall(guard) === null : Boolean(current(investigation, 'no-guard', 'fix'));
    },
  },
  close: {
    condition:
      'The original loop is green, as is any suite that was run, no log tag is left, and the insight is saved.',
    isMet(investigation) {
      const closing = standingClosing(investigation);
      return Boolean(closing && closingShortfalls(closing).length === 0 && latest(investigation, 'insight'));
    },
  },
};

export function missingHypotheses({ hypotheses }: Investigation): number {
  return LEAST_HYPOTHESES - hypotheses.filter(({ status }) => status !== 'replaced').length;
}

export function guardShortfall({
  withoutFix,
  withFix,
  otherFailure,
}: Omit<EntryOf<'guard'>, 'id' | 'at'>): string | null {
  if (withFix.verdict !== 'green') return 'The test fails with the fix too.';
  if (withoutFix.verdict === 'green') return 'The test passes without the fix, so it would not catch this bug.';
  if (otherFailure === undefined) return null;
  return (
    `Without the fix the test fails, but not on this bug (${otherFailure}). ` +
    'Let it use only what was there before the fix, or name just the files that fix the bug.'
  );
}

/** Whether the loop, as it is or with its fix, has failed since the last closing checks. */
export function failedSinceClosing(investigation: Investigation): boolean {
  const { entries } = investigation;
  const closing = current(investigation, 'closing', 'fix', 'loop');
  if (!closing) return false;
  return entries
    .slice(entries.indexOf(closing) + 1)
    .flatMap((entry) => (entry.type === 'guard' ? [] : evidenceIn(entry)))
    .some(
      ({ failures, variation }) => failures > 0 && (!variation || sameJson(variation, closing.original?.variation)),
    );
}

/** The last closing checks, unless later work has outdated them. */
export function standingClosing(investigation: Investigation): EntryOf<'closing'> | undefined {
  return failedSinceClosing(investigation) ? undefined : current(investigation, 'closing', 'fix', 'loop');
}

/** Closed, with a loop that showed the bug and was then seen green by the same test. Passing gates over closes it without that. */
export function isSolved(investigation: Investigation): boolean {
  const wasSeenGreen = GATES.close.isMet(investigation) && Boolean(standingClosing(investigation)?.original);
  return (
    phaseOf(investigation) === 'closed' &&
    investigation.seenRed &&
    wasSeenGreen &&
    !greenFix(investigation)?.restsOnTests
  );
}

export function describePhase({ phase, solved }: { phase: InvestigationPhase | 'closed'; solved: boolean }): string {
  return phase === 'closed' && !solved ? 'closed without proof' : phase;
}

export function closingShortfalls({
  original,
  suite,
  tagsLeft,
  unproven,
}: Omit<EntryOf<'closing'>, 'id' | 'at'>): string[] {
  return [
    original && original.verdict !== 'green' ? `The original loop is ${original.verdict}.` : [],
    unproven ?? [],
    suite && suite.evidence.verdict !== 'green' ? `The wider suite is ${suite.evidence.verdict}.` : [],
    tagsLeft.length > 0 ? `Temporary log lines are left at ${tagsLeft.slice(0, 5).join(', ')}.` : [],
  ].flat();
}

export function gatesOf(investigation: Investigation): Gate[] {
  const passes = entriesOf(investigation, 'passed-over');
  return (Object.keys(GATES) as InvestigationPhase[]).map((phase) => {
    const { condition, isMet } = GATES[phase];
    if (isMet(investigation)) return { phase, condition, status: 'met', reason: null };
    const reason = passes.findLast((pass) => pass.phase === phase)?.reason ?? null;
    return { phase, condition, status: reason === null ? 'open' : 'passed-over', reason };
  });
}

export function phaseOf(investigation: Investigation): InvestigationPhase | 'closed' {
  return gatesOf(investigation).find((gate) => gate.status === 'open')?.phase ?? 'closed';
}

/** The first gate before `phase` that is neither met nor passed over. */
export function blockingGate(investigation: Investigation, phase: InvestigationPhase): Gate | undefined {
  const gates = gatesOf(investigation);
  const index = gates.findIndex((gate) => gate.phase === phase);
  return gates.slice(0, index).find((gate) => gate.status === 'open');
}

export function requirePhase(investigation: Investigation, phase: InvestigationPhase): void {
  const gate = blockingGate(investigation, phase);
  if (!gate) return;
  throw new FaultlineError(
    'gate-not-met',
    `The ${PHASE_LABELS[gate.phase]} gate comes first: ${gate.condition} Meet it, or pass it over with a reason.`,
    { phase: gate.phase },
  );
}

/** After three failed fixes, no more are taken until the user has said whether the design is wrong. */
export function needsRethink({ entries }: Investigation): boolean {
  const start = entries.findLastIndex(
    (entry) => entry.type === 'rethought' || (entry.type === 'fix' && !entry.shortfall),
  );
  const failed = entries.slice(start + 1).filter((entry) => entry.type === 'fix' && entry.evidence.verdict !== 'green');
  return failed.length >= FAILED_FIXES_BEFORE_RETHINK;
}
