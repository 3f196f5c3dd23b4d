import type { Block } from '../../core/investigation/report/document.ts';

/** Wider cells do not widen their column, so that one long value does not push the rest off the screen. */
const WIDEST_COLUMN = 48;

export function columns(rows: readonly (readonly string[])[]): string {
  const flat = rows.map((row) => row.map((cell) => cell.replaceAll('\n', ' ')));
  const width = (column: number): number =>
    flat.reduce((widest, row) => Math.max(widest, Math.min(row[column].length, WIDEST_COLUMN)), 0);
  const widths = flat[0]?.map((_, column) => width(column)) ?? [];
  return flat
    .map((row) =>
      row
        .map((cell, column) => cell.padEnd(widths[column]))
        .join('  ')
        .trimEnd(),
    )
    .join('\n');
}

function write(block: Block): string {
  switch (block.kind) {
    case 'heading':
      return `\n${block.text}`;
    case 'text':
      return block.text;
    case 'code':
      return block.text.replace(/^/gm, '  ');
    case 'list':
      return block.items.map((item) => `- ${item}`).join('\n');
    case 'facts':
      return columns(block.facts);
    case 'table':
      return columns([
        [' ', ...block.columns],
        ...block.rows.map((row, index) => [index === block.marked ? '>' : ' ', ...row]),
      ]);
    case 'plot':
      return '';
  }
}

export function blocksText(...parts: Block[][]): string {
  return parts.flat().map(write).filter(Boolean).join('\n').replace(/^\n/, '');
}
