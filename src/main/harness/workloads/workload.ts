import type { HarnessRunOptions } from '../../../core/config/request.ts';
import { describeError } from '../../../core/errors.ts';
import { metricsOf } from '../../../core/harness/metrics.ts';
import type { WorkloadJudgement, SurfaceReport } from '../../../core/harness/result.ts';
import type { InferenceJob, InferenceOutcome } from '../../../core/harness/surface.ts';
import { modelsNamedIn } from '../../../core/model/patch/apply-patch.ts';
import type { Task } from '../../../core/task.ts';
import type { Trace } from '../../../core/trace/trace.ts';
import { findModel, type LocalModel } from '../local-model.ts';
import type { HarnessPlan } from '../plan.ts';
import type { Surface } from '../surfaces/surface.ts';

export interface WorkloadContext {
  plan: HarnessPlan;
  task: Task;
  /** The surface is closed when the command ends. */
  open(choice: HarnessRunOptions['surface']): Promise<Surface>;
}

export type ModelContext = WorkloadContext & { model: LocalModel };

/** The parts of a result that a workload fills. */
export type WorkloadResult = Partial<SurfaceReport & WorkloadJudgement> & { savedTrace?: Trace | null };

type Repeats = Partial<Pick<InferenceJob<LocalModel>, 'warmupRuns' | 'runs' | 'evidence'>>;

/** Runs the plan's model with that surface's config: once, unless `repeats` says otherwise. */
export async function runModel(
  { plan, model, task }: ModelContext,
  surface: Surface,
  repeats: Repeats = {},
): Promise<{ outcome: InferenceOutcome; report: SurfaceReport }> {
  const { config } = plan.on[surface.name];
  const donors = new Map<string, LocalModel>();
  for (const name of modelsNamedIn(config.model)) donors.set(name, await findModel(name, task));
  const job = { model, donors, config, warmupRuns: 0, runs: 1, evidence: 'none' as const, ...repeats };
  const outcome = await surface.runInference(job, task);
  const { kernels, widened, split, maxBindingBytes, memory } = outcome.stats;
  const report = {
    ...describeSurface(surface),
    output: outcome.generations[0].text,
    metrics: metricsOf(outcome),
    memoryStats: memory,
    cache: outcome.cache && { mode: plan.request.cacheMode, ...outcome.cache },
    kernels: { used: kernels, widened, split, maxBindingBytes },
    trace: outcome.events,
    probes: outcome.probes,
    warnings: outcome.warnings,
  };
  return { outcome, report };
}

export function describeSurface({
  name,
  deviceInfo,
  browser,
}: Surface): Pick<SurfaceReport, 'surface' | 'deviceInfo' | 'browser'> {
  return { surface: name, deviceInfo, browser };
}

/** Whether the GPU's work itself failed. A gate counts that as red, and bad input as no answer. */
export function isRunFailure(error: unknown): boolean {
  return /^(gpu|kernel)-/.test(describeError(error).code);
}
