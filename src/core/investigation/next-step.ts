import type { InvestigationPhase } from './entries.ts';
import {
  closingShortfalls,
  failedSinceClosing,
  guardShortfall,
  isSolved,
  missingHypotheses,
  needsRethink,
  phaseOf,
} from './gates.ts';
import {
  confirmedText,
  current,
  flakeMeasure,
  hasConfirmedCause,
  latest,
  type Investigation,
} from './investigation.ts';
import { describeRate, RUNS_FOR_A_RATE } from './loops/failure-rate.ts';

export interface NextStep {
  /** Where in the page it is done. */
  phase: InvestigationPhase | 'flakes' | 'report';
  text: string;
  /** The same, as arguments of `faultline investigate`. */
  command: string;
  /** The command for where that one does not apply. */
  otherwise?: string;
}

type Advice = [text: string, command: string, otherwise?: string];

function adviseLoop({ loop, lastRun }: Investigation): Advice {
  if (!loop) return ['Build a loop: one command that fails for as long as the bug exists.', 'loop -- COMMAND'];
  if (!lastRun) return ['Run the loop, to see it red.', 'run'];
  if (lastRun.verdict === 'green') {
    return [
      'The loop is green, so it does not show the bug. Sharpen it, or repeat it in case the bug is rare.',
      'flake',
    ];
  }
  return [
    'The loop fails, but nothing ties that to the symptom. Read its output: accept it as the bug, or change the loop.',
    'accept',
  ];
}

function adviseProbe({ hypotheses }: Investigation): Advice {
  const next = hypotheses.find((hypothesis) => hypothesis.status === 'open');
  if (!next) {
    return ['No hypothesis is left standing. Add new ones, or bisect.', 'hypothesis STATEMENT --prediction TEXT'];
  }
  if (next.runIds.length > 0) {
    return [
      `Did hypothesis ${next.number}'s prediction hold? Confirm or refute it.`,
      `judge ${next.number} confirmed|refuted`,
    ];
  }
  return [
    `Test hypothesis ${next.number}, changing one variable. Its prediction: ${next.prediction}`,
    `probe ${next.number}`,
  ];
}

function adviseFix(investigation: Investigation): Advice {
  if (needsRethink(investigation)) {
    return ['Three fixes have failed. Stop: is the design itself wrong?', 'rethink ANSWER'];
  }
  const shortfall = current(investigation, 'fix', 'loop')?.shortfall;
  const advice = confirmedText(investigation, 'fix') || 'Make one change that removes the cause.';
  return [`${shortfall ?? advice} Then test the fix.`, 'fix DESCRIPTION'];
}

function adviseGuard(investigation: Investigation): Advice {
  const guard = current(investigation, 'guard', 'fix');
  const shortfall = guard && guardShortfall(guard);
  return [
    `${shortfall ?? ''} Name a regression test that is red without the fix and green with it.`.trim(),
    'guard -- COMMAND',
  ];
}

function adviseClose(investigation: Investigation): Advice {
  if (failedSinceClosing(investigation)) {
    return ['The loop has failed since the closing checks. Check that the fix is in place, then close again.', 'close'];
  }
  const closing = current(investigation, 'closing', 'fix', 'loop');
  const shortfalls = closing ? closingShortfalls(closing).join(' ') : '';
  if (shortfalls) return [`${shortfalls} Fix that, then close again.`, 'close'];
  return [
    'Close: this runs the original loop and the suite again, looks for log tags, and saves the insight.',
    'close',
  ];
}

function advise(investigation: Investigation, phase: InvestigationPhase): Advice {
  switch (phase) {
    case 'triage':
    case 'loop':
      return adviseLoop(investigation);
    case 'minimise':
      return investigation.loop
        ? [
            "Cut the loop's input down to what the failure needs, or pass this gate over if it has none.",
            'minimise',
            'pass minimise REASON',
          ]
        : ['Without a loop nothing can be minimised: pass this gate over.', 'pass minimise REASON'];
    case 'hypothesise': {
      const missing = missingHypotheses(investigation);
      const text = `Add ${missing} more ${missing === 1 ? 'hypothesis' : 'hypotheses'}, each with a prediction that could prove it wrong.`;
      return [text, 'hypothesis STATEMENT --prediction TEXT'];
    }
    case 'probe':
      return adviseProbe(investigation);
    case 'fix':
      return adviseFix(investigation);
    case 'guard':
      return adviseGuard(investigation);
    case 'close':
      return adviseClose(investigation);
  }
}

export function nextStep(investigation: Investigation): NextStep {
  const phase = phaseOf(investigation);
  if (phase === 'closed') {
    const state = isSolved(investigation)
      ? 'It is closed.'
      : 'It is closed without proof: no loop was seen to go from red to green with its test unchanged.';
    return { phase: 'report', text: `${state} Export the report.`, command: 'report --out FILE' };
  }
  const flaky = flakeMeasure(investigation);
  if (flaky && phase !== 'loop' && !latest(investigation, 'pinned') && !hasConfirmedCause(investigation)) {
    const seen = `The loop is flaky; ${describeRate(flaky)}.`;
    if (flaky.runs < RUNS_FOR_A_RATE && !latest(investigation, 'flake')) {
      return {
        phase: 'flakes',
        text: `${seen} Measure its failure rate, which pins and fixes are judged by.`,
        command: 'flake',
      };
    }
    return {
      phase: 'flakes',
      text: `${seen} Pin one variable at a time to find the one that stops it.`,
      command: 'pin',
    };
  }
  if (phase === 'guard' && !investigation.cause.whyExists && !latest(investigation, 'guard')) {
    const text = 'The fix works. Say why the cause exists and why no test caught it; then guard the fix.';
    return { phase: 'fix', text, command: 'cause --why-exists TEXT --why-untested TEXT' };
  }
  const [text, command, otherwise] = advise(investigation, phase);
  return { phase, text, command, ...(otherwise && { otherwise }) };
}
