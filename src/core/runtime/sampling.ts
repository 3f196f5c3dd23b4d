import { seededRandom } from '../compute/random.ts';
import type { SamplingSettings } from '../trace/trace.ts';

export const GREEDY: SamplingSettings = {
  temperature: 0,
  topK: 0,
  topP: 1,
  repetitionPenalty: 1,
  greedyThreshold: 0.01,
  seed: 0,
};

export function isGreedy(settings: SamplingSettings): boolean {
  return settings.temperature === 0 || settings.temperature < settings.greedyThreshold || settings.topK === 1;
}

/** The first of the largest values. NaN never wins. */
export function argmax(values: Float32Array): number {
  let best = 0;
  for (let index = 1; index < values.length; index++) {
    if (values[index] > values[best] || Number.isNaN(values[best])) best = index;
  }
  return best;
}

/** Lowers the logit of each token already seen, as Transformers and llama.cpp do. */
export function penalize(logits: Float32Array, seen: readonly number[], penalty: number): Float32Array {
  if (penalty === 1) return logits;
  const penalized = logits.slice();
  for (const token of new Set(seen)) {
    penalized[token] = logits[token] > 0 ? logits[token] / penalty : logits[token] * penalty;
  }
  return penalized;
}

/** The tokens that top-k and top-p leave, likeliest first, with probabilities that sum to 1. */
export function samplingPool(
  logits: Float32Array,
  settings: SamplingSettings,
): { token: number; probability: number }[] {
  const byLogit = Array.from(logits.keys()).sort((a, b) => logits[b] - logits[a]);
  const tokens = settings.topK > 0 ? byLogit.slice(0, settings.topK) : byLogit;
  const odds = tokens.map((token) => Math.exp((logits[token] - logits[tokens[0]]) / settings.temperature));
  const limit = settings.topP >= 1 ? Infinity : settings.topP * odds.reduce((sum, value) => sum + value, 0);
  let count = 0;
  let kept = 0;
  do kept += odds[count++];
  while (count < odds.length && kept < limit);
  return tokens.slice(0, count).map((token, index) => ({ token, probability: odds[index] / kept }));
}

export type Sampler = (logits: Float32Array, seen: readonly number[]) => number;

export function createSampler(settings: SamplingSettings): Sampler {
  const random = seededRandom(settings.seed);
  return (rawLogits, seen) => {
    const logits = penalize(rawLogits, seen, settings.repetitionPenalty);
    if (isGreedy(settings)) return argmax(logits);
    const pool = samplingPool(logits, settings);
    let remaining = random();
    for (const { token, probability } of pool) {
      remaining -= probability;
      if (remaining < 0) return token;
    }
    return pool[0].token;
  };
}
