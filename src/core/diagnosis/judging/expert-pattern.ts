import { numbered } from '../../wording.ts';
import type { Trial } from '../search/trial.ts';
import { onlyMixture, usesBy } from './expert-outputs.ts';

/** Of the right tokens, at most this share may have chosen an expert that is named: their weights may hide its fault. */
const MOST_SPARED = 0.25;

/** A sentence, where the wrong tokens have an expert in common that the right ones lack. */
export async function describeExperts({ bench, model, name, recording, verdict }: Trial): Promise<string[]> {
  const wrong = verdict.wrongTokens;
  const right = recording.rows.filter((token) => !wrong.includes(token));
  if (wrong.length === 0 || right.length === 0) return [];
  // Behind several layers, some expert would fit by chance.
  const mixture = await onlyMixture(bench.replay, { model, name });
  if (!mixture) return [];
  const choices = new Map(recording.rows.map((token) => [token, usesBy(mixture, token).map(({ expert }) => expert)]));
  const choosers = (expert: number, tokens: number[]): number =>
    tokens.filter((token) => choices.get(token)?.includes(expert)).length;
  const common = (choices.get(wrong[0]) ?? []).filter((expert) => choosers(expert, wrong) === wrong.length);
  const spared = Math.min(...common.map((expert) => choosers(expert, right)));
  if (spared > MOST_SPARED * right.length) return [];
  const experts = common.filter((expert) => choosers(expert, right) === spared);
  const others = `${spared === 0 ? 'none' : spared} of the ${right.length} others did`;
  return [`Every wrong token chose ${numbered('expert', experts)}, and ${others}.`];
}
