// A server's verdict in words: how sure it is, what it rules out, and what would settle the rest.
import type { Gap } from '../../../trace/trace.ts';
import { count, formatSetting, list } from '../../../wording.ts';
import { relativeError } from '../../labels.ts';
import type { Conclusion } from '../../observations.ts';
import type { Probe } from '../../result.ts';
import { boundOf } from '../judge-answers.ts';
import { isWrongChoice } from '../misfit.ts';
import { isScored } from '../passage.ts';
import type { Contender } from '../search/search.ts';
import { rangeOf } from '../search/trials.ts';
import type { Hearing } from './conclude-server.ts';
import { nats } from './labels.ts';
import type { ServerReport } from './server-report.ts';

const RECORD = 'record the served file with "faultline capture", and diagnose that trace';

export function assumedWeights({ evidence: { files }, weighing: { label, knowledge } }: Hearing): string {
  if (files) return `the weights of ${files.model.name}`;
  if (knowledge === 'estimated') return `weights rounded as ${label}, whose file is not at hand`;
  return knowledge === 'exact' ? `the reference's weights as ${label}` : "the reference's own weights";
}

/** A value that is known to within this share of itself needs no range. */
const EXACT_ENOUGH = 0.01;

/** A sentence to follow a cause's explanation, with its space. Empty where the value is exact. */
export function howExact({ form, value, range }: Contender): string {
  if (!rangeOf(form)) return '';
  if (!range) return ' These answers give that value only roughly.';
  const [least, most] = range;
  if (most - least <= 2 * EXACT_ENOUGH * Math.abs(value)) return '';
  const digits = most - least > 0.3 * Math.abs(value) ? 2 : 3;
  const [from, to] = range.map((end) => formatSetting(Number(end.toPrecision(digits))));
  return ` That value is an estimate: the answers allow ${from} to ${to}.`;
}

/** Why answers without an alarm are no match. */
export function quietGap({ logits, testimony, weighing, choices }: Hearing): Gap | null {
  if (logits?.gap) return logits.gap;
  if (!logits) {
    if (choices.divergence) return null;
    return {
      what: 'No token of an answer could be compared.',
      next: "Check that the reference is the served model, and that the answer is not empty and is not a model's reasoning alone.",
    };
  }
  const { overall, samples } = logits.judged;
  if (!testimony.passages.some(isScored)) {
    return {
      what: `The ${count(samples.flat().length, 'token')} could be the reference's greedy choices, but text alone shows only large faults.`,
      next: 'Ask for log-probabilities, with the top 20 at each token.',
    };
  }
  const what = `No difference shows, but the noise could hide a fault of ${nats(boundOf(overall))} nats.`;
  if (weighing.knowledge !== 'exact') return { what, next: 'Give the served file with --model.' };
  return { what, next: `Give a longer answer, or ${RECORD}.` };
}

export function coverageSummary({ answers, evidence, spent }: ServerReport): string {
  const tokens = answers.reduce((sum, answer) => sum + answer.tokens.length, 0);
  const compared = `${count(tokens, 'token')} of ${count(answers.length, 'answer')} compared, by their ${evidence}`;
  return `${compared}. Nothing inside the ${spent ? 'server' : 'model'} was seen.`;
}

export function summarizeServer(result: Conclusion, hearing: Hearing): string {
  const { verdict, firstDivergence, server, stages } = result;
  const { logits } = hearing;
  const fit = server?.fit;
  if (verdict === 'inconclusive') return `No answer. ${result.gaps[0].what} ${result.gaps[0].next}`;
  if (!fit || !logits || (verdict === 'diverged' && firstDivergence?.boundary !== 'logits')) {
    return result.summary.replace('The candidate first', `The ${server?.spent ? 'server' : 'response'} first`);
  }
  const whose = server.spent ? "The server's" : "The response's";
  if (verdict === 'match') {
    const longest = Math.max(...logits.judged.measured.map(({ passage }) => passage.tokens.length));
    const share = relativeError(stages.at(-1)?.bound ?? null);
    return (
      `${whose} log-probabilities match the reference over ${count(fit.rows, 'token')}: the error is ${nats(fit.error)} nats, ` +
      `and rounding explains up to ${nats(fit.tolerance)}. In sequences of up to ${count(longest, 'token')}, a fault that ` +
      `moves them by more than ${nats(fit.bound ?? 0)} nats (${share} of the logits) is ruled out.`
    );
  }
  const wrongChoices = logits.judged.samples.flat().filter(isWrongChoice).length;
  const hasNan = logits.judged.measured.some(({ passage }) => passage.hasNan);
  const [error, tolerance] = [fit.error, fit.tolerance].map(nats);
  const margin = error === tolerance ? 'just over the tolerance' : `tolerance ${tolerance}`;
  const size = hasNan ? 'some are not numbers' : `error ${error} nats, ${margin}`;
  const what =
    server.evidence === 'text'
      ? `${whose} text diverges from the reference (${wrongChoices} of ${fit.rows} tokens are clearly not its choice)`
      : `${whose} log-probabilities diverge from the reference (${size})`;
  return what + causeClause(result, hearing);
}

function causeClause({ causes, unexplained, server }: Conclusion, { logits }: Hearing): string {
  const [cause] = causes;
  const inFiles = logits?.filesExplainIt ? ', as a correct run of the served file does' : '';
  if (!cause || cause.boundary === 'sampling') return `${inFiles}, and no known cause reproduces it.`;
  if (!cause.confirmed) return `${inFiles}. The nearest cause is ${cause.id}, which is not confirmed.`;
  const rows = server?.spent ? 'a fresh prompt' : 'the part of the answer that it was not fitted on';
  const proof = inFiles ? 'by replay of that file' : `on ${rows}`;
  const more = unexplained.length > 0 ? ', and more is wrong besides' : '';
  return `${inFiles}: the cause is ${[cause.id, ...cause.indistinguishableFrom].join(' or ')}, confirmed ${proof}${more}.`;
}

export function nextStep({ causes, unexplained, server }: Conclusion, { evidence, logits }: Hearing): Probe | null {
  const tied = causes.find(({ indistinguishableFrom }) => indistinguishableFrom.length > 0);
  const probe = (reason: string): Probe => ({ reason, patch: {} });
  if (tied) {
    return probe(
      `${list([tied.id, ...tied.indistinguishableFrom])} give the same answers. To tell them apart, ${RECORD}.`,
    );
  }
  if (!logits?.isWrong || !unexplained.some(({ boundary }) => boundary === 'logits')) return null;
  if (!server?.spent) {
    return probe('Check that --prompt is the exact text. Then diagnose the running server, which can be asked more.');
  }
  if (!evidence.files) {
    return probe('Give the served file with --model: it is then checked, and its rounding leaves the error.');
  }
  return probe(`If its KV cache has under 8 bits, try again with F16. To find the layer, ${RECORD}.`);
}
