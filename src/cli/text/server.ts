import { nats, noiseInWords, sentInWords } from '../../core/diagnosis/server/report/labels.ts';
import type { ComparedToken, ServerReport } from '../../core/diagnosis/server/report/server-report.ts';
import { percent } from '../../core/wording.ts';
import { columnLines } from './layout.ts';
import { labelled } from './wrap.ts';

const MARKS = { match: '.', diverged: 'x', unclear: '?', skipped: '-' };
const SHOWN_TOKENS = 5;

function checkLines(checks: ServerReport['checks']): string[] {
  return labelled(
    'Checks',
    ...columnLines(checks.map(({ status, label, detail }) => [`${MARKS[status]} ${label}`, detail])),
  );
}

export function failedCheckLines({ checks }: ServerReport): string[] {
  return checkLines(checks.filter(({ status }) => status === 'diverged' || status === 'unclear'));
}

/** Paragraphs: the checks, the tokens that differ most, and the ranked causes. */
export function serverParagraphs(report: ServerReport, isWrong: boolean): string[][] {
  const { checks, ranking } = report;
  const [noise, sent] = [noiseInWords(report), sentInWords(report)];
  const ranked = ranking.map(({ id, left, freshError, explanation }) => [
    id,
    percent(left),
    freshError === null ? '' : nats(freshError),
    explanation,
  ]);
  return [
    [
      ...checkLines(checks),
      ...labelled('Noise', ...(noise ? [noise] : [])),
      ...labelled('Sent', ...(sent ? [sent] : [])),
    ],
    labelled('Worst tokens', ...(isWrong ? columnLines(worstTokens(report)) : [])),
    labelled(
      'Ranking',
      ...columnLines(ranked.length > 0 ? [['cause', 'error left', 'unseen rows', ''], ...ranked] : []),
    ),
  ];
}

function worstTokens({ answers }: ServerReport): string[][] {
  const tokens = answers.flatMap((answer) => answer.tokens).sort((a, b) => b.error - a.error);
  const row = ({ text, position, server, reference, error, preferred }: ComparedToken): string[] => [
    JSON.stringify(text),
    String(position),
    server === null ? '' : percent(server),
    percent(reference),
    nats(error),
    preferred ? `${JSON.stringify(preferred.text)} ${percent(preferred.probability)}` : '',
  ];
  const heading = ['token', 'position', 'server', 'reference', 'error', 'the reference prefers'];
  return [heading, ...tokens.slice(0, SHOWN_TOKENS).map(row)];
}
