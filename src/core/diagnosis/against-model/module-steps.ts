// Which of a trace's steps can be held against the modules of Transformers.
import type { Model } from '../../model/model.ts';
import { moduleRunnerOf, withoutDetours } from '../../model/modules/module-graph.ts';
import type { ModelSpec } from '../../model/spec.ts';
import { startingAt } from '../../model/starting-at.ts';
import { parseStepName } from '../../trace/boundaries.ts';
import type { Trace } from '../../trace/trace.ts';

/** These mean the same in every architecture. What llama.cpp computes inside a branch, and in which order, does not. */
const BRANCH_STEPS = ['input_norm', 'attention_output', 'ffn_input', 'ffn_output', 'layer_output'];

/** The steps inside a layer that no module gives. The layer's output is recorded, and any fault in them shows there. */
export function stepsInsideModules({ recordings, metadata }: Trace, { stages }: ModelSpec): string[] {
  const names = new Set(stages.map(({ name }) => name));
  const isOfLlamaCpp = metadata.runtime?.startsWith('llama.cpp');
  return [...recordings.keys()].filter((name) => {
    const { step = '', layer = null } = parseStepName(name) ?? {};
    if (layer === null) return false;
    if (isOfLlamaCpp && !BRANCH_STEPS.includes(step)) return true;
    return !names.has(name) && recordings.has(`layers.${layer}.layer_output`);
  });
}

/** The model at the trace's positions. Modules of Transformers are split only where the trace has a recording. */
export function modelForTrace(model: Model, { recordings, metadata }: Trace): Model {
  const isRecorded = (name: string): boolean => recordings.has(name);
  const joined = moduleRunnerOf(model.spec) ? { ...model, spec: withoutDetours(model.spec, isRecorded) } : model;
  return startingAt(joined, metadata.firstPosition);
}
