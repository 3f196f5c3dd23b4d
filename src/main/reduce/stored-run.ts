// Opens a diagnosis in history again: its traces, and the model that it replayed them with.
import { existsSync } from 'node:fs';
import { resolve } from 'node:path';
import { modelForTrace } from '../../core/diagnosis/against-model/module-steps.ts';
import { inScalesOf } from '../../core/diagnosis/judging/runtime-noise.ts';
import { withCandidateWeights } from '../../core/diagnosis/judging/runtime-noise.ts';
import { DIAGNOSIS_RUN, type DiagnosisRequest, type DiagnosisResult } from '../../core/diagnosis/result.ts';
import { FaultlineError } from '../../core/errors.ts';
import type { FailedRun } from '../../core/reduce/reproducer.ts';
import { reducibleStage } from '../../core/reduce/request.ts';
import type { Task } from '../../core/task.ts';
import { inspectFiles } from '../diagnosis/candidate-files.ts';
import { locateSide, openReference, type CheckedModel, type Located } from '../diagnosis/open-side.ts';
import { recallTraces, type StoredDiagnosis } from '../diagnosis/recall-traces.ts';
import { openHistory } from '../history/history.ts';
import { withFileStates } from '../history/run-stamps.ts';
import { openModel } from '../models/resolve.ts';

export interface StoredRun extends FailedRun {
  id: string;
  request: DiagnosisRequest;
  reference: CheckedModel;
  /** The files that the runtime loaded, where the request names them. */
  loaded: Located | null;
}

export async function openStoredRun(idOrLast: string, task: Task): Promise<StoredRun> {
  const run = await requireDiagnosis(idOrLast);
  const { id, request, result } = run;
  const wrong = reducibleStage(result);
  if (!wrong) throw notReducible(whyNoOperation(result));
  if (result.reference.fetched) {
    throw notReducible(`Run ${id} fetched only parts of its reference. Download that, and run the diagnosis again.`);
  }
  const wanted = { stage: wrong.name, against: 'expected', isCandidateWhole: true } as const;
  const [candidate, expected] = await recallTraces(run, wanted, undefined, task).catch(whereNotKept(id));
  const replayed = expected.recordings.get(wrong.name);
  if (replayed?.kind !== 'dense' || !candidate.tokens) throw notReducible(`Run ${id} kept no replay. Run it again.`);

  const locateAsThen = (given: string): Promise<Located> => locateSide(asGivenThen(given, run), task);
  const adapter = request.adapter && asGivenThen(request.adapter, run);
  const reference = await openReference(await locateAsThen(request.reference), { ...request, adapter }, task);
  const ranItself = result.candidate.kind === 'model' || (request.with && request.with !== 'onnx');
  const named = request.model ?? (ranItself ? request.candidate : undefined);
  const loaded = named === undefined ? null : await locateAsThen(named);
  const files = loaded && (await inspectFiles(loaded, reference, request, task).catch(unlessUnread))?.files;
  const model = files
    ? withCandidateWeights(inScalesOf(files, reference.model), files, files.correct).model
    : reference.model;
  return {
    id,
    request,
    result,
    wrong,
    cause: result.causes.find((cause) => cause.confirmed && cause.id === wrong.cause),
    candidate: { ...candidate, tokens: candidate.tokens },
    replayed,
    model: modelForTrace(model, candidate),
    openModel: (path) => openModel(path, task),
    reference,
    loaded,
  };
}

function whereNotKept(id: string): (error: unknown) => never {
  return (error) => {
    const isNotKept = error instanceof FaultlineError && error.code === 'no-recording';
    throw isNotKept ? notReducible(`The traces of run ${id} are no longer kept. Run it again.`) : error;
  };
}

/** As in the diagnosis, the reference's weights stand in for those that only the runtime reads. */
function unlessUnread(error: unknown): null {
  if (error instanceof FaultlineError && error.code.startsWith('unsupported-')) return null;
  throw error;
}

/** A relative path starts from the folder that the diagnosis ran in. */
function asGivenThen(given: string, { environment }: StoredDiagnosis): string {
  const path = resolve(environment.folder, given);
  return given !== 'demo' && existsSync(path) ? path : given;
}

/** An imported run is refused, as its request is someone else's and may ask to run their code. */
async function requireDiagnosis(idOrLast: string): Promise<StoredDiagnosis & { result: DiagnosisResult }> {
  const history = openHistory();
  const id = idOrLast === 'last' ? history.listRuns({ kind: DIAGNOSIS_RUN, limit: 1 }).at(0)?.id : idOrLast;
  if (id === undefined) throw new FaultlineError('no-such-run', 'There is no diagnosis yet. Run "faultline diagnose".');
  const [run] = await withFileStates(history, [history.requireRun<DiagnosisRequest, DiagnosisResult>(id)]);
  const { result, files, change } = run;
  if (run.kind !== DIAGNOSIS_RUN || !result) {
    throw notReducible(`Run ${run.id} is no finished diagnosis. Give the ID that "faultline diagnose" printed.`);
  }
  if (files === 'changed') throw new FaultlineError('file-changed', `Since run ${run.id}, ${change}. Run it again.`);
  if (files === 'unknown') throw notReducible(`Run ${run.id} has no record of its files here. Run it again.`);
  return { ...run, result };
}

function whyNoOperation({ verdict, server, reference }: DiagnosisResult): string {
  if (verdict !== 'diverged') return `The verdict is ${verdict}, so there is no fault to reduce.`;
  if (server) return "A server's answers show no operation. Diagnose the served file, and choose its runtime (--with).";
  if (reference.kind !== 'model') return 'A reproducer needs weights. Diagnose with the source model as --reference.';
  return 'No operation gave wrong values: the fault is in the tokens, the sampling or the files. Share the diagnosis itself.';
}

function notReducible(message: string): FaultlineError {
  return new FaultlineError('not-reducible', message);
}
