// The tensors of a stored diagnosis: those that were kept, and the others by making the run again.
import type { DiagnosisRequest, DiagnosisResult, StageResult, TraceRole } from '../../core/diagnosis/result.ts';
import { FaultlineError } from '../../core/errors.ts';
import {
  fitWhole,
  isStoredUnder,
  recordedStages,
  TRACE_ROLES,
  tracesNear,
  wholeTraces,
  type RunTraces,
} from '../../core/history/kept-traces.ts';
import type { Run } from '../../core/history/run.ts';
import type { Task } from '../../core/task.ts';
import { readTraceFile } from '../../core/trace/trace-file.ts';
import type { Trace } from '../../core/trace/trace.ts';
import { fileSource } from '../files/disk.ts';
import { changeSince } from '../files/stamp.ts';
import { LARGEST_TRACE_BYTES, largestCopy } from '../history/budget.ts';
import { trimCaches } from '../history/caches.ts';
import { fromHistory, unlessHistoryError } from '../history/database.ts';
import { openHistory } from '../history/history.ts';
import { withRedactedMetadata } from '../history/trace-files.ts';
import { fingerprintOf } from './fingerprint.ts';
import { asFiles, type Recipe } from './recipe.ts';
import type { CandidateRunner } from './run-candidate.ts';

export type StoredDiagnosis = Run<DiagnosisRequest, DiagnosisResult>;

interface Wanted {
  stage: string;
  against: Exclude<TraceRole, 'candidate'>;
  /** Whether every stage of the candidate is needed, and not only that one. */
  isCandidateWhole?: boolean;
}

const SIDES = { candidate: "the candidate's run", expected: 'the replay', reference: "the reference's own run" };

/** The candidate's trace, and the one that it is held against. Both hold `stage`, with the values that were judged. */
export async function recallTraces(
  run: StoredDiagnosis,
  { stage, against, isCandidateWhole = false }: Wanted,
  runCandidate: CandidateRunner | undefined,
  task: Task,
): Promise<[candidate: Trace, other: Trace]> {
  const judged = run.result?.stages.find(({ name }) => name === stage);
  if (run.request.layers !== undefined && judged?.status === 'unverified' && judged.error === null) {
    throw new FaultlineError('no-recording', `${stage} was not judged. Run the diagnosis again with its layer chosen.`);
  }
  const history = openHistory();
  const candidate = await readKept(run, 'candidate', stage, isCandidateWhole);
  const other = await readKept(run, against, stage, false);
  if (candidate && other) return [candidate, other];

  const recipe = history.recipeOf<Recipe>(run.id);
  const role = candidate ? against : 'candidate';
  if (!recipe || !(stage in recipe.checksums[role] && stage in recipe.checksums[against])) {
    const hasOthers = recipe ? stage in recipe.checksums.candidate : candidate && history.tracePath(run.id, against);
    const remedy = hasOthers ? 'Choose the other kind of reference above.' : 'Run the diagnosis again.';
    const side = SIDES[hasOthers ? against : role];
    throw new FaultlineError('no-recording', `${stage} of ${side} is not stored with this run. ${remedy}`);
  }
  const needed = isCandidateWhole ? Object.keys(recipe.checksums.candidate) : [stage];
  const isEnough = (traces: RunTraces): boolean =>
    isAsJudged(recipe, traces, against, stage) && needed.every((name) => isAsJudged(recipe, traces, 'candidate', name));
  const how = { isEnough, runCandidate, keeps: keepsNear(run, recipe, stage) };
  const traces = await recompute(run, forStage(recipe, run, judged), how, task);

  const asJudged = stagesAsJudged(run, recipe, traces);
  const isWhole = isEveryStage(asJudged, recipe) && fitWhole(traces, largestCopy());
  const copies = isWhole ? wholeTraces(traces) : tracesNear(traces, asJudged, stage, largestCopy());
  fromHistory(() => history.addRecomputed(run.id, asFiles(copies)));
  await trimCaches(history).catch(unlessHistoryError);
  return [await withRedactedMetadata(traces.candidate, history.redactor()), traces[against]];
}

/**
 * Stores all the tensors of a diagnosis, for those who will not have its files: a bundle's reader, or an investigation
 * after its fix. Returns why it could not, or null.
 */
export async function completeTraces(run: Run, task: Task): Promise<string | null> {
  const history = openHistory();
  const recipe = history.recipeOf<Recipe>(run.id);
  const lacks = (role: TraceRole): boolean =>
    Object.keys(recipe?.checksums[role] ?? {}).length > 0 && !history.tracePath(run.id, role);
  if (!recipe || !TRACE_ROLES.some(lacks)) return null;
  if (recipe.traceBytes > LARGEST_TRACE_BYTES) return `The tensors of run ${run.id} are too large to keep whole.`;
  const diagnosis = run as StoredDiagnosis;
  if (diagnosis.result?.reference.fetched) return `The tensors of run ${run.id} would need its weights fetched again.`;
  const isEnough = (traces: RunTraces): boolean => isEveryStage(stagesAsJudged(diagnosis, recipe, traces), recipe);
  try {
    const traces = await recompute(diagnosis, recipe, { isEnough, keeps: () => true }, task);
    history.addRecomputed(run.id, asFiles(wholeTraces(traces)));
    return null;
  } catch (error) {
    if (error instanceof FaultlineError && error.code === 'not-recomputable') return error.details.reason as string;
    throw error;
  }
}

