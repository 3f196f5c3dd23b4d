import { failureRate, type FailureRate, type Tally } from './failure-rate.ts';
import type { Loop } from './loop.ts';

/** `other`: it failed, but not with the symptom. `skip`: it could not tell. */
export type AttemptOutcome = 'green' | 'red' | 'other' | 'skip';

/** One pass through a loop. */
export interface LoopAttempt {
  outcome: AttemptOutcome;
  /** Redacted, and cut to the output limit. */
  output: string;
  durationMs: number;
  exitCode: number | null;
  timedOut: boolean;
  /** The random input that failed. */
  failingInput?: string;
  /** The run that a Faultline loop saved. */
  modelRunId?: string;
}

type LoopVerdict = 'green' | 'red' | 'flaky';

/** Null where the runs cannot say. */
interface LoopRating {
  matchesSymptom: boolean | null;
  repeatable: boolean | null;
  fast: boolean;
  unattended: boolean;
}

export interface LoopResult {
  verdict: LoopVerdict;
  runs: number;
  failures: number;
  /** Of the first attempt that showed the symptom, or else failed, or else passed. */
  output: string;
  exitCode: number | null;
  timeouts: number;
  /** The median. */
  durationMs: number;
  failureRate: FailureRate;
  rating: LoopRating;
  failingInput?: string;
  modelRunId?: string;
}

const FAST_MS = 10_000;

/** The attempt whose output says most. */
function tellingAttempt(attempts: readonly LoopAttempt[]): LoopAttempt {
  const red = attempts.find((attempt) => attempt.outcome === 'red');
  return red ?? attempts.find((attempt) => attempt.outcome !== 'green') ?? attempts[0];
}

function verdictOf({ runs, failures }: Tally): LoopVerdict {
  if (failures === 0) return 'green';
  return failures === runs ? 'red' : 'flaky';
}

export function summariseAttempts(loop: Loop, attempts: readonly LoopAttempt[]): LoopResult {
  const runs = attempts.length;
  const failures = attempts.filter((attempt) => attempt.outcome !== 'green').length;
  const { outcome, output, exitCode, failingInput, modelRunId } = tellingAttempt(attempts);
  const durations = attempts.map((attempt) => attempt.durationMs).sort((a, b) => a - b);
  const durationMs = Math.round(durations[Math.floor(runs / 2)]);
  const verdict = verdictOf({ runs, failures });
  // With no pattern, nothing says whether a plain failure is the bug.
  const canTellSymptom = failures > 0 && (Boolean(loop.symptom) || outcome !== 'red');
  return {
    verdict,
    runs,
    failures,
    output,
    exitCode,
    timeouts: attempts.filter((attempt) => attempt.timedOut).length,
    durationMs,
    failureRate: failureRate({ runs, failures }),
    rating: {
      matchesSymptom: canTellSymptom ? outcome === 'red' : null,
      repeatable: runs > 1 ? verdict !== 'flaky' : null,
      fast: durationMs < FAST_MS,
      unattended: loop.kind !== 'manual',
    },
    failingInput,
    modelRunId,
  };
}

const RATING_QUESTIONS: Record<keyof LoopRating, string> = {
  matchesSymptom: 'Matches the symptom',
  repeatable: 'Same verdict each time',
  fast: 'Finishes in seconds',
  unattended: 'Runs unattended',
};

export function describeRating(rating: LoopRating): [question: string, answer: string][] {
  return Object.entries(RATING_QUESTIONS).map(([key, question]) => {
    const answer = rating[key as keyof LoopRating];
    if (answer === null) return [question, 'not known'];
    return [question, answer ? 'yes' : 'no'];
  });
}
