import type { Distribution, Metrics, Timings } from './result.ts';
import type { Generation, InferenceOutcome } from './surface.ts';

export const TIMING_LABELS: Record<keyof Timings, { label: string; unit: string }> = {
  firstTokenMs: { label: 'First token', unit: 'ms' },
  prefillMs: { label: 'Prefill', unit: 'ms' },
  decodeMs: { label: 'Decode', unit: 'ms' },
  totalRunMs: { label: 'Whole run', unit: 'ms' },
  prefillTokensPerSecTtft: { label: 'Prefill, to first token', unit: 'tokens/s' },
  prefillTokensPerSec: { label: 'Prefill rate', unit: 'tokens/s' },
  decodeTokensPerSec: { label: 'Decode rate', unit: 'tokens/s' },
};
export const TIMING_NAMES = Object.keys(TIMING_LABELS) as (keyof Timings)[];

export function distribution(samples: number[]): Distribution {
  const sorted = samples.toSorted((a, b) => a - b);
  const quantile = (share: number): number => {
    const position = share * (sorted.length - 1);
    const [below, above] = [sorted[Math.floor(position)], sorted[Math.ceil(position)]];
    return below + (above - below) * (position % 1);
  };
  const [min, q1, median, q3, max] = [0, 0.25, 0.5, 0.75, 1].map(quantile);
  return { median, min, max, q1, q3, spread: median > 0 ? (q3 - q1) / median : 0, samples };
}

/** Each timing over the runs of an outcome. */
export function timingDistributions(outcome: InferenceOutcome): Record<keyof Timings, Distribution | null> {
  const runs = outcome.generations.map((generation) => timingsOf(generation, outcome.promptTokens.length));
  return mapTimings((name) => {
    const samples = runs.map((run) => run[name]).filter((sample) => sample !== null);
    return samples.length > 0 ? distribution(samples) : null;
  });
}

export function metricsOf(outcome: InferenceOutcome): Metrics {
  const { prompt, promptTokens, modelLoadMs, generations } = outcome;
  const { tokens, stopReason, decodeLoop, gpuMs } = generations[0];
  const distributions = timingDistributions(outcome);
  const gpuMedian = (phase: 'prefill' | 'decode'): number =>
    distribution(generations.map((generation) => generation.gpuMs?.[phase] ?? 0)).median;
  return {
    modelLoadMs,
    ...(mapTimings((name) => distributions[name]?.median ?? null) as Timings),
    gpu: gpuMs && { prefillMs: gpuMedian('prefill'), decodeMs: gpuMedian('decode') },
    prefillTokens: promptTokens.length,
    tokensGenerated: tokens.length,
    decodeTokens: tokens.length - 1,
    stopReason,
    batching: decodeLoop,
    prompt,
    promptTokenIds: promptTokens,
    generatedTokenIds: tokens,
  };
}

function timingsOf({ tokens, firstTokenMs, prefillMs, decodeMs }: Generation, promptLength: number): Timings {
  const perSecond = (count: number, ms: number): number => (1000 * count) / ms;
  return {
    firstTokenMs,
    prefillMs,
    decodeMs,
    totalRunMs: firstTokenMs + decodeMs,
    prefillTokensPerSecTtft: perSecond(promptLength, firstTokenMs),
    prefillTokensPerSec: perSecond(promptLength, prefillMs),
    decodeTokensPerSec: tokens.length > 1 ? perSecond(tokens.length - 1, decodeMs) : null,
  };
}

function mapTimings<Value>(valueOf: (name: keyof Timings) => Value): Record<keyof Timings, Value> {
  return Object.fromEntries(TIMING_NAMES.map((name) => [name, valueOf(name)])) as Record<keyof Timings, Value>;
}
