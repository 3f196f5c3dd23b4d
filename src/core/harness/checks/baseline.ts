import { z } from 'zod';
import type { Classification } from '../../diagnosis/result.ts';
import { FaultlineError } from '../../errors.ts';
import { sameJson } from '../../formats/json.ts';
import { TIMING_LABELS } from '../metrics.ts';
import { check, skippedCheck, type BaselineComparison, type Change, type Check } from '../result.ts';

const quartiles = z.object({ median: z.number(), q1: z.number(), q3: z.number() });

/** The part of a benchmark's result that a later one is compared with. */
export const baselineSchema = z.object({
  surface: z.string(),
  deviceInfo: z.object({ name: z.string() }),
  metrics: z.object({ prompt: z.string(), promptTokenIds: z.array(z.int()), generatedTokenIds: z.array(z.int()) }),
  benchmark: z.object({ timings: z.object({ firstTokenMs: quartiles, decodeMs: quartiles }) }),
  runtimeConfig: z.object({
    inference: z.object({ generation: z.object({ maxTokens: z.int() }), sampling: z.record(z.string(), z.number()) }),
  }),
});

export type Baseline = z.infer<typeof baselineSchema>;
type Quartiles = z.infer<typeof quartiles>;

interface BaselineJudgement {
  comparison: BaselineComparison;
  checks: Check[];
  classification: Classification | null;
  warnings: string[];
}

export function compareWithBaseline(
  current: Baseline,
  baseline: Baseline,
  { name, tolerance }: { name: string; tolerance: number },
): BaselineJudgement {
  requireSameWork(current, baseline, name);
  const samePrompt = sameJson(current.metrics.promptTokenIds, baseline.metrics.promptTokenIds);
  const sameOutput = samePrompt && sameJson(current.metrics.generatedTokenIds, baseline.metrics.generatedTokenIds);
  const hasDecode = current.metrics.generatedTokenIds.length > 1;
  const timings = (['firstTokenMs', 'decodeMs'] as const).slice(0, hasDecode ? 2 : 1).map((timing) => {
    const [now, before] = [current.benchmark.timings[timing], baseline.benchmark.timings[timing]];
    const change = changeOf(now, before, tolerance);
    return { name: timing, baseline: before.median, current: now.median, ratio: now.median / before.median, change };
  });

  const isSlower = timings.some(({ change }) => change === 'slower');
  const ratios = timings.map(({ name, ratio }) => `${TIMING_LABELS[name].label} took ${ratio.toFixed(2)}x as long.`);
  const speed = `${isSlower ? 'Slower' : 'Not clearly slower'} than the baseline. ${ratios.join(' ')}`;
  const output = sameOutput
    ? `The tokens equal those of the baseline "${name}".`
    : `The tokens differ from those of the baseline "${name}". Run "verify" to see if they are wrong.`;
  const checks = [
    check('output', sameOutput, output),
    sameOutput ? check('speed', !isSlower, speed) : skippedCheck('speed', 'The runs did different work.'),
  ];
  let classification: Classification | null = null;
  if (!samePrompt) classification = 'tokenization';
  else if (sameOutput && isSlower) classification = 'benchmark-only';
  const [here, there] = [current, baseline].map(({ surface, deviceInfo }) => `${surface} with ${deviceInfo.name}`);
  const warnings = here === there ? [] : [`The baseline ran on ${there}, and this run on ${here}.`];
  return { comparison: { baseline: name, sameOutput, tolerance, timings }, checks, classification, warnings };
}

/** A change must pass the tolerance, and the middle halves of the two sets of runs must not overlap. */
function changeOf(now: Quartiles, before: Quartiles, tolerance: number): Change {
  if (now.median > before.median * (1 + tolerance) && now.q1 > before.q3) return 'slower';
  return before.median > now.median * (1 + tolerance) && before.q1 > now.q3 ? 'faster' : 'same';
}

function requireSameWork(current: Baseline, baseline: Baseline, name: string): void {
  const [now, before] = [current, baseline].map(({ metrics, runtimeConfig: { inference } }) => ({
    prompt: metrics.prompt,
    maxTokens: inference.generation.maxTokens,
    sampling: inference.sampling,
  }));
  const key = (['prompt', 'maxTokens', 'sampling'] as const).find((key) => !sameJson(now[key], before[key]));
  if (!key) return;
  const message =
    `The baseline "${name}" ran with ${key} ${JSON.stringify(before[key])}, so its times do not compare. ` +
    'Use the same, or save a new baseline.';
  throw new FaultlineError('incomparable-baseline', message, { key });
}
