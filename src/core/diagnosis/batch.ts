// How the rows of a batch make one answer.
import type { DiagnosisResult, Verdict } from './result.ts';

type RowOutcome = Pick<DiagnosisResult, 'verdict' | 'causes'>;

const SEVERITY: Record<Verdict, number> = { match: 0, inconclusive: 1, diverged: 2 };

/** Of two rows that diverge, the one with a confirmed cause has more to show. */
export function isWorse(row: RowOutcome, other: RowOutcome): boolean {
  const rank = ({ verdict, causes }: RowOutcome): number =>
    2 * SEVERITY[verdict] + Number(causes.some(({ confirmed }) => confirmed));
  return rank(row) > rank(other);
}

/** A prompt is the text of one row: that whose tokens differ least from its own, in any order. */
export function rowOfPrompt(rows: readonly (number[] | null)[], promptIds: readonly number[]): number {
  const wanted = new Set(promptIds);
  const differences = rows.map((tokens) => {
    const unshared = new Set(tokens).symmetricDifference(wanted).size;
    const firstChange = promptIds.findIndex((id, index) => id !== tokens?.[index]);
    return unshared + Math.abs((tokens?.length ?? 0) - promptIds.length) + Number(firstChange >= 0);
  });
  return differences.indexOf(Math.min(...differences));
}
