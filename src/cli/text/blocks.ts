import type { ReportBlock } from '../../core/document/document.ts';
import { columns } from './layout.ts';

/** Only Faultline's own words start a line at the margin. */
function indented(text: string): string {
  return text.replaceAll('\n', '\n  ');
}

function write(block: ReportBlock): string {
  switch (block.kind) {
    case 'heading':
      return `\n${indented(block.text)}`;
    case 'text':
      return indented(block.text);
    case 'code':
      return block.text.replace(/^|(?<=\n)/g, '  ');
    case 'list':
      return block.items.map((item) => `- ${indented(item)}`).join('\n');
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

export function blocksText(...parts: ReportBlock[][]): string {
  return parts.flat().map(write).filter(Boolean).join('\n').replace(/^\n/, '');
}
