import { baselineSchema, compareWithBaseline } from '../../../core/harness/checks/baseline.ts';
import { checkRepeat } from '../../../core/harness/checks/inference.ts';
import { timingDistributions } from '../../../core/harness/metrics.ts';
import type { Benchmark } from '../../../core/harness/result.ts';
import { pathToSave, readBaseline, writeBaseline } from '../baselines.ts';
import { runModel, type ModelContext, type WorkloadResult } from './workload.ts';

export async function benchInference(context: ModelContext): Promise<WorkloadResult> {
  const { plan } = context;
  const { baseline: baselineName, saveBaseline } = plan.run.bench ?? {};
  // Both can fail, and should before the minutes that a benchmark may take.
  const baseline = baselineName === undefined ? null : { name: baselineName, run: await readBaseline(baselineName) };
  const savedBaseline = saveBaseline === undefined ? null : await pathToSave(saveBaseline);

  const surface = await context.open(plan.run.surface);
  const { config } = plan.on[surface.name];
  const { run, tolerance } = config.shared.benchmark;
  const { warmupRuns, timedRuns } = run;
  const { outcome, report } = await runModel(context, surface, { warmupRuns, runs: timedRuns });
  const repeat = checkRepeat(outcome.generations);
  if (repeat.status === 'failed') report.warnings.push(`${repeat.message} Run "verify" before trusting these times.`);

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
