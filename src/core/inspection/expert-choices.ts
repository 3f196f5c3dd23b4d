import { rowOfToken } from '../trace/rows.ts';
import type { DenseRecording, Recording } from '../trace/trace.ts';
import type { WeightedExpert, ExpertChoices } from './inspection.ts';

/** Of two recordings of a router's weights. Null where a side holds only a few values. */
export function expertChoices(candidate: Recording, reference: Recording): ExpertChoices[] | null {
  if (candidate.kind === 'sampled' || reference.kind === 'sampled') return null;
  return candidate.rows.map((token) => ({
    token,
    reference: chosen(reference, token),
    candidate: chosen(candidate, token),
  }));
}

function chosen(recording: DenseRecording, token: number): WeightedExpert[] {
  const weights = Array.from(rowOfToken(recording, token) ?? [], (weight, expert) => ({ expert, weight }));
  return weights.filter(({ weight }) => weight !== 0);
}
