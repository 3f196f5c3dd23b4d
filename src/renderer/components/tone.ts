import { verdictTone } from '../../core/history/run.ts';

export type Tone = 'good' | 'bad' | 'warn' | 'info' | 'neutral';

const OTHER_TONES = new Map<string | null, Tone>([
  ['error', 'bad'],
  ['warning', 'warn'],
  ['inconclusive', 'warn'],
  ['interrupted', 'warn'],
  ['info', 'info'],
]);

/** The tone of a verdict, a severity or a run's status, as any command spells it. */
export function toneOf(word: string | null): Tone {
  return OTHER_TONES.get(word) ?? ({ green: 'good', red: 'bad', neutral: 'neutral' } as const)[verdictTone(word)];
}
