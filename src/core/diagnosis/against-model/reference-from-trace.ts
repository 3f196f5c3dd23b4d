import type { Model, Tokenizer } from '../../model/model.ts';
import { applyModelPatch } from '../../model/patch/apply-patch.ts';
import type { Task } from '../../task.ts';
import type { Trace } from '../../trace/trace.ts';
import { examineTrace, promptOf } from '../examine.ts';
import { mergeModelPatches } from '../search/scope.ts';

/**
 * A model that computes what a trusted trace shows, so that stages can be replayed: `model` itself where the trace
 * matches it, or `model` with the patches that make it match. Null where no known patch does.
 */
export async function referenceFromTrace(
  trace: Trace,
  model: Model,
  tokenizer: Tokenizer | null,
  task: Task,
): Promise<Model | null> {
  const evidence = {
    trace,
    reference: model,
    tokenizer,
    prompt: promptOf(trace),
    files: null,
    findings: [],
    mendable: null,
  };
  const { result } = await examineTrace({ ...evidence, referenceIsCopy: true }, task);
  const isAboutTensors = ({ boundary }: { boundary: string }): boolean => boundary !== 'sampling';
  if (result.verdict === 'inconclusive' || result.unexplained.some(isAboutTensors)) return null;
  const causes = result.causes.filter((cause) => cause.confirmed && isAboutTensors(cause));
  const distinct = causes.filter(
    (cause, index) => !causes.slice(0, index).some(({ id }) => cause.indistinguishableFrom.includes(id)),
  );
  return applyModelPatch(model, mergeModelPatches(distinct.map(({ patch }) => patch.model ?? {})));
}
