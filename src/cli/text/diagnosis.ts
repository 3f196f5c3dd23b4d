import { cellOf, openGaps, place, relativeError } from '../../core/diagnosis/labels.ts';
import type {
  Cause,
  DiagnosisResult,
  Side,
  StageResult,
  StageStatus,
  TokenComparison,
} from '../../core/diagnosis/result.ts';
import { headingOf, isBoundary, layerColumns } from '../../core/trace/boundaries.ts';
import { formatSetting, ranges } from '../../core/wording.ts';
import { findingLines } from './findings.ts';
import { paragraphs } from './layout.ts';
import { serverParagraphs } from './server.ts';

const LABEL_WIDTH = 15;
const SHOWN_AT_MOST = 3;
/** A longer patch is left to --json. */
const LONGEST_PATCH = 400;

const MARKS: Record<StageStatus, string> = {
  match: '.',
  unverified: 'o',
  diverged: 'x',
  'faulty-probe': '?',
  inherited: '~',
  'not-recorded': '-',
};

export function diagnosisText(result: DiagnosisResult): string {
  const { verdict, summary, classification, evidence, control, coverage, nextProbe } = result;
  return paragraphs(
    [`${verdict.toUpperCase()}  ${summary}`],
    [
      ...labelled('Candidate', sideText(result.candidate)),
      ...labelled('Reference', sideText(result.reference)),
      ...labelled('Tokens', ...tokenLines(result.tokens)),
      ...labelled('Coverage', coverage.summary),
      ...(classification ? labelled('Class', classification, ...evidence) : []),
      ...(control.explanation ? labelled('Control', control.explanation) : []),
    ],
    batchLines(result),
    ...(result.server
      ? serverParagraphs(result.server, result.stages.at(-1)?.status === 'diverged', labelled)
      : [mapLines(result)]),
    ...result.causes.map(causeLines),
    ...result.unexplained.slice(0, SHOWN_AT_MOST).map((open) => labelled('Unexplained', place(open), ...open.pattern)),
    labelled(
      'Bad capture',
      ...result.faultyProbes
        .slice(0, SHOWN_AT_MOST)
        .map((probe) => `${place(probe)} is recorded wrongly: what was computed from it is right.`),
    ),
    qualityLines(result),
    findingLines(result.findings.filter(({ severity, message }) => severity !== 'info' && !evidence.includes(message))),
    [
      ...labelled('Not verified', ...openGaps(result).map(({ what, next }) => `${what} ${next}`)),
      ...(nextProbe ? labelled('Next probe', nextProbe.reason, ...patchLines(nextProbe.patch)) : []),
      ...labelled('Warning', ...result.warnings),
      ...labelled('Skipped', ...coverage.skipped),
      ...(result.runId ? labelled('Saved as', `run ${result.runId}`) : []),
    ],
  );
}

function labelled(label: string, ...lines: string[]): string[] {
  return lines.map((line, index) => (index === 0 ? label : '').padEnd(LABEL_WIDTH) + line);
}

function patchLines(patch: object): string[] {
  return Object.keys(patch).length > 0 ? [JSON.stringify(patch)] : [];
}

function batchLines({ batch }: DiagnosisResult): string[] {
  const lines = batch?.rows.map(({ verdict, summary }, row) =>
    row === batch.shown
      ? `row ${row}: ${verdict}, and shown here`
      : `row ${row}: ${verdict}. ${verdict === 'match' ? '' : summary}`.trim(),
  );
  return labelled('Batch', ...(lines ?? []));
}

function sideText({ name, kind, runtime, backend, precision, weights }: Side): string {
  return `${name} (${kind}; ${runtime}${backend ? ` on ${backend}` : ''}; ${precision}${weights ? `; ${weights} weights` : ''})`;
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

/** Layers by boundaries. Layers that look the same share a row. */
function mapLines({ stages, firstDivergence: first }: DiagnosisResult): string[] {
  if (stages.every(({ status }) => status === 'match' || status === 'not-recorded')) return [];
  const firstStep = first && cellOf(first);
  const markOf = (stage: StageResult | undefined): string => {
    if (!stage) return ' ';
    return stage.step === firstStep && stage.layer === first?.layer ? 'X' : MARKS[stage.status];
  };
  const boundaries = stages.filter(({ step }) => isBoundary(step));
  const columns = layerColumns(boundaries);
  const headings = columns.map(headingOf);
  const rows: { layers: number[]; marks: string }[] = [];
  for (const [layer, own] of Map.groupBy(boundaries, (stage) => stage.layer)) {
    if (layer === null) continue;
    const cells = columns.map((boundary) => markOf(own.find(({ step }) => step === boundary)));
    const marks = cells
      .map((mark, column) => mark.padEnd(headings[column].length + 2))
      .join('')
      .trimEnd();
    if (rows.at(-1)?.marks === marks) rows[rows.length - 1].layers.push(layer);
    else rows.push({ layers: [layer], marks });
  }
  const outside = boundaries.filter(({ layer }) => layer === null).map((stage) => `${stage.name} ${markOf(stage)}`);
  return [
    ...labelled('Layer', headings.join('  ')),
    ...rows.flatMap(({ layers, marks }) => labelled(ranges(layers), marks)),
    ...labelled(
      '',
      outside.join('   '),
      'X first wrong   x wrong   . right   o unverified   ? bad capture   ~ inherited   - not recorded',
    ),
  ];
}

function causeLines({ id, confirmed, explanation, livesIn, fix, patch, fixPatch, proof, ...at }: Cause): string[] {
  const json = (value: unknown): string =>
    JSON.stringify(value).length > LONGEST_PATCH ? 'in the --json output' : JSON.stringify(value);
  const replayed = `With the patch, the error at ${place(at)} goes from ${relativeError(proof.before)} to ${relativeError(proof.after)}.`;
  return [
    ...labelled('Cause', `${id} (${confirmed ? 'confirmed' : 'not confirmed'})`, explanation),
    ...(confirmed && proof.allowance > 0
      ? labelled('Proof', `${replayed} The tolerance is ${relativeError(proof.allowance)}.`)
      : []),
    ...labelled('Where to look', livesIn),
    ...labelled('Fix', fix),
    ...labelled('Reproduce', json(patch)),
    ...(fixPatch ? labelled('Fix with', json(fixPatch)) : []),
  ];
}

function qualityLines({ quality, headroom }: DiagnosisResult): string[] {
  const tight = headroom.toSorted((a, b) => a.ratio - b.ratio).slice(0, SHOWN_AT_MOST);
  const peaks = tight.map(
    ({ name, peak, ratio }) =>
      `${name} reaches ${formatSetting(Math.round(peak))}${ratio < 1 ? ', which overflows' : ''}`,
  );
  const more =
    headroom.length > tight.length
      ? [`and ${headroom.length - tight.length} more within a factor of 4 of F16's end`]
      : [];
  const f16 = labelled('In F16', ...peaks, ...more);
  if (!quality) return f16;
  const { klDivergence: kl, topTokenAgreement, rows, costliestTensors } = quality;
  const costs = costliestTensors
    .slice(0, SHOWN_AT_MOST)
    .map(({ name, storage, error }) => `${name} (${storage}) moves its output by ${relativeError(error)}`);
  const overall =
    `KL divergence ${formatSetting(kl.mean)} nats on average, ${formatSetting(kl.max)} at worst; the same top token in ` +
    `${Math.round(topTokenAgreement * rows)} of ${rows} rows`;
  return [...labelled('Quality', overall, ...costs), ...f16];
}
