import type { FileState } from '../../core/history/run-files.ts';
import { verdictTone, type RunSummary } from '../../core/history/run.ts';

export type Tone = 'good' | 'bad' | 'warn' | 'info' | 'neutral';

const OTHER_TONES = new Map<string | null, Tone>([
  ['error', 'bad'],
  ['warning', 'warn'],
  ['inconclusive', 'warn'],
  ['interrupted', 'warn'],
  ['info', 'info'],
  ['found', 'info'],
]);

/** The tone of a verdict, a severity or a run's status, as any command spells it. */
export function toneOf(word: string | null): Tone {
  return OTHER_TONES.get(word) ?? ({ green: 'good', red: 'bad', neutral: 'neutral' } as const)[verdictTone(word)];
}

/** A run's verdict, or else its status. A run that failed gave an error, which is no verdict, so it is not red. */
export function outcomeOf({ verdict, status, files }: RunSummary & Partial<FileState>): { word: string; tone: Tone } {
  if (files === 'changed') return { word: `${verdict}, but its files have changed`, tone: 'warn' };
  if (verdict === null && status === 'failed') return { word: 'error', tone: 'warn' };
  return { word: verdict ?? status, tone: toneOf(verdict ?? status) };
}
