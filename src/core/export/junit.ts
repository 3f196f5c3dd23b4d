// One run as one test case. It passes only where the command's exit code would be 0.
import { verdictTone, type Run } from '../history/run.ts';
import type { ReportBlock, ReportDocument } from '../document/document.ts';
import { escapeHtml } from '../document/html.ts';
import { oneLine } from '../plain-text.ts';

/** The report's text holds no control characters. XML 1.0 also forbids these. */
function escapeXml(text: string): string {
  return escapeHtml(text.toWellFormed().replace(/[\ufffe\uffff]/g, '\ufffd'));
}

function attributes(values: Record<string, string | number>): string {
  return Object.entries(values)
    .map(([name, value]) => `${name}="${escapeXml(oneLine(String(value)))}"`)
    .join(' ');
}

function linesOf(block: ReportBlock): string[] {
  if (block.kind === 'list') return block.items;
  if (block.kind === 'facts') return block.facts.map(([name, value]) => `${name}: ${value}`);
  return 'text' in block ? [block.text] : [];
}

export function toJunit(run: Run, { sections: [verdict] }: ReportDocument): string {
  const lines = verdict.blocks.flatMap(linesOf);
  const outcome = ({ green: null, red: 'failure', neutral: 'error' } as const)[verdictTone(run.verdict)];
  const time = Math.max(0, Date.parse(run.finishedAt ?? run.startedAt) - Date.parse(run.startedAt)) / 1000;
  const counts = { tests: 1, failures: Number(outcome === 'failure'), errors: Number(outcome === 'error'), time };
  const name = `faultline.${run.kind}`;
  const body = escapeXml(lines.join('\n'));
  const problem = attributes({ message: lines[0], type: run.verdict ?? run.error?.code ?? run.status });
  return `<?xml version="1.0" encoding="UTF-8"?>
<testsuites ${attributes(counts)}>
  <testsuite ${attributes({ name, ...counts, skipped: 0, timestamp: run.startedAt.slice(0, 19) })}>
    <testcase ${attributes({ classname: name, name: run.title, time })}>
      ${outcome ? `<${outcome} ${problem}>${body}</${outcome}>` : `<system-out>${body}</system-out>`}
    </testcase>
  </testsuite>
</testsuites>
`;
}
