import { argmax, isGreedy, penalize, samplingPool } from '../../runtime/sampling.ts';
import type { SamplingSettings } from '../../trace/trace.ts';
import type { CausePatch } from '../result.ts';
import type { CauseText } from '../search/hypothesis.ts';

/** One token that the candidate sampled. */
export interface SampledToken {
  /** Its index in the sequence. */
  index: number;
  token: number;
  /** Every token before it. */
  seen: number[];
  logits: Float32Array;
  /** How far these logits may be from those that the runtime sampled from. */
  slack: number;
}

interface SamplingSite {
  choices: SampledToken[];
  /** Those that the claimed settings cannot give. */
  wrong: SampledToken[];
  claimed: SamplingSettings;
  /** Whether the logits are the candidate's own. If not, the fault may lie in anything that it did not record. */
  ownLogits: boolean;
  vocabSize: number;
  spell(token: number): string;
}

export interface SamplingHypothesis {
  confirmed: boolean;
  explanation: string;
  patch: CausePatch;
}

export interface SamplingCause extends CauseText {
  propose(site: SamplingSite): SamplingHypothesis | null;
}

/** A token less likely than this, along with all below it, was not sampled by chance. */
const IMPLAUSIBLE = 1e-6;

/** How far the chosen token's logit is below the lowest that these settings could have chosen. Positive is wrong. */
export function shortfall({ logits: raw, seen, token, slack }: SampledToken, settings: SamplingSettings): number {
  const logits = penalize(raw, seen, settings.repetitionPenalty);
  if (token >= logits.length) return Infinity;
  if (isGreedy(settings)) return logits[argmax(logits)] - logits[token] - slack;
  // Runtimes differ in whether top-p comes before the temperature, so the wider of the two pools counts.
  const pool = samplingPool(logits, settings);
  const beforeTemperature = settings.topP < 1 ? samplingPool(logits, { ...settings, temperature: 1 }) : pool;
  const widest = beforeTemperature.length > pool.length ? beforeTemperature : pool;
  const last = lastPlausible(pool);
  const lowest = last === pool.length - 1 ? widest[widest.length - 1] : pool[last];
  return logits[lowest.token] - logits[token] - slack;
}

/** The index of the last token of a pool, likeliest first, that is not in its implausible tail. */
function lastPlausible(pool: { probability: number }[]): number {
  let tail = 0;
  for (let index = pool.length - 1; index > 0; index--) {
    tail += pool[index].probability;
    if (tail >= IMPLAUSIBLE) return index;
  }
  return 0;
}

/** The temperature, from 0.05 to 20, under which these choices are likeliest, and their probability under it. */
export function likeliestTemperature({ choices, claimed }: SamplingSite): { temperature: number; likelihood: number } {
  let best = { temperature: 1, likelihood: -1 };
  for (const temperature of [0.05, 0.1, 0.2, 0.3, 0.5, 0.7, 0.8, 1, 1.2, 1.5, 2, 3, 5, 10, 20]) {
    let likelihood = 1;
    for (const { logits: raw, seen, token } of choices) {
      const logits = penalize(raw, seen, claimed.repetitionPenalty);
      likelihood /= logits.reduce((odds, logit) => odds + Math.exp((logit - logits[token]) / temperature), 0);
    }
    if (likelihood > best.likelihood) best = { temperature, likelihood };
  }
  return best;
}
