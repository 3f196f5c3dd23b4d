import { rowOfToken } from '../trace/rows.ts';
import type { DenseRecording, Recording } from '../trace/trace.ts';
import type { TopLogit, TopLogits } from './inspection.ts';

const SHOWN = 8;

/**
 * The likeliest next tokens of both sides, after each token of the candidate's. Null where a side holds only a few
 * values, which are not its largest.
 */
export function topLogits(
  candidate: Recording,
  reference: Recording,
  textOf: (id: number) => string,
): TopLogits[] | null {
  if (candidate.kind === 'sampled' || reference.kind === 'sampled') return null;
  const named = (recording: DenseRecording, token: number): TopLogit[] =>
    topOfRow(recording, token).map((top) => ({ ...top, text: textOf(top.id) }));
  return candidate.rows.map((token) => ({
    token,
    reference: named(reference, token),
    candidate: named(candidate, token),
  }));
}

function topOfRow(recording: DenseRecording, token: number): Omit<TopLogit, 'text'>[] {
  const logits = rowOfToken(recording, token);
  if (!logits) return [];
  const top: number[] = [];
  for (let id = 0; id < logits.length; id++) {
    if (Number.isNaN(logits[id]) || (top.length === SHOWN && logits[id] <= logits[top[SHOWN - 1]])) continue;
    top.splice(top.findLastIndex((other) => logits[other] >= logits[id]) + 1, 0, id);
    top.splice(SHOWN);
  }
  const odds = (logit: number): number => Math.exp(logit - logits[top[0]]);
  const total = logits.reduce((sum, logit) => sum + odds(logit), 0);
  return top.map((id) => ({ id, logit: logits[id], probability: total ? odds(logits[id]) / total : null }));
}
