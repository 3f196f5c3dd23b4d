import { z } from 'zod';

export const ledgerRowSchema = z.object({
  name: z.string().min(1),
  origin: z.string().default(''),
  transformation: z.string().default(''),
  /** The concrete value, or its shape. */
  value: z.string(),
  consumer: z.string().default(''),
});
export type LedgerRow = z.infer<typeof ledgerRowSchema>;

export const LEDGER_COLUMNS: Record<keyof LedgerRow, string> = {
  name: 'Name',
  origin: 'Origin',
  transformation: 'Transformation',
  value: 'Value or shape',
  consumer: 'Next consumer',
};

/** The values that matter, in the order in which they are computed. */
export interface Ledger {
  name: string;
  rows: LedgerRow[];
}

/** A side is null where its ledger lacks the value. */
interface LedgerPair {
  name: string;
  left: string | null;
  right: string | null;
}

export interface LedgerComparison {
  names: [left: string, right: string];
  rows: LedgerPair[];
  /** An index into `rows`; null where they agree. */
  firstDifference: number | null;
}

const MOST_LOGGED_ROWS = 500;

/** A name may repeat, as in a loop: its nth value is set against the other ledger's nth. */
function byOccurrence(rows: readonly LedgerRow[]): Map<string, LedgerRow> {
  const counts = new Map<string, number>();
  return new Map(
    rows.map((row) => {
      counts.set(row.name, (counts.get(row.name) ?? 0) + 1);
      return [`${counts.get(row.name)} ${row.name}`, row];
    }),
  );
}

export function compareLedgers(left: Ledger, right: Ledger): LedgerComparison {
  const [leftRows, rightRows] = [byOccurrence(left.rows), byOccurrence(right.rows)];
  const keys = [...leftRows.keys()];
  let previous = -1;
  for (const key of rightRows.keys()) {
    if (leftRows.has(key)) previous = keys.indexOf(key);
    else keys.splice(++previous, 0, key);
  }
  const rows = keys.map((key) => ({
    name: key.slice(key.indexOf(' ') + 1),
    left: leftRows.get(key)?.value ?? null,
    right: rightRows.get(key)?.value ?? null,
  }));
  const first = rows.findIndex((row) => row.left !== row.right);
  return { names: [left.name, right.name], rows, firstDifference: first < 0 ? null : first };
}

export function logTagOf(investigationId: string): string {
  return `[DEBUG-${investigationId.slice(0, 6)}]`;
}

/** From temporary log lines: `[DEBUG-a1b2c3] name = value`, or `[DEBUG-a1b2c3] origin: name = value`. */
export function ledgerFromLog(output: string): LedgerRow[] {
  const lines = output.matchAll(/\[DEBUG-[\da-f]{6}\] +(?:([^\s=]{1,200}): +)?([^=\n]{1,200}?) *= *([^\r\n]*)/g);
  const rows = [...lines].slice(0, MOST_LOGGED_ROWS);
  return rows.map(([, origin = '', name, value]) => ({ name, origin, transformation: '', value, consumer: '' }));
}
