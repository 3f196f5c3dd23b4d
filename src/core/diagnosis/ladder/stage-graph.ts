import { networkFor, type Model, type Network } from '../../model/model.ts';
import { embeddingStage, headStages, layerStages, type Stage } from '../../reference/stages.ts';
import { sameItems } from '../arrays.ts';

/** A stage in both phases. `decode` is null where decode steps compute it as prefill does. */
export interface PhasedStage {
  prefill: Stage;
  decode: Stage | null;
}

const graphs = new WeakMap<Network, Map<string, Stage>>();

/** Builds only the layer that is asked for: a search makes thousands of patched models, and runs little of each. */
function stageOf(network: Network, name: string): Stage {
  const graph = graphs.get(network) ?? new Map<string, Stage>();
  graphs.set(network, graph);
  if (!graph.has(name)) {
    const layer = /^layers\.(\d+)\./.exec(name)?.[1];
    const outside = (): Stage[] => (name === 'embeddings' ? [embeddingStage(network)] : headStages(network));
    for (const stage of layer === undefined ? outside() : layerStages(network, Number(layer))) {
      graph.set(stage.name, stage);
    }
  }
  return graph.get(name) as Stage;
}

export function phasedStage(model: Model, name: string): PhasedStage {
  const prefill = stageOf(model, name);
  const decode = stageOf(networkFor(model, 'decode'), name);
  return { prefill, decode: sameStage(prefill, decode) ? null : decode };
}

function sameStage(first: Stage | null, second: Stage | null): boolean {
  if (first === second || !first || !second) return first === second;
  return (
    first.kind === second.kind &&
    first.inF16 === second.inF16 &&
    sameItems(first.weights, second.weights) &&
    JSON.stringify(first.settings) === JSON.stringify(second.settings)
  );
}

/** Whether the two give the same output for the same input. */
export function samePhasedStage(first: PhasedStage, second: PhasedStage): boolean {
  return sameStage(first.prefill, second.prefill) && sameStage(first.decode, second.decode);
}

/** The stage `name` and all that it is computed from, in the order they run, back to but without any `isKnown`. */
export function stagesBehind(model: Model, name: string, isKnown: (name: string) => boolean): Stage[] {
  const found = new Map<string, Stage>();
  const visit = (current: string): void => {
    const stage = stageOf(model, current);
    for (const input of stage.inputs) {
      if (!found.has(input) && !isKnown(input)) visit(input);
    }
    found.set(current, stage);
  };
  visit(name);
  return [...found.values()];
}
