import type { SurfaceName } from '../../../core/config/request.ts';
import { describeError } from '../../../core/errors.ts';
import { sameJson } from '../../../core/formats/json.ts';
import { judgeParity, type SurfaceRun } from '../../../core/harness/checks/parity.ts';
import { check, type SurfaceReport } from '../../../core/harness/result.ts';
import type { InferenceOutcome } from '../../../core/harness/surface.ts';
import { diagnoseRun, referenceModel } from '../reference.ts';
import { describeSurface, isRunFailure, runModel, type ModelContext, type WorkloadResult } from './workload.ts';

const SHARED_FAULT_NOTE = 'Both surfaces diverge from the CPU reference. Verify the "inference" workload to see where.';

export async function compareSurfaces(context: ModelContext): Promise<WorkloadResult> {
  const { plan, model, task } = context;
  const surfaces = [await context.open('node'), await context.open('browser')];
  const { config } = plan.shared;
  const reference = await referenceModel(model, config, task);
  const { activations = 'f32', kvCache = 'f32' } = config.model.precision ?? {};
  const asked = { sampling: config.inference.sampling, precision: activations, kvPrecision: kvCache };
  const runs: SurfaceRun[] = [];
  const reports: SurfaceReport[] = [];
  const failures: string[] = [];

  for (const surface of surfaces) {
    try {
      const { outcome, report } = await runModel(context, surface, { evidence: 'generation' });
      const { generation, trace: recorded } = outcome.evidence as NonNullable<InferenceOutcome['evidence']>;
      // Each is held to what both were asked for, not to what a patch for it alone claims.
      const trace = { ...recorded, metadata: { ...recorded.metadata, ...asked } };
      const diagnosis = await diagnoseRun(trace, reference, task);
      const { promptTokens } = outcome;
      runs.push({ surface: surface.name, promptTokens, generatedTokens: generation.tokens, trace, diagnosis });
      reports.push(report);
    } catch (error) {
      if (!isRunFailure(error)) throw error;
      failures.push(`The run on the ${surface.name} surface failed: ${describeError(error).message}`);
    }
  }
  if (failures.length > 0) {
    const classification = runs.length > 0 ? 'surface-parity' : 'numerics';
    return {
      ...describeSurface(surfaces[0]),
      ...reports[0],
      checks: [check('run', false, failures.join(' '))],
      classification,
    };
  }

  const [node, browser] = reports;
  const samplingSettings = (surface: SurfaceName): unknown => {
    const { inference, model: patch } = plan.on[surface].config;
    return [inference.sampling, inference.generation, patch.eosTokenIds];
  };
  const sharedFault = runs.every(({ diagnosis }) => diagnosis.verdict === 'diverged') ? [SHARED_FAULT_NOTE] : [];
  return {
    ...node,
    ...judgeParity([runs[0], runs[1]], sameJson(samplingSettings('node'), samplingSettings('browser'))),
    browser: browser.browser,
    cache: browser.cache,
    surfaces: { node, browser },
    warnings: [...new Set([...node.warnings, ...browser.warnings, ...sharedFault])],
  };
}
