import type { ReportBlock, ReportDocument } from './document.ts';

/** Nothing in it can start markup, a link, a mention or a new block. An underscore inside a word starts nothing. */
function escapeText(text: string): string {
  return text
    .trim()
    .replace(/[\\`*[\]|~#$]|(?<![A-Za-z\d])_|_(?![A-Za-z\d])/g, '\\$&')
    .replace(/&/g, '&amp;')
    .replace(/</g, '&lt;')
    .replace(/>/g, '&gt;')
    .replace(/(?<=^|\W)@(?=\w)|(?<=\bwww)\.|:(?=\/\/)/g, '$&&#8203;')
    .replace(/^[-+=]/, '\\$&')
    .replace(/^(\d+)([.)])(?= |$)/, '$1\\$2')
    .replace(/\r\n?|\n/g, '<br>');
}

function fenced(text: string, language = ''): string {
  const longestRun = (text.match(/`+/g) ?? []).reduce((longest, run) => Math.max(longest, run.length), 2);
  const fence = '`'.repeat(longestRun + 1);
  return `${fence}${language}\n${text}\n${fence}`;
}

function write(block: ReportBlock): string {
  switch (block.kind) {
    case 'heading':
      return `### ${escapeText(block.text)}`;
    case 'text':
      return escapeText(block.text);
    case 'code':
      return fenced(block.text, block.language);
    case 'list':
      return block.items.map((item) => `- ${escapeText(item)}`).join('\n');
    case 'facts':
      return block.facts
        .map(([name, value]) => `- **${escapeText(name)}${name.endsWith('?') ? '' : ':'}** ${escapeText(value)}`)
        .join('\n');
    case 'table': {
      const line = (cells: string[]): string => `| ${cells.join(' | ')} |`;
      const rows = block.rows.map((row, index) =>
        row.map(escapeText).map((cell) => (index === block.marked && cell ? `**${cell}**` : cell)),
      );
      return [block.columns.map(escapeText), block.columns.map(() => '---'), ...rows].map(line).join('\n');
    }
    case 'plot':
      // A tracker takes no inline image, and the table that follows has the same figures.
      return '';
  }
}

export function toMarkdown({ title, subtitle, sections }: ReportDocument): string {
  const parts = sections.flatMap((section) => [`## ${escapeText(section.title)}`, ...section.blocks.map(write)]);
  return `${[`# ${escapeText(title)}`, escapeText(subtitle), ...parts].filter(Boolean).join('\n\n')}\n`;
}
