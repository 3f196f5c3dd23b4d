// `diagnose MODEL --with RUNTIME`: the candidate is that runtime's trace of the model.
import type { DiagnosisRequest } from '../../core/diagnosis/result.ts';
import { FaultlineError } from '../../core/errors.ts';
import { once } from '../../core/once.ts';
import { isRuntime, type Runtime } from '../../core/runtime/runtimes.ts';
import { examineRows, type WorstRow } from './examine-batch.ts';
import { examineCandidate, type Examined, type Setting } from './examine-candidate.ts';
import { readReferenceTrace, type Located } from './open-side.ts';
import { recordRuntime, refuseStrayOptions } from './record-runtime.ts';

/** Undefined where the candidate is a trace, or runs on our own engines. */
export function runtimeOf(request: DiagnosisRequest, candidate: Located): Runtime | undefined {
  const runtime = request.with;
  if (runtime !== undefined && !isRuntime(runtime)) {
    throw new FaultlineError('usage', `There is no runtime "${runtime}".`);
  }
  refuseStrayOptions(runtime, request);
  if (runtime && candidate.kind === 'trace') {
    throw new FaultlineError('usage', `${candidate.name} is a trace, and --with runs a model. Leave it out.`);
  }
  if (runtime && (request.engine ?? 'auto') !== 'auto') {
    throw new FaultlineError('usage', '--engine and --with both say what runs the model. Give one of them.');
  }
  return runtime;
}

/** The model as a trace, which is recorded when it is first read: after its files have been checked. */
export function recordedSide(
  model: Located,
  runtime: Runtime,
  { request, config, reference, task }: Omit<Setting, 'reference'> & Partial<Pick<Setting, 'reference'>>,
): Located {
  const read = once(async () => {
    const source = reference && 'model' in reference ? reference.model : undefined;
    const options = { nameMap: request.nameMap, prompt: request.prompt };
    const followed = reference && !source ? await readReferenceTrace(reference, options, task) : undefined;
    return recordRuntime({ runtime, path: model.path, request, config, reference: source, followed }, task);
  });
  return { ...model, kind: 'trace', read };
}

/** The errors of weights that a runtime loads and we do not read. */
const UNREAD = /^unsupported-(format|type|architecture|setting)$/;

/** A model that a runtime is to run is replayed with its own weights, or where we cannot read them, the reference's. */
export async function examineInRuntime(
  candidate: Located,
  loaded: Located | null,
  setting: Setting,
): Promise<WorstRow> {
  const runtime = setting.request.with;
  if (!runtime) return examineRows(candidate, loaded, setting);
  const side = recordedSide(candidate, runtime, setting);
  let reason = 'Faultline does not read the weights of an ONNX file.';
  try {
    if (loaded || runtime !== 'onnx') {
      return { examined: await examineCandidate(side, loaded ?? candidate, setting), setting };
    }
  } catch (error) {
    if (loaded || !(error instanceof FaultlineError) || !UNREAD.test(error.code)) throw error;
    reason = error.message;
  }
  const examined = await examineCandidate(side, null, setting);
  examined.result.warnings.push(
    `The files were not checked, and the reference's weights stood in for theirs. ${reason}`,
  );
  return { examined, setting };
}

/** A control proves something only in the candidate's own runtime. */
export async function examineControl(control: Located, setting: Setting): Promise<Examined> {
  if (control.kind === 'trace' || !setting.request.with) return examineCandidate(control, null, setting);
  return (await examineInRuntime(control, null, setting)).examined;
}
