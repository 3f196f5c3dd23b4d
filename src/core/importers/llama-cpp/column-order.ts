// llama.cpp computes with the weights as its file orders them, so some steps' columns are in another order than ours.
import type { Blueprint } from '../../model/graph/decoder.ts';
import type { StageSpec } from '../../model/spec.ts';
import type { Place, Tiling } from '../../model/weights/layout.ts';
import { tensorsFor } from '../../model/weights/tensor-names.ts';
import { untiledIndex } from '../../model/weights/tiled-order.ts';
import { parseStepName } from '../../trace/boundaries.ts';
import type { Recording } from '../../trace/trace.ts';
import { isQueryOrKey, moveColumns, unpair } from '../recordings.ts';
import type { LoggedTensor } from './parse-log.ts';

/** Puts each step's columns into Hugging Face's order. `pairedHeadDim` counts only where there is no model to ask. */
export function restoreColumnOrder(
  recordings: Map<string, Recording>,
  pairedHeadDim: number | undefined,
  model: Blueprint | undefined,
): void {
  for (const [name, recording] of recordings) {
    const queries = `layers.${parseStepName(name)?.layer}.q_proj.weight`;
    const headDim = model ? placeOf(model, queries)?.pairedHeadDim : pairedHeadDim;
    const stage = model?.spec.stages.find((each) => each.name === name);
    const tiling = model && tilingOf(model, stage);
    if (headDim && headDim % 2 === 0 && isQueryOrKey(name) && recording.width % headDim === 0) {
      recordings.set(name, unpair(recording, headDim));
    } else if (tiling) {
      const untiled = moveColumns(recording, (column) => untiledIndex(column, tiling));
      recordings.set(name, untiled);
    }
  }
}

function placeOf({ layout }: Blueprint, weight: string): Place | undefined {
  return layout.weights.has(weight) ? tensorsFor(layout, weight, 'gguf')[0].place : undefined;
}

/** That of the stage's own matrix, or else of the next one that reads its values. */
function tilingOf(model: Blueprint, stage: StageSpec | undefined): Tiling | undefined {
  if (!stage) return undefined;
  if (['linear', 'convolution'].includes(stage.operation)) return placeOf(model, stage.weights[0])?.tiledOutputs;
  const next = model.spec.stages.find(({ inputs }) => inputs.includes(stage.name));
  if (next?.operation === 'linear') return placeOf(model, next.weights[0])?.tiledInputs;
  return next?.operation === 'norm' || next?.operation === 'activation' ? tilingOf(model, next) : undefined;
}

/** The size of a head, where a log shows that RoPE turns neighbouring values. */
export function loggedPairedHeadDim(tensors: LoggedTensor[]): number | undefined {
  return rotatesNeighbours(tensors) ? tensors.find(({ op }) => op === 'ROPE')?.shape[0] : undefined;
}

/** RoPE keeps the length of each pair, so it shows whether a head's first two values are one. */
function rotatesNeighbours(tensors: LoggedTensor[]): boolean {
  const at = tensors.findIndex(({ op }) => op === 'ROPE');
  const after = tensors[at];
  const before = after && tensors.slice(0, at).findLast(({ name }) => name === after.sources[0]);
  if (!before) return false;
  const length = ({ values }: LoggedTensor, index: number): number =>
    Math.hypot(values.get(index) ?? NaN, values.get(index + 1) ?? NaN);
  const starts = [...after.values.keys()].filter(
    (index) => index % after.shape[0] === 0 && length(before, index) > 0.01,
  );
  // YaRN also scales every pair, by one factor.
  const ratios = starts.map((index) => length(after, index) / length(before, index));
  return ratios.length > 0 && ratios.every((ratio) => Math.abs(ratio / ratios[0] - 1) < 0.03);
}
