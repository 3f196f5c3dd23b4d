import { relativeError } from '../../core/diagnosis/labels.ts';
import { advicePoints, describeComparison, faultPoints, type Points } from '../../core/diagnosis/report/brief.ts';
import { EQUAL_TOKENS } from '../../core/diagnosis/report/classify.ts';
import { describeHeadroom, describeQuality, describeSide } from '../../core/diagnosis/report/phrases.ts';
import type { Cause, DiagnosisResult, TokenComparison } from '../../core/diagnosis/result.ts';
import { errorsIn } from '../../core/formats/finding.ts';
import { bearsOnVerdict, findingsBeyond } from '../../core/integrity/summaries.ts';
import { mapLines } from './boundary-map.ts';
import { findingLines } from './findings.ts';
import { paragraphs } from './layout.ts';
import { failedCheckLines, serverParagraphs } from './server.ts';
import { hanging, labelled, pointLines, savedLines } from './wrap.ts';

const SHOWN_AT_MOST = 3;
/** A longer patch is left to --json. */
const LONGEST_PATCH = 400;

export function diagnosisText(result: DiagnosisResult, { verbose = false } = {}): string {
  const verdict = hanging(`${result.verdict.toUpperCase()}  `, result.summary);
  return paragraphs(verdict, ...(verbose ? fullParagraphs(result) : shortParagraphs(result)));
}

function shortParagraphs(result: DiagnosisResult): string[][] {
  const { verdict, summary, tokens, causes, evidence, server } = result;
  const isOpen = verdict !== 'match' && !causes.some(({ confirmed }) => confirmed);
  const findings = findingsBeyond(summary, result.findings).filter(bearsOnVerdict);
  const saidElsewhere = [EQUAL_TOKENS, ...result.findings.map(({ message }) => message)];
  const closing = [
    ...pointLines({ ...advicePoints(result), Batch: batchSentences(result, false) }),
    ...pointLines({ Compared: [describeComparison(result)] }),
    ...savedLines(result.runId, false),
  ];
  if (verdict === 'match') return [[...findingLines(findings, 1), ...closing]];
  return [
    ...faultPoints(result).map(pointLines),
    tokens.status === 'diverged' ? labelled('Tokens', ...tokenLines(tokens)) : [],
    server && isOpen ? failedCheckLines(server) : [],
    pointLines({ Evidence: isOpen ? evidence.filter((sentence) => !saidElsewhere.includes(sentence)) : [] }),
    findingLines(isOpen ? findings : errorsIn(findings), 1),
    closing,
  ];
}

function fullParagraphs(result: DiagnosisResult): string[][] {
  const { classification, evidence, coverage, nextProbe, server, headroom, quality } = result;
  const costs = quality?.costliestTensors.slice(0, SHOWN_AT_MOST) ?? [];
  const patches = result.causes.flatMap(patchLines);
  const rest: Points = {
    ...advicePoints(result),
    'In F16': headroom.toSorted((a, b) => a.ratio - b.ratio).map(describeHeadroom),
    'Next step': [nextProbe?.reason],
    'Not checked': coverage.skipped,
    Warning: result.warnings,
  };
  return [
    ...faultPoints(result).map(pointLines),
    [
      ...patches,
      ...(Object.keys(nextProbe?.patch ?? {}).length > 0 ? labelled('Probe patch', json(nextProbe?.patch)) : []),
    ],
    [
      ...pointLines({ Candidate: [describeSide(result.candidate)], Reference: [describeSide(result.reference)] }),
      ...labelled('Tokens', ...tokenLines(result.tokens)),
      ...pointLines({
        Coverage: [coverage.summary],
        Class: [classification],
        Evidence: evidence,
        Batch: batchSentences(result, true),
      }),
    ],
    ...(server ? serverParagraphs(server, result.stages.at(-1)?.status === 'diverged') : [mapLines(result)]),
    pointLines({
      Quality: [
        quality && describeQuality(quality),
        ...costs.map(
          ({ name, tensor = name, storage, error }) =>
            `${tensor} (${storage}) moves its output by ${relativeError(error)}.`,
        ),
      ],
    }),
    findingLines(result.findings.filter(({ message }) => !evidence.includes(message))),
    [...pointLines(rest), ...savedLines(result.runId, true)],
  ];
}

function json(patch: unknown): string {
  const text = JSON.stringify(patch);
  return text.length > LONGEST_PATCH ? 'see the --json output' : text;
}

function patchLines({ id, patch, fixPatch }: Cause): string[] {
  return labelled(
    'Patches',
    ...(fixPatch ? [`To fix ${id} in the candidate's run: ${json(fixPatch)}`] : []),
    `To give the reference ${id}: ${json(patch)}`,
  );
}

function batchSentences({ batch }: DiagnosisResult, verbose: boolean): string[] {
  if (!batch) return [];
  if (!verbose && batch.rows.every(({ verdict }) => verdict === 'match')) {
    return [`All ${batch.rows.length} rows match. Row ${batch.shown} is shown here.`];
  }
  return batch.rows.map(({ verdict, summary }, row) =>
    row === batch.shown
      ? `row ${row}: ${verdict}, and shown here`
      : `row ${row}: ${verdict}. ${verdict === 'match' ? '' : summary}`.trim(),
  );
}

function tokenLines({ status, reference, candidate, alignment, generated }: TokenComparison): string[] {
  const output = generated.some(({ text }) => text)
    ? `; then ${JSON.stringify(generated.map(({ text }) => text).join(''))}`
    : '';
  if (status !== 'diverged') {
    return [`${candidate.length} in the prompt, ${status === 'match' ? 'equal' : 'not compared'}${output}`];
  }
  const first = alignment.findIndex(
    (pair) => reference[pair.reference ?? -1]?.id !== candidate[pair.candidate ?? -1]?.id,
  );
  const near = alignment.slice(Math.max(0, first - 2), first + 6);
  const cell = (token: TokenComparison['candidate'][number] | undefined): string =>
    token ? `${token.id} ${JSON.stringify(token.text)}` : '-';
  const cells = near.map((pair) => [cell(reference[pair.reference ?? -1]), cell(candidate[pair.candidate ?? -1])]);
  const row = (side: number): string =>
    cells.map((both) => both[side].padEnd(Math.max(both[0].length, both[1].length))).join('  ');
  return [`reference  ${row(0)}`, `candidate  ${row(1)}`];
}
