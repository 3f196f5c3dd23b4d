import { percent } from '../../wording.ts';

export interface Tally {
  runs: number;
  failures: number;
}

/** `low` and `high` bound the 95% confidence interval. */
export interface FailureRate {
  rate: number;
  low: number;
  high: number;
}

const Z_95 = 1.959964;
/** Fewer runs than this do not measure a rate. */
export const RUNS_FOR_A_RATE = 10;
const MOST_REPEATS = 1000;
/** How often luck may pass a flaky loop whose rate has not been measured. */
const UNMEASURED_LUCK = 0.05;
/** A pin locates the cause only if luck would give its result less often than this. */
export const PIN_LUCK = 0.01;

/** Wilson's interval, which stays honest at zero failures and at few runs. */
export function failureRate({ runs, failures }: Tally): FailureRate {
  const rate = failures / runs;
  const spread = (Z_95 * Z_95) / runs;
  const centre = (rate + spread / 2) / (1 + spread);
  const half = Math.sqrt(spread * rate * (1 - rate) + (spread * spread) / 4) / (1 + spread);
  return { rate, low: failures === 0 ? 0 : centre - half, high: failures === runs ? 1 : centre + half };
}

export function describeRate(tally: Tally): string {
  const { rate, low, high } = failureRate(tally);

  const count = `${tally.failures} of ${tally.runs} failed`;
  const isPlain = tally.runs < RUNS_FOR_A_RATE && (rate === 0 || rate === 1);
  return isPlain ? count : `${count}: ${percent(rate)} (95% interval ${percent(low)} to ${percent(high)})`;
}

/** The chance of `passes` greens in a row while the bug is there, averaged over every rate that `seen` allows. */
export function chanceOfPassing(seen: Tally, passes: number): number {
  let chance = 1;
  for (let pass = 0; pass < passes; pass++) chance *= (seen.runs - seen.failures + 1 + pass) / (seen.runs + 2 + pass);
  return chance;
}

/** How many greens in a row it takes to bring that chance down to `risk`. */
export function repeatsNeeded(seen: Tally, risk: number): number {
  let repeats = 1;
  while (repeats < MOST_REPEATS && chanceOfPassing(seen, repeats) > risk) repeats++;
  return repeats;
}

/** How often a flaky loop must pass to be green: as often as it was measured, or more where that was only a few runs. */
export function runsForGreen(seen: Tally): number {
  return seen.runs >= RUNS_FOR_A_RATE ? seen.runs : Math.max(seen.runs, repeatsNeeded(seen, UNMEASURED_LUCK));
}

export const FLAKE_KINDS = {
  'plain-bug': 'A plain bug: it fails every time on its own.',
  intrinsic: 'An intrinsic flake: it fails some of the time on its own.',
  ordering: 'An ordering flake: it passes on its own and fails in its suite, so another test leaves state behind.',
  'not-reproduced': 'Not reproduced: no run failed. Try more runs, in parallel or under load.',
} as const;
export type FlakeKind = keyof typeof FLAKE_KINDS;

export function classifyFlake(alone: Tally, inSuite: Tally | null): FlakeKind {
  if (alone.failures > 0) return alone.failures === alone.runs ? 'plain-bug' : 'intrinsic';
  return inSuite && inSuite.failures > 0 ? 'ordering' : 'not-reproduced';
}

export const PIN_VARIABLES = ['seed', 'clock', 'parallelism', 'fixture', 'network', 'order'] as const;
export type PinVariable = (typeof PIN_VARIABLES)[number];

export const PIN_EFFECTS = {
  stops: 'stops the failures, so the cause is here',
  fixes: 'makes it fail every time, so this variable decides the verdict',
  unsure: 'gave one verdict, but so few runs could do that by luck',
  breaks: 'makes it fail in another way, which says nothing about the flake',
  none: 'makes no difference',
} as const;
export type PinEffect = keyof typeof PIN_EFFECTS;

export function pinEffect(unpinned: Tally, pinned: Tally): PinEffect {
  if (pinned.failures === 0) return chanceOfPassing(unpinned, pinned.runs) < PIN_LUCK ? 'stops' : 'unsure';
  if (pinned.failures < pinned.runs || unpinned.failures === unpinned.runs) return 'none';
  const mirrored = { runs: unpinned.runs, failures: unpinned.runs - unpinned.failures };
  return chanceOfPassing(mirrored, pinned.runs) < PIN_LUCK ? 'fixes' : 'unsure';
}
