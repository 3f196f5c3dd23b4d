import { FaultlineError } from '../errors.ts';
import type { EntryOf, Phase } from './entries.ts';
import { confirmedHypothesis, current, entriesOf, latest, workingFix, type Investigation } from './investigation.ts';

export const PHASE_LABELS: Record<Phase, string> = {
  triage: 'Triage',
  loop: 'Loop',
  minimise: 'Minimise',
  hypothesise: 'Hypothesise',
  probe: 'Probe',
  fix: 'Fix',
  guard: 'Guard',
  close: 'Close',
};

export const LEAST_HYPOTHESES = 3;
const FAILED_FIXES_BEFORE_RETHINK = 3;

export interface Gate {
  phase: Phase;
  /** What must hold to leave the phase. */
  condition: string;
  status: 'met' | 'passed-over' | 'open';
  /** Why it was passed over. */
  reason: string | null;
}

const GATES: Record<Phase, { condition: string; isMet: (investigation: Investigation) => boolean }> = {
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
    isMet: (investigation) =>
      investigation.hypotheses.length >= LEAST_HYPOTHESES || Boolean(confirmedHypothesis(investigation)),
  },
  probe: {
    condition: 'A hypothesis is confirmed by a recorded run.',
    isMet: (investigation) => Boolean(confirmedHypothesis(investigation)),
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
    condition: 'The original loop and the suite are green, no log tag is left, and the insight is saved.',
    isMet(investigation) {
      const closing = current(investigation, 'closing', 'fix', 'loop');
      return Boolean(closing && closingShortfalls(closing).length === 0 && latest(investigation, 'insight'));
    },
  },
};

export function guardShortfall({
  withoutFix,
  withFix,
}: Pick<EntryOf<'guard'>, 'withoutFix' | 'withFix'>): string | null {
  if (withFix.verdict !== 'green') return 'The test fails with the fix too.';
  return withoutFix.verdict === 'green' ? 'The test passes without the fix, so it would not catch this bug.' : null;
}

export function closingShortfalls({ original, suite, tagsLeft }: Omit<EntryOf<'closing'>, 'id' | 'at'>): string[] {
  return [
    original && original.verdict !== 'green' ? `The original loop is ${original.verdict}.` : [],
    suite && suite.evidence.verdict !== 'green' ? `The wider suite is ${suite.evidence.verdict}.` : [],
    tagsLeft.length > 0 ? `Temporary log lines are left at ${tagsLeft.slice(0, 5).join(', ')}.` : [],
  ].flat();
}

export function gatesOf(investigation: Investigation): Gate[] {
  const passes = entriesOf(investigation, 'passed-over');
  return (Object.keys(GATES) as Phase[]).map((phase) => {
    const { condition, isMet } = GATES[phase];
    if (isMet(investigation)) return { phase, condition, status: 'met', reason: null };
    const reason = passes.findLast((pass) => pass.phase === phase)?.reason ?? null;
    return { phase, condition, status: reason === null ? 'open' : 'passed-over', reason };
  });
}

export function phaseOf(investigation: Investigation): Phase | 'closed' {
  return gatesOf(investigation).find((gate) => gate.status === 'open')?.phase ?? 'closed';
}

/** The first gate before `phase` that is neither met nor passed over. */
export function blockingGate(investigation: Investigation, phase: Phase): Gate | undefined {
  const gates = gatesOf(investigation);
  const earlier = gates.slice(
    0,
    gates.findIndex((gate) => gate.phase === phase),
  );
  return earlier.find((gate) => gate.status === 'open');
}

export function requirePhase(investigation: Investigation, phase: Phase): void {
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
