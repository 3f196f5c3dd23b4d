import type { ReportBlock, ReportDocument } from './document.ts';
import { layOutPlot, PLOT_LEGEND } from './plot.ts';

const STYLE = `
:root { color-scheme: light dark; --muted: light-dark(#586072, #9ba3b4); --line: light-dark(#e1e4ea, #2a2f3a);
  --bad: light-dark(#be2a22, #ff8c81); --good: light-dark(#13703f, #5ccb8d); --accent: light-dark(#2f55d4, #8ca6ff); }
body { max-width: 860px; margin: 32px auto; padding: 0 20px; font: 14px/1.5 system-ui, sans-serif; overflow-wrap: break-word;
  color: light-dark(#1b1f27, #e4e7ee); background: light-dark(#fff, #15171c); }
h1 { margin: 0; font-size: 1.6em; line-height: 1.25; }
h2 { margin: 1.8em 0 0.6em; padding-bottom: 4px; border-bottom: 1px solid var(--line); font-size: 1.2em; }
h3 { margin: 1.3em 0 0.4em; font-size: 1em; }
h2, h3, p:has(+ pre, + figure) { break-after: avoid; }
tr, figure, dl { break-inside: avoid; }
p, li, dd, td { white-space: pre-wrap; }
pre { padding: 8px 12px; border: 1px solid var(--line); border-radius: 6px; background: light-dark(#f5f6f8, #101216);
  font: 0.82em/1.45 ui-monospace, Menlo, Consolas, 'DejaVu Sans Mono', monospace; white-space: pre-wrap; overflow-wrap: anywhere; }
dl { display: grid; grid-template-columns: 12em minmax(0, 1fr); gap: 2px 12px; }
dd, figure { margin: 0; }
dt, th, figcaption, .subtitle { color: var(--muted); }
table { width: 100%; margin: 0.8em 0; border-collapse: collapse; font-size: 0.9em; font-variant-numeric: tabular-nums; }
th, td { padding: 3px 8px; border-bottom: 1px solid var(--line); text-align: left; vertical-align: top; }
td.short { white-space: pre; }
td.long { overflow-wrap: anywhere; }
tr.marked { background: light-dark(#fdecea, #371d1e); font-weight: 600; }
figcaption { font-size: 0.9em; }
svg { width: 100%; fill: none; }
svg text { fill: var(--muted); font-size: 11px; }
.grid { stroke: var(--line); }
.allowance { stroke: var(--muted); stroke-dasharray: 4 3; }
.correct { fill: var(--accent); }
.wrong { stroke: var(--bad); stroke-width: 2; }
.added { color: var(--good); }
.removed { color: var(--bad); }
@page { size: A4; margin: 16mm; }
@media print { :root { color-scheme: light; print-color-adjust: exact; } body { margin: 0; padding: 0; font-size: 12px; } }
`;

/** A cell with a word this long may break anywhere, or it would widen its table past the page. */
const LONG_WORD = /\S{28}/;
/** In characters. A time or a number is never broken. */
const SHORT_CELL = 12;

export function escapeHtml(text: string): string {
  return text.replace(/[&<>"']/g, (character) => `&#${character.charCodeAt(0)};`);
}

function element(tag: string, text: string, className = ''): string {
  return `<${tag}${className && ` class="${className}"`}>${escapeHtml(text)}</${tag}>`;
}

function cellClass(cell: string): string {
  if (LONG_WORD.test(cell)) return 'long';
  return cell.length <= SHORT_CELL ? 'short' : '';
}

export function diffLineClass(line: string): string {
  if (line.startsWith('+')) return 'added';
  return line.startsWith('-') ? 'removed' : '';
}

function plot({ title, points }: Extract<ReportBlock, { kind: 'plot' }>): string {
  const { width, height, left, right, grid, ticks, allowancePath, marks } = layOutPlot(points);
  const parts = [
    ...grid.map(
      ({ y, label }) =>
        `<path class="grid" d="M${left} ${y}H${right}"/><text x="${left - 6}" y="${y + 4}" text-anchor="end">${label}</text>`,
    ),
    ...ticks.map(({ x, y, label }) => `<text x="${x}" y="${y}" text-anchor="middle">${label}</text>`),
    `<path class="allowance" d="${allowancePath}"/>`,
    ...marks.map(
      ({ path, isWrong, label }) =>
        `<path class="${isWrong ? 'wrong' : 'correct'}" d="${path}">${element('title', label)}</path>`,
    ),
  ];
  const svg = `<svg viewBox="0 0 ${width} ${height}" role="img" aria-label="${escapeHtml(title)}">${parts.join('')}</svg>`;
  return `<figure>${svg}${element('figcaption', `${title}. ${PLOT_LEGEND}`)}</figure>`;
}

function write(block: ReportBlock): string {
  switch (block.kind) {
    case 'heading':
      return element('h3', block.text);
    case 'text':
      return element('p', block.text);
    case 'code':
      if (block.language !== 'diff') return element('pre', block.text);
      return `<pre>${block.text
        .split('\n')
        .map((line) => element('span', line, diffLineClass(line)))
        .join('\n')}</pre>`;
    case 'list':
      return `<ul>${block.items.map((item) => element('li', item)).join('')}</ul>`;
    case 'facts':
      return `<dl>${block.facts.map(([name, value]) => element('dt', name) + element('dd', value)).join('')}</dl>`;
    case 'table': {
      const rows = block.rows.map((row, index) => {
        const cells = row.map((cell) => element('td', cell, cellClass(cell)));
        return `<tr${index === block.marked ? ' class="marked"' : ''}>${cells.join('')}</tr>`;
      });
      const heads = block.columns.map((column) => element('th', column)).join('');
      return `<table><thead><tr>${heads}</tr></thead><tbody>${rows.join('\n')}</tbody></table>`;
    }
    case 'plot':
      return plot(block);
  }
}

/** One file that loads nothing and runs nothing. */
export function toHtml({ title, subtitle, sections }: ReportDocument): string {
  const body = sections.map(
    (section) => `<section>\n${[element('h2', section.title), ...section.blocks.map(write)].join('\n')}\n</section>`,
  );
  return `<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
${element('title', title)}
<style>${STYLE}</style>
</head>
<body>
<main>
${[element('h1', title), element('p', subtitle, 'subtitle'), ...body].join('\n')}
</main>
</body>
</html>
`;
}
