import { describeError } from '../../../core/errors.ts';
import { hasErrors } from '../../../core/formats/finding.ts';
import { checkOutput } from '../../../core/harness/checks/collapse.ts';
import { checkArtifact, checkDecode, checkReference, checkRepeat } from '../../../core/harness/checks/inference.ts';
import { check, skippedCheck } from '../../../core/harness/result.ts';
import type { InferenceOutcome } from '../../../core/harness/surface.ts';
import type { DenseRecording } from '../../../core/trace/trace.ts';
import { runCheck } from '../../integrity/run-check.ts';
import { diagnoseRun, referenceModel } from '../reference.ts';
import { describeSurface, isRunFailure, runModel, type ModelContext, type WorkloadResult } from './workload.ts';

const RUN_CHECKS = ['reference', 'decode', 'repeat', 'output'];
const OVERRIDES_NOTE =
  'The overrides under "model" apply to the CPU reference too. To judge them against the model as it is, run "diagnose".';
const COLLAPSE_NOTE =
  'The CPU reference collapses too, so look to the weights, the settings or the prompt. Run "diagnose" against the source.';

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
    ran = await runModel(context, surface, { evidence: 'both' });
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
  const failed = checks.filter(({ status }) => status === 'failed');
  // Where the GPU is right and the text alone is bad, these checks cannot say what kind of fault it is.
  const isRuntimeFault = failed.some(({ name }) => name !== 'output');
  const warnings = [...report.warnings, ...diagnosis.coverage.skipped.map((what) => `Not checked. ${what}`)];
  if (Object.keys(config.model).some((key) => key !== 'precision')) warnings.push(OVERRIDES_NOTE);
  if (failed.length > 0 && !isRuntimeFault) warnings.push(COLLAPSE_NOTE);
  return {
    ...report,
    warnings,
    findings,
    checks,
    classification: isRuntimeFault ? (diagnosis.classification ?? 'numerics') : null,
    firstDivergence: diagnosis.firstDivergence ?? decode.divergence,
    causes: diagnosis.causes,
    savedTrace: failed.length > 0 ? trace : outcome.trace,
  };
}
