// The verdict in words. A match is only as good as its reach and the size of fault that it rules out, so it gives both.
import { errorsIn } from '../../formats/finding.ts';
import { isOutputStep } from '../../trace/boundaries.ts';
import { count, formatSetting } from '../../wording.ts';
import { place, placeOfStage, relativeError } from '../labels.ts';
import type { Conclusion, Observations } from '../observations.ts';
import { NON_FINITE_ERROR, type Divergence, type StageResult } from '../result.ts';
import { describeLoss } from './loss.ts';

export function summarize(result: Conclusion, observations: Observations): string {
  if (result.verdict === 'match') return summarizeMatch(result, observations);
  if (result.verdict === 'diverged') return summarizeDivergence(result, observations);
  const [{ what, next }] = result.gaps;
  return `No answer. ${what} ${next}`;
}

/** Whether nothing inside the model was recorded. */
function isOutputOnly(stages: StageResult[]): boolean {
  return stages.every(({ status, step }) => status === 'not-recorded' || isOutputStep(step));
}

function summarizeMatch(result: Conclusion, { roundedWeights, uncheckedTokens }: Observations): string {
  const matched = result.stages.filter(({ status }) => status === 'match');
  const widest = matched.reduce((found, stage) => ((stage.bound ?? 0) > (found.bound ?? 0) ? stage : found));
  const last = matched[matched.length - 1];
  const bound = relativeError(widest.bound ?? 0);
  const sentences = isOutputOnly(result.stages)
    ? [
        `The candidate's output matches the reference, to within ${bound} over the whole tensor, on this prompt.`,
        'Nothing inside the model was recorded, so this says nothing of its layers.',
      ]
    : [
        `The candidate matches the reference at ${extentOf(result)}.`,
        widest.bound
          ? `A fault of up to ${bound} over a whole tensor could have gone unseen, at ${placeOfStage(widest)}.`
          : '',
      ];
  if (roundedWeights) {
    sentences.push(`A fault in the weights of about the size of ${roundedWeights} would pass as that.`);
  }
  if (result.quality) sentences.push(describeLoss(result.quality));
  if (last !== result.stages.at(-1) || (!result.shape && last.step !== 'logits')) {
    sentences.push(`Nothing after ${placeOfStage(last)} was compared.`);
  }
  const { positions } = result.coverage;
  if (positions) sentences.push(describePositions(positions));
  return [...sentences, uncheckedTokens].filter(Boolean).join(' ');
}

function describePositions({ first, last }: { first: number; last: number }): string {
  if (first === last) return `Only position ${formatSetting(last)} was compared.`;
  return `Positions ${formatSetting(first)} to ${formatSetting(last)} were reached.`;
}

function extentOf({ stages, coverage, faultyProbes, shape }: Conclusion): string {
  const { boundariesCompared: compared, boundariesInModel: all } = coverage;
  let extent = compared === all ? `all ${all} boundaries` : `the ${compared} of ${all} boundaries that it recorded`;
  // Without a model, nothing says how many boundaries there are.
  if (!shape) extent = `the ${count(compared, 'tensor')} that both recorded`;
  const sampled = stages.some((stage) => stage.sampled) ? ', on sampled values' : '';
  const captures = faultyProbes.length > 0 ? `, apart from a bad capture at ${place(faultyProbes[0])}` : '';
  return extent + sampled + captures;
}

function summarizeDivergence(result: Conclusion, { judgedStages }: Observations): string {
  const { firstDivergence: first, stages } = result;
  if (!first) {
    const [{ message }] = errorsIn(result.findings);
    const fault = result.classification === 'tokenization' ? 'tokenizer differs' : 'files are damaged, or differ';
    return `The candidate's ${fault} from the reference's, though this run does not show it. ${message}`;
  }
  const isAboutOutput = first.boundary !== 'tokens' && first.atOrBefore && isOutputOnly(stages);
  const where = isAboutOutput
    ? `The candidate's output diverges from the reference, at or before ${place(first)}`
    : `The candidate first diverges from the reference at ${first.atOrBefore ? 'or before ' : ''}${place(first)}`;
  const account = first.boundary !== 'tokens' && judgedStages.find(({ status }) => status === 'diverged')?.account;
  return `${where}${sizeOf(first)}${account ? `. ${account}` : causeClause(result, first)}`;
}

function causeClause({ causes, unexplained }: Conclusion, first: Divergence): string {
  const isOpen = unexplained[0]?.boundary === first.boundary && unexplained[0].layer === first.layer;
  // The causes are in execution order, so any but the first belongs to a later fault.
  const [cause] = causes;
  if (isOpen || !cause) return ', and no known cause reproduces it.';
  if (!cause.confirmed) return `: the cause may be ${cause.id}, which this trace cannot confirm.`;
  const named = [cause.id, ...cause.indistinguishableFrom];
  const hasMore = unexplained.length > 0 || causes.some(({ id, confirmed }) => confirmed && !named.includes(id));
  return `: the cause is ${named.join(' or ')}, confirmed by replay${hasMore ? ', and more is wrong further on' : ''}.`;
}

function sizeOf({ error, allowance }: Divergence): string {
  if (error >= NON_FINITE_ERROR) return ' (it holds NaN or infinity)';
  return allowance > 0 ? ` (error ${relativeError(error)}, tolerance ${relativeError(allowance)})` : '';
}
