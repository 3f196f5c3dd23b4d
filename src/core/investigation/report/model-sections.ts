import { openGaps, place, relativeError } from '../../diagnosis/labels.ts';
import type { Cause, DiagnosisResult, Side } from '../../diagnosis/result.ts';
import type { Finding } from '../../formats/finding.ts';
import type { CheckResult } from '../../integrity/check-result.ts';
import { conversionConditions } from '../../integrity/summaries.ts';
import { oneLine, shorten } from '../../plain-text.ts';
import { code, facts, headed, list, section, tableAround, text, type Block, type Section } from './document.ts';

const MOST_BOUNDARY_ROWS = 24;
const MOST_FINDINGS = 8;

function describeSide({ name, kind, runtime, precision, weights }: Side): string {
  return `${oneLine(name)} (a ${kind}; ${runtime}, ${precision}${weights ? `, ${weights} weights` : ''})`;
}

function boundaryBlocks({ stages, coverage }: DiagnosisResult): Block[] {
  const recorded = stages.filter(({ status }) => status !== 'not-recorded');
  const rows = recorded.map((stage) => [
    stage.name,
    stage.status,
    ...[stage.error, stage.allowance, stage.totalError].map(relativeError),
  ]);
  const firstWrong = recorded.findIndex(({ status }) => status === 'diverged');
  const points = recorded.flatMap(({ name, error, allowance, status }) =>
    error === null || allowance === null ? [] : { label: name, error, allowance, isWrong: status === 'diverged' },
  );
  return [
    ...text(coverage.summary),
    ...(points.length > 0
      ? [{ kind: 'plot' as const, title: 'The error that each stage adds, against its tolerance', points }]
      : []),
    ...tableAround(
      ['Boundary', 'Status', 'Added error', 'Tolerance', 'Total error'],
      rows,
      firstWrong < 0 ? null : firstWrong,
      MOST_BOUNDARY_ROWS,
    ),
    ...headed('Not checked', list(coverage.skipped.map(oneLine))),
  ];
}

function patchBlocks(heading: string, patch: object | null): Block[] {
  return headed(heading, code(patch && Object.keys(patch).length > 0 && shorten(JSON.stringify(patch), 1500), 'json'));
}

function causeBlocks(cause: Cause): Block[] {
  const { id, confirmed, explanation, livesIn, proof, patch, fix, fixPatch, indistinguishableFrom } = cause;
  return headed(
    `${id} (${confirmed ? 'confirmed' : 'not confirmed'})`,
    text(oneLine(explanation)),
    facts({
      'Usually lives in': livesIn,
      Evidence:
        `The candidate is ${relativeError(proof.before)} from the reference, and ${relativeError(proof.after)} from ` +
        `the reference with the same mistake; the tolerance is ${relativeError(proof.allowance)}.`,
      'Fits equally well': indistinguishableFrom.join(', '),
      Fix: fixPatch ? fix : `${fix} No patch can do this for you.`,
    }),
    patchBlocks(`Fix for ${id}: merge this patch into the candidate's runtime config`, fixPatch),
    patchBlocks(`Not a fix: this patch gives the reference the same ${id} fault`, patch),
  );
}

function findingBlocks(findings: readonly Finding[]): Block[] {
  const items = findings
    .slice(0, MOST_FINDINGS)
    .map(({ severity, code: name, message }) => oneLine(`${severity}, ${name}: ${message}`));
  return list(findings.length > items.length ? [...items, `And ${findings.length - items.length} more.`] : items);
}

export function diagnosisSections(result: DiagnosisResult): Section[] {
  const { firstDivergence: first, tokens, control } = result;
  const tokenIds = (side: typeof tokens.reference): string => shorten(side.map(({ id }) => id).join(' '), 600);
  return [
    ...section(
      'Trusted reference',
      facts({
        Reference: describeSide(result.reference),
        Candidate: describeSide(result.candidate),
        Tokens: tokens.status,
      }),
      headed('Prompt', code(shorten(tokens.prompt ?? '', 1500))),
      headed('Token IDs', code(tokenIds(tokens.reference))),
      headed("The candidate's token IDs", code(tokens.status === 'diverged' && tokenIds(tokens.candidate))),
    ),
    ...section('Boundaries', boundaryBlocks(result)),
    ...section(
      'First divergence and its cause',
      facts({
        Place: first && `${first.atOrBefore ? 'at or before ' : ''}${place(first)}`,
        Token: first?.token,
        Error: first && `${relativeError(first.error)}, where ${relativeError(first.allowance)} is allowed`,
        Classification: result.classification,
      }),
      ...result.causes.map(causeBlocks),
      ...result.unexplained
        .slice(0, 3)
        .map((each) => headed(`No known cause fits at ${place(each)}`, list(each.pattern))),
      headed('Not verified', list(openGaps(result).map(({ what, next }) => oneLine(`${what} ${next}`)))),
      headed('Warnings', list(result.warnings.map(oneLine))),
    ),
    ...section('Control', facts({ Verdict: control.verdict }), text(control.explanation)),
  ];
}

export function conversionSection(check: CheckResult | null, diagnosis: DiagnosisResult | null): Section[] {
  const conditions = check ? conversionConditions(check.conversion).map(({ label, answer }) => [label, answer]) : [];
  const findings = diagnosis?.findings.length ? diagnosis.findings : (check?.findings ?? []);
  return section(
    'Conversion status',
    facts({ Files: check?.verdict, ...Object.fromEntries(conditions) }),
    findingBlocks(findings),
  );
}
