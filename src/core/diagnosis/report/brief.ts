// What a reader needs after the summary: what is wrong, where, and what to do; then how far the verdict reaches.
import { openGaps } from '../labels.ts';
import type { Cause, DiagnosisResult, Unexplained } from '../result.ts';
import {
  describeBadCapture,
  describeErrorSize,
  describeHeadroom,
  describeWhere,
  describeProof,
  describeSide,
  isAt,
  limitsOfMatch,
  turnsOnHeadroom,
} from './phrases.ts';

/** Each label, with its sentences. One without any is left out. */
export type Points = Record<string, (string | null | undefined | false)[]>;

const MOST_OF_A_KIND = 3;

function causePoints(cause: Cause, result: DiagnosisResult): Points {
  return {
    [cause.confirmed ? 'Cause' : 'Possible cause']: [`${cause.id}: ${cause.explanation}`],
    'First seen': [!result.server && cause.boundary !== 'tokens' && describeWhere(cause, result)],
    'Where to look': [cause.livesIn],
    Fix: [cause.fix],
    Proof: [cause.confirmed && describeProof(cause, result)],
    'Fits as well': [cause.indistinguishableFrom.join(', ')],
  };
}

function unexplainedPoints(open: Unexplained, result: DiagnosisResult): Points {
  const error = isAt(result.firstDivergence, open) ? null : describeErrorSize(open, result);
  return { Unexplained: [describeWhere(open, result), [error, ...open.pattern].filter(Boolean).join(' ')] };
}

/** One for each fault, the first one's first. */
export function faultPoints(result: DiagnosisResult): Points[] {
  const causes = result.causes.map((cause) => causePoints(cause, result));
  const open = result.unexplained.slice(0, MOST_OF_A_KIND).map((each) => unexplainedPoints(each, result));
  const leads = open.length > 0 && isAt(result.firstDivergence, result.unexplained[0]) ? 1 : 0;
  return [...open.slice(0, leads), ...causes, ...open.slice(leads)];
}

/** What to do next, and what the verdict does not cover. */
export function advicePoints(result: DiagnosisResult): Points {
  const { verdict, control, nextProbe, headroom, faultyProbes, warnings } = result;
  const tightest = turnsOnHeadroom(result) ? headroom.toSorted((a, b) => a.ratio - b.ratio) : [];
  return {
    'In F16': tightest.slice(0, MOST_OF_A_KIND).map(describeHeadroom),
    'Bad capture': faultyProbes.slice(0, MOST_OF_A_KIND).map(describeBadCapture),
    'Not verified': openGaps(result).map(({ what, next }) => `${what} ${next}`),
    'Next step': [verdict !== 'match' && nextProbe?.reason],
    Control: [control.explanation],
    'Not checked': [limitsOfMatch(result).join(' ')],
    Warning: [warnings.join(' ')],
  };
}

export function describeComparison({ candidate, reference, coverage, server }: DiagnosisResult): string {
  const { promptRows, decodeRows } = coverage;
  const sides = `${describeSide(candidate)} with ${reference.productsOn ? describeSide(reference) : reference.name}`;
  if (server || promptRows + decodeRows === 0) return `${sides}.`;
  return `${sides}, on ${promptRows} prompt and ${decodeRows} decoded tokens.`;
}

/** Without the labels that have nothing to say. */
export function filledPoints(points: Points): [label: string, sentences: string[]][] {
  return Object.entries(points).flatMap(([label, all]): [string, string[]][] => {
    const sentences = all.filter((sentence) => typeof sentence === 'string').filter(Boolean);
    return sentences.length > 0 ? [[label, sentences]] : [];
  });
}
