// An expert that is wrong in no one direction still shows: each token that chose it is off in step with its part there.
import { dot, upperMedian } from '../../compute/arrays.ts';
import type { DenseRecording } from '../../trace/trace.ts';
import type { Drift } from './drift.ts';
import { errorOf, LEAST_EXPERT_FAULT, type ExpertPart } from './expert-drift.ts';
import type { Yardstick } from './measure.ts';

/** In multiples of the typical row's squared error. Correct runs reach about 7 with their worst row. */
const LIMITS = { withoutWorst: 8, withWorst: 20 };
/** In squared errors. */
const MOST_OVER_NEXT = 4;
/** The typical row's squared error is taken to be at least this share of the simulated. */
const LEAST_TYPICAL = 0.5;
const FEWEST_OTHER_ROWS = 4;
/** Quantization is in every expert, so the other rows must rule out this share of the same error in theirs. */
const MOST_IN_OTHERS = 0.4;

/** One expert's part in one row. Both are mean squares, in units of the row's simulated noise. */
interface PartAndError {
  token: number;
  expert: number;
  part: number;
  error: number;
}

/** Null unless some expert raises an alarm. */
export function measureExpertScatter(
  recording: DenseRecording,
  expected: DenseRecording,
  yardstick: Yardstick,
  parts: ExpertPart[],
): Drift | null {
  const squaresOf = (values: Float32Array, token: number): number =>
    dot(values, values) / values.length / (yardstick.byToken.get(token) as number) ** 2;
  const tokens = [...new Set(parts.map(({ token }) => token))];
  const errors = new Map(tokens.map((token) => [token, squaresOf(errorOf(recording, expected, token), token)]));
  const typical = Math.max(LEAST_TYPICAL, upperMedian([...errors.values()]));
  const samples = parts.map(({ token, expert, values }): PartAndError => ({
    token,
    expert,
    part: squaresOf(values, token),
    error: errors.get(token) as number,
  }));

  const alarms = [...Map.groupBy(samples, ({ expert }) => expert).values()].flatMap((own): Drift[] => {
    // One row can be far out by chance, so the worst counts not at all, or only as far as the next bears it out.
    const [worst, ...rest] = own.toSorted((a, b) => b.error - a.error);
    const capped = { ...worst, error: Math.min(worst.error, MOST_OVER_NEXT * (rest[0]?.error ?? 0)) };
    const fits = [fitOf(rest, typical, LIMITS.withoutWorst), fitOf([capped, ...rest], typical, LIMITS.withWorst)];
    const fit = fits.find(({ size, allowance }) => size > allowance);
    if (!fit) return [];
    const { size, allowance } = fit;

    const others = new Set(tokens).difference(new Set(own.map(({ token }) => token)));
    const otherErrors = sumOf([...others], (token) => errors.get(token) as number);
    const otherParts = sumOf(samples, ({ token, part }) => (others.has(token) ? part : 0));
    if (others.size < FEWEST_OTHER_ROWS || Math.sqrt(otherErrors / otherParts) > MOST_IN_OTHERS * size) return [];
    const of = { expert: worst.expert, token: own[0].token };
    return [{ kind: 'scatter', size, allowance, scatter: Math.sqrt(otherErrors / others.size), of }];
  });
  return alarms.sort((a, b) => a.scatter - b.scatter)[0] ?? null;
}

/** The relative error of an expert that best gives its rows' errors, and the largest that chance would. */
function fitOf(samples: PartAndError[], typical: number, limit: number): Pick<Drift, 'size' | 'allowance'> {
  const weight = sumOf(samples, ({ part }) => part * part);
  const size = Math.sqrt(sumOf(samples, ({ part, error }) => part * (error - typical)) / weight);
  return { size, allowance: Math.max(Math.sqrt((limit * typical) / Math.sqrt(weight)), LEAST_EXPERT_FAULT) };
}

function sumOf<Item>(items: Item[], term: (item: Item) => number): number {
  return items.reduce((sum, item) => sum + term(item), 0);
}