/** One cell is not worth fetching every layer for. */
function forStage(recipe: Recipe, { result }: StoredDiagnosis, stage: StageResult | undefined): Recipe {
  if (!result?.reference.fetched || !result.shape || !stage) return recipe;
  // A few samples of a layer's input are nothing to start from.
  if (result.stages.some(({ sampled }) => sampled)) return recipe;
  const layer = stage.layer ?? (stage.name === 'embeddings' ? 0 : result.shape.layers - 1);
  return { ...recipe, request: { ...recipe.request, layers: String(layer) } };
}

async function readKept(run: StoredDiagnosis, role: TraceRole, stage: string, isWhole: boolean): Promise<Trace | null> {
  for (const stored of run.traces) {
    const path = openHistory().tracePath(run.id, stored.role);
    if (!path || !(isWhole ? stored.role === role : isStoredUnder(stored.role, role))) continue;
    const trace = await readTraceFile(await fileSource(path), (name) => isWhole || name === stage);
    if (trace.recordings.has(stage)) return trace;
  }
  return null;
}

function isAsJudged({ checksums }: Recipe, traces: RunTraces, role: TraceRole, stage: string): boolean {
  const recording = traces[role].recordings.get(stage);
  return checksums[role][stage] === (recording && fingerprintOf(recording).checksum);
}

function stagesAsJudged({ result }: StoredDiagnosis, recipe: Recipe, traces: RunTraces): string[] {
  const stages = result ? recordedStages(result, traces) : [];
  return stages.filter((stage) => TRACE_ROLES.every((role) => isAsJudged(recipe, traces, role, stage)));
}

function isEveryStage(stages: string[], { checksums }: Recipe): boolean {
  return stages.length === Object.keys(checksums.candidate).length;
}

interface Recomputing {
  isEnough: (traces: RunTraces) => boolean;
  runCandidate?: CandidateRunner;
  keeps: (stage: string) => boolean;
}

/** About as many stages around `centre` as the history will take. */
function keepsNear(
  { result }: StoredDiagnosis,
  { checksums, traceBytes }: Recipe,
  centre: string,
): Recomputing['keeps'] {
  const stages = (result?.stages ?? []).map(({ name }) => name).filter((name) => name in checksums.candidate);
  const reach = (stages.length * largestCopy()) / (TRACE_ROLES.length * traceBytes);
  return (stage) => reach >= stages.length || Math.abs(stages.indexOf(stage) - stages.indexOf(centre)) <= reach / 2;
}

async function recompute(run: StoredDiagnosis, recipe: Recipe, how: Recomputing, task: Task): Promise<RunTraces> {
  const { diagnose } = await import('./run-diagnosis.ts');
  const services = { runCandidate: recipe.ranInWindow ? how.runCandidate : undefined, keeps: how.keeps };
  const told: Task = {
    ...task,
    onFinding: undefined,
    onProgress: (progress) => task.onProgress?.({ ...progress, label: `Computing the run again: ${progress.label}` }),
  };
  let obstacle = '';
  for (const request of waysToRepeat(run, recipe)) {
    const change = await changeOfFiles(run, request);
    if (change) {
      obstacle = `${change} since.`;
      continue;
    }
    try {
      const { traces } = await diagnose(request, services, told);
      if (how.isEnough(traces)) return traces;
      obstacle = 'the same request now gives other values than those that were judged.';
    } catch (error) {
      task.signal?.throwIfAborted();
      if (!(error instanceof FaultlineError)) throw error;
      obstacle = `the run now fails. ${error.message}`;
    }
  }
  const reason = `Run ${run.id} did not keep all its tensors, and they cannot be computed again: ${obstacle}`;
  throw new FaultlineError('not-recomputable', `${reason} Run the diagnosis again.`, { reason });
}

/** A copy of the candidate's trace stands in for a file that has changed, and spares a runtime from being started. */
function waysToRepeat({ id, result }: StoredDiagnosis, { request }: Recipe): DiagnosisRequest[] {
  const copy = openHistory().tracePath(id, 'candidate');
  if (!copy) return [request];
  const wasRun = result?.candidate.kind === 'model' || request.with !== undefined;
  if (!wasRun) return [request, { ...request, candidate: copy }];
  const { reference, adapter, nameMap, referenceEngine, trustRemoteCode, layers } = request;
  const model = request.model ?? (request.with === 'onnx' || reference === '' ? undefined : request.candidate);
  return [{ candidate: copy, reference, model, adapter, nameMap, referenceEngine, trustRemoteCode, layers }, request];
}

function changeOfFiles({ id }: StoredDiagnosis, request: DiagnosisRequest): Promise<string | null> {
  const paths = [request.candidate, request.reference, request.model, request.adapter];
  return changeSince((openHistory().stampsOf(id) ?? []).filter(({ path }) => paths.includes(path)));
}
