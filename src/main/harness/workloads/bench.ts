import { baselineSchema, compareWithBaseline } from '../../../core/harness/checks/baseline.ts';
import { timingDistributions } from '../../../core/harness/metrics.ts';
import type { Benchmark } from '../../../core/harness/result.ts';
import { baselinePath, readBaseline, writeBaseline } from '../baselines.ts';
import { runModel, type ModelContext, type WorkloadResult } from './workload.ts';

export async function benchInference(context: ModelContext): Promise<WorkloadResult> {
  const { plan } = context;
  const { baseline: baselineName, saveBaseline } = plan.run.bench ?? {};
  // Both can fail, and should before the minutes that a benchmark may take.
  const baseline = baselineName === undefined ? null : { name: baselineName, run: await readBaseline(baselineName) };
  const savedBaseline = saveBaseline === undefined ? null : baselinePath(saveBaseline);

  const surface = await context.open(plan.run.surface);
  const resolved = plan.on[surface.name].config;
  const { run, tolerance } = resolved.shared.benchmark;
  const { warmupRuns, timedRuns, maxNewTokens: maxTokens = resolved.inference.generation.maxTokens } = run;
  const config = { ...resolved, inference: { ...resolved.inference, generation: { maxTokens } } };
  const { outcome, report } = await runModel(context, surface, { config, warmupRuns, runs: timedRuns });

  const timings = timingDistributions(outcome);
  const benchmark: Benchmark = { warmupRuns, timedRuns, timings, comparison: null, savedBaseline };
  const current = baselineSchema.parse({ ...report, benchmark, runtimeConfig: config });
  const judged = baseline && compareWithBaseline(current, baseline.run, { name: baseline.name, tolerance });
  if (savedBaseline) await writeBaseline(savedBaseline, current);
  if (!judged) return { ...report, benchmark };
  const { comparison, checks, classification, warnings } = judged;
  return {
    ...report,
    benchmark: { ...benchmark, comparison },
    checks,
    classification,
    warnings: [...report.warnings, ...warnings],
  };
}
