import { oneLine } from '../../core/plain-text.ts';

/** Wider cells do not widen their column, so that one long value does not push the rest off the screen. */
const WIDEST_COLUMN = 48;

type Rows = readonly (readonly string[])[];

export function columns(rows: Rows): string {
  return columnLines(rows).join('\n');
}

/** A line for each row, as `paragraphs` takes them. */
export function columnLines(rows: Rows): string[] {
  const flat = rows.map((row) => row.map((cell) => cell.replaceAll('\n', ' ')));
  const width = (column: number): number =>
    flat.reduce((widest, row) => Math.max(widest, Math.min(row[column].length, WIDEST_COLUMN)), 0);
  const widths = flat[0]?.map((_, column) => width(column)) ?? [];
  return flat.map((row) =>
    row
      .map((cell, column) => cell.padEnd(widths[column]))
      .join('  ')
      .trimEnd(),
  );
}

/** Each item is one line, whatever the names in it hold. */
export function paragraphs(...blocks: string[][]): string {
  return blocks
    .filter((lines) => lines.length > 0)
    .map((lines) => lines.map(oneLine).join('\n'))
    .join('\n\n');
}

export function warningLines(warnings: readonly string[]): string[] {
  return warnings.map((warning) => `Warning: ${warning}`);
}
