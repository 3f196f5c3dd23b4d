// The verdict in words. A match is only as good as its allowances and its reach, so it gives both.
import { storageNoise } from '../../formats/dtypes.ts';
import { count } from '../../wording.ts';
import { upperMedian } from '../arrays.ts';
import { place, relativeError } from '../labels.ts';
import type { Examination } from '../observations.ts';
import type { Divergence, StageResult } from '../result.ts';

type Result = Examination['result'];

/** A tensor of zeros is off by exactly this much. */
const USELESS_ALLOWANCE = 1;

function matching(stages: StageResult[]): (StageResult & { allowance: number })[] {
  return stages
    .filter(({ status }) => status === 'match')
    .map((stage) => ({ ...stage, allowance: stage.allowance ?? 0 }));
}

/** Why stages that raise no alarm are still no match. Null where they are one. */
export function doubtAbout(stages: StageResult[]): string | null {
  const allowances = matching(stages).map(({ allowance }) => allowance);
  if (allowances.length === 0) return 'The trace holds no tensor that could be compared';
  const typical = upperMedian(allowances);
  if (typical < USELESS_ALLOWANCE) return null;
  return (
    `The typical allowance is ${relativeError(typical)}, which even zeros would pass. Name the source model with ` +
    "--reference and the runtime's file with --model, or record more boundaries"
  );
}

export function summarizeMatch(
  { stages, coverage, faultyProbes, shape }: Result,
  roundedWeights: string | null,
): string {
  const { boundariesCompared: compared, boundariesInModel: all } = coverage;
  let extent = compared === all ? `all ${all} boundaries` : `the ${compared} of ${all} boundaries that it recorded`;
  // Without a model, nothing says how many boundaries there are.
  if (!shape) extent = `the ${count(compared, 'tensor')} that both recorded`;
  const sampled = stages.some((stage) => stage.sampled) ? ', on sampled values' : '';
  const probes = faultyProbes.length > 0 ? `, apart from a faulty probe at ${place(faultyProbes[0])}` : '';

  const matched = matching(stages);
  const last = matched[matched.length - 1];
  const sentences = [`The candidate matches the reference at ${extent}${sampled}${probes}.`, whatCouldHide(matched)];
  if (roundedWeights) {
    const size = relativeError(storageNoise(roundedWeights));
    sentences.push(`So could one in the weights, of about the size of their ${roundedWeights} rounding (${size}).`);
  }
  if (last.step !== 'logits') sentences.push(`Nothing after ${placeOf(last)} was compared.`);
  return sentences.join(' ');
}

function whatCouldHide(matched: ReturnType<typeof matching>): string {
  const widest = matched.reduce((found, stage) => (stage.allowance > found.allowance ? stage : found));
  const most = relativeError(widest.allowance);
  const typical = relativeError(upperMedian(matched.map(({ allowance }) => allowance)));
  const elsewhere = typical === most ? '' : `, or a typical boundary by up to ${typical},`;
  return `A fault that moves ${placeOf(widest)} by up to ${most}${elsewhere} could have gone unseen.`;
}

function placeOf({ step, layer }: StageResult): string {
  return place({ boundary: step, layer });
}

export function summarizeDivergence({ firstDivergence: first, causes, unexplained }: Result): string {
  if (!first) {
    return "The candidate's files are damaged or differ from the reference's, although no boundary was seen to diverge.";
  }
  const where = `The candidate first leaves the reference at ${place(first)}${sizeOf(first)}`;
  const isOpen = unexplained[0]?.boundary === first.boundary && unexplained[0].layer === first.layer;
  // The causes are in ladder order, so any but the first belongs to a later fault.
  const [cause] = causes;
  if (isOpen || !cause) return `${where}, and no known cause reproduces it.`;
  if (!cause.confirmed) return `${where}: the cause may be ${cause.id}, which this trace cannot confirm.`;
  const named = [cause.id, ...cause.indistinguishableFrom];
  const hasMore = unexplained.length > 0 || causes.some(({ id, confirmed }) => confirmed && !named.includes(id));
  return `${where}: the cause is ${named.join(' or ')}, confirmed by replay${hasMore ? ', and more is wrong further on' : ''}.`;
}

function sizeOf({ error, allowance }: Divergence): string {
  return allowance > 0 ? ` (error ${relativeError(error)}, allowance ${relativeError(allowance)})` : '';
}
