import { relativeError } from '../../diagnosis/labels.ts';
import { advicePoints, faultPoints, filledPoints, type Points } from '../../diagnosis/report/brief.ts';
import { describeErrorSize, describeWhere, describeSide, STATUS_WORDS } from '../../diagnosis/report/phrases.ts';
import type { Cause, DiagnosisResult } from '../../diagnosis/result.ts';
import { oneLine, shorten } from '../../plain-text.ts';
import {
  code,
  facts,
  headed,
  list,
  section,
  table,
  tableAround,
  text,
  type ReportBlock,
  type Section,
} from '../../document/document.ts';

const MOST_BOUNDARY_ROWS = 24;

function pointBlocks(points: Points): ReportBlock[] {
  return facts(Object.fromEntries(filledPoints(points).map(([label, all]) => [label, all.map(oneLine).join('\n')])));
}

/** What is wrong, where, and what to do. */
export function faultBlocks(result: DiagnosisResult): ReportBlock[] {
  return [...faultPoints(result), advicePoints(result)].flatMap(pointBlocks);
}

export function patchBlocks({ id, patch, fixPatch }: Cause): ReportBlock[] {
  const json = (value: object | null): ReportBlock[] =>
    code(value && Object.keys(value).length > 0 && shorten(JSON.stringify(value), 1500), 'json');
  return [
    ...headed(`Fix for ${id}: merge this patch into the candidate's runtime config`, json(fixPatch)),
    ...headed(`Not a fix: this patch gives the reference the same ${id} fault`, json(patch)),
  ];
}

function stageBlocks({ stages }: DiagnosisResult): ReportBlock[] {
  const recorded = stages.filter(({ status }) => status !== 'not-recorded');
  const rows = recorded.map((stage) => [
    stage.name,
    STATUS_WORDS[stage.status],
    ...[stage.error, stage.allowance, stage.totalError].map(relativeError),
  ]);
  const firstWrong = recorded.findIndex(({ status }) => status === 'diverged');
  const points = recorded.flatMap(({ name, error, allowance, status }) =>
    error === null || allowance === null ? [] : { label: name, error, allowance, isWrong: status === 'diverged' },
  );
  const plot: ReportBlock = { kind: 'plot', title: "Each stage's own error, against its tolerance", points };
  const columns = ['Boundary', 'Status', 'Own error', 'Tolerance', "From the reference's run"];
  return [
    ...(points.length > 0 ? [plot] : []),
    ...tableAround(columns, rows, firstWrong < 0 ? null : firstWrong, MOST_BOUNDARY_ROWS),
  ];
}

/** The stages of a run, or the questions that were put to a server. */
export function coverageSection(result: DiagnosisResult): Section[] {
  const { server, coverage } = result;
  const checks = server?.checks.map(({ label, status, detail }) => [label, status, oneLine(detail)]);
  return section(
    checks ? 'Checks' : 'Boundaries',
    text(coverage.summary),
    checks ? table(['Check', 'Status', 'In nats'], checks) : stageBlocks(result),
    headed('Not checked', list(coverage.skipped.map(oneLine))),
  );
}

export function referenceSection({ reference, candidate, tokens }: DiagnosisResult): Section[] {
  const tokenIds = (side: typeof tokens.reference): string => shorten(side.map(({ id }) => id).join(' '), 600);
  return section(
    'Trusted reference',
    pointBlocks({
      Reference: [describeSide(reference)],
      Candidate: [describeSide(candidate)],
      Tokens: [tokens.status],
    }),
    headed('Prompt', code(shorten(tokens.prompt ?? '', 1500))),
    headed('Token IDs', code(tokenIds(tokens.reference))),
    headed("The candidate's token IDs", code(tokens.status === 'diverged' && tokenIds(tokens.candidate))),
  );
}

export function diagnosisSections(result: DiagnosisResult): Section[] {
  const { firstDivergence: first } = result;
  return [
    ...referenceSection(result),
    ...coverageSection(result),
    ...section(
      'First divergence and its cause',
      facts({
        Place: first && describeWhere(first, result),
        Token: first?.token,
        Error: first && describeErrorSize(first, result),
        Classification: result.classification,
      }),
      faultBlocks(result),
      ...result.causes.map(patchBlocks),
    ),
  ];
}
