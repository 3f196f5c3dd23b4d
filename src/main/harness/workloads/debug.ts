import { runModel, type ModelContext, type WorkloadResult } from './workload.ts';

export async function debugInference(context: ModelContext): Promise<WorkloadResult> {
  const { outcome, report } = await runModel(context, await context.open(context.plan.run.surface));
  return { ...report, savedTrace: outcome.trace };
}
