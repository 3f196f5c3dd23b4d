import { describeError } from '../../../core/errors.ts';
import { checkOutput } from '../../../core/harness/checks/collapse.ts';
import { checkArtifact, checkDecode, checkReference, checkRepeat } from '../../../core/harness/checks/inference.ts';
import { check, skippedCheck } from '../../../core/harness/result.ts';
import type { InferenceOutcome } from '../../../core/harness/surface.ts';
import { hasErrors } from '../../../core/integrity/finding.ts';
import type { DenseRecording } from '../../../core/trace/trace.ts';
import { runCheck } from '../../integrity/run-check.ts';
import { diagnoseRun, referenceModel } from '../reference.ts';
import { describeSurface, isRunFailure, runModel, type ModelContext, type WorkloadResult } from './workload.ts';

const RUN_CHECKS = ['reference', 'decode', 'repeat', 'output'];

export async function verifyInference(context: ModelContext): Promise<WorkloadResult> {
  const { plan, model, task } = context;
  const surface = await context.open(plan.run.surface);
  const { findings } = await runCheck({ path: model.path }, task);
  const artifact = checkArtifact(findings);
  if (hasErrors(findings)) {
    const checks = [artifact, ...RUN_CHECKS.map((name) => skippedCheck(name, 'Damaged files are not run.'))];
    return { ...describeSurface(surface), findings, checks, classification: 'artifact' };
  }

  let ran: Awaited<ReturnType<typeof runModel>>;
  try {
    ran = await runModel(context, surface, { runs: 2, evidence: 'both' });
  } catch (error) {
    if (!isRunFailure(error)) throw error;
    const { code, message } = describeError(error);
    const skipped = RUN_CHECKS.map((name) => skippedCheck(name, 'The run did not finish.'));
    const checks = [artifact, check('run', false, `The run failed (${code}): ${message}`), ...skipped];
    return { ...describeSurface(surface), findings, checks, classification: 'numerics' };
  }

  const { outcome, report } = ran;
  const { generation, trace, prefillTrace } = outcome.evidence as NonNullable<InferenceOutcome['evidence']>;
  const { config } = plan.on[surface.name];
  const reference = await referenceModel(model, config, task);
  const diagnosis = await diagnoseRun(trace, reference, task);
  const decode = checkDecode(trace, prefillTrace);
  const checks = [
    artifact,
    checkReference(diagnosis),
    decode.check,
    checkRepeat([...outcome.generations, generation]),
    checkOutput(generation, trace.recordings.get('logits') as DenseRecording, await reference.tokenizer()),
  ];
  const hasFailed = checks.some(({ status }) => status === 'failed');
  const overridden = Object.keys(config.model).length > 0 ? [OVERRIDES_NOTE] : [];
  return {
    ...report,
    warnings: [...report.warnings, ...overridden, ...diagnosis.coverage.skipped.map((what) => `Not checked. ${what}`)],
    findings,
    checks,
    classification: hasFailed ? (diagnosis.classification ?? 'numerics') : null,
    firstDivergence: diagnosis.firstDivergence ?? decode.divergence,
    causes: diagnosis.causes,
    savedTrace: hasFailed ? trace : outcome.trace,
  };
}

const OVERRIDES_NOTE =
  'The overrides under "model" apply to the CPU reference too. To judge them against the model as it is, run "diagnose".';
