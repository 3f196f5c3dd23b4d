import type { Model, Tokenizer } from '../../model/model.ts';
import { applyModelPatch } from '../../model/patch/apply-patch.ts';
import type { Task } from '../../task.ts';
import type { Gap, Trace } from '../../trace/trace.ts';
import { promptOf } from '../evidence.ts';
import { examineTrace } from '../examine.ts';
import type { Divergence } from '../result.ts';
import { mergeModelPatches } from '../search/scope.ts';

interface ReplayableReference {
  /** Computes what the trace shows: the model itself, or that with the patches that make it match. Null if none do. */
  model: Model | null;
  /** The first stage at which the trace leaves the model for no known cause. */
  unexplained: Divergence | null;
  /** What the trace leaves unverified of the model. */
  gaps: Gap[];
}

/** Makes a trusted trace into a model, so that stages can be replayed. */
export async function referenceFromTrace(
  trace: Trace,
  model: Model,
  tokenizer: Tokenizer | null,
  task: Task,
): Promise<ReplayableReference> {
  const evidence = {
    trace,
    reference: model,
    tokenizer,
    prompt: promptOf(trace),
    files: null,
    findings: [],
    fixable: null,
  };
  const { result } = await examineTrace({ ...evidence, referenceIsCopy: true }, task);
  const isAboutTensors = ({ boundary }: { boundary: string }): boolean => boundary !== 'sampling';
  const unexplained = result.unexplained.find(isAboutTensors) ?? null;
  const { gaps } = result;
  if (unexplained || result.coverage.boundariesCompared === 0) return { model: null, unexplained, gaps: [] };
  const causes = result.causes.filter((cause) => cause.confirmed && isAboutTensors(cause));
  const distinct = causes.filter(
    (cause, index) => !causes.slice(0, index).some(({ id }) => cause.indistinguishableFrom.includes(id)),
  );
  const patches = distinct.map(({ patch }) => patch.model ?? {});
  return { model: await applyModelPatch(model, mergeModelPatches(patches)), unexplained: null, gaps };
}
