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
export function outcomeOf({ verdict, status }: RunSummary): { word: string; tone: Tone } {
  if (verdict === null && status === 'failed') return { word: 'error', tone: 'warn' };
  return { word: verdict ?? status, tone: toneOf(verdict ?? status) };
}
