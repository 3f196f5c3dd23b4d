// Of a few new prompts, takes the one on which the favourite cause differs most from its nearest rival.
import { integers } from '../../../compute/arrays.ts';
import { runPasses, type Logits } from '../forward.ts';
import type { Interview } from '../interview.ts';
import type { Meter } from '../meter.ts';
import { distanceOf, typical } from '../misfit.ts';
import { isScored, type Passage } from '../passage.ts';
import type { HoldOut } from './confirm.ts';

/** Faults of RoPE and of the mask grow with the length, and those of a norm do not. */
const LENGTHS = [10, 36, 80];
const ANSWER_TOKENS = { scored: 24, chosen: 64 };
const FEWEST_ROWS = 8;
/** The models are compared on this many tokens after each prompt, by the logits of this many. */
const TRIAL_TOKENS = 6;
const TRIAL_IDS = 48;

export function freshPrompts(interview: Interview, meter: Meter): HoldOut {
  return async ({ models, like, isOfSameLength }) => {
    const maxTokens = isScored(like) ? ANSWER_TOKENS.scored : ANSWER_TOKENS.chosen;
    const room = interview.room - maxTokens;
    const isLong = like.promptTokens > LENGTHS[LENGTHS.length - 1];
    const usual = isOfSameLength ? LENGTHS.map(() => like.promptTokens) : LENGTHS;
    const lengths = (isLong ? [like.promptTokens] : usual).map((length) => Math.min(length, room));
    const prompts = lengths.map((length) => interview.story(length, isOfSameLength));
    const trials = prompts.map((prompt) => trialPassage(interview.idsOf(prompt), like));
    const passes = prompts.length > 1 ? trials.flatMap((passage) => models.map((model) => ({ model, passage }))) : [];
    const results = await runPasses(passes, 'Choosing a prompt that tells the causes apart', meter.task);
    const ranked = prompts.map((prompt) => ({ prompt, power: powerOf(results.splice(0, models.length)) }));
    for (const { prompt } of ranked.sort((a, b) => b.power - a.power)) {
      const passage = await interview.ask('fresh', prompt, { maxTokens, scoresPrompt: !isLong });
      if (passage && passage.rows.length >= FEWEST_ROWS) return passage;
    }
    return null;
  };
}

/** The prompt, and after it some tokens of an earlier answer, to stand for those that the server will give. */
function trialPassage(prompt: number[], like: Passage): Passage {
  const tokens = [...prompt, ...like.tokens.slice(-TRIAL_TOKENS)];
  const ids = [...new Set(like.rows.flatMap((row) => row.ids.slice(0, 4)))].slice(0, TRIAL_IDS);
  const rows = integers(prompt.length, tokens.length - 1).map((at) => ({ ...like.rows[0], at, ids }));
  return { ...like, tokens, promptTokens: prompt.length, rows };
}

/** The favourite's distance from the nearest other model that differs from it at all. */
function powerOf([favourite, ...others]: (Logits | null)[]): number {
  if (!favourite) return 0;
  const distances = others.map((other) =>
    other ? typical(other.map((row, at) => distanceOf(row, favourite[at]))) : 0,
  );
  const real = distances.filter((distance) => distance > 1e-4);
  return real.length > 0 && distances[0] > 1e-4 ? Math.min(...real) : 0;
}
