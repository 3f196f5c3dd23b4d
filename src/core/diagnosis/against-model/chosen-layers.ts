// `--layers`: only some layers are judged, each from the input that the trace recorded. No other layer's weights are
// read, so the reference makes no run of its own.
import { integers } from '../../compute/arrays.ts';
import { FaultlineError } from '../../errors.ts';
import type { Model } from '../../model/model.ts';
import type { ModelSpec, StageSpec } from '../../model/spec.ts';
import type { Weight } from '../../model/weight.ts';
import { splitWeightName } from '../../model/weights/tensor-names.ts';
import type { DenseRecording, Gap, Trace } from '../../trace/trace.ts';
import { numbered } from '../../wording.ts';
import { holdsNonFinite } from '../judging/non-finite.ts';
import type { JudgedStage } from '../judging/walk.ts';
import type { StageResult } from '../result.ts';
import type { FittedTrace } from './fit-trace.ts';

export const ALL_LAYERS = 'all';

/** Of "0-3,10" or "all", ascending. */
export function parseLayers(text: string, { layerCount }: Pick<ModelSpec, 'layerCount'>): number[] {
  if (text.trim() === ALL_LAYERS) return integers(0, layerCount - 1);
  const layers = text.split(',').flatMap((part) => {
    const [, first, last = first] = /^\s*(\d+)\s*(?:-\s*(\d+)\s*)?$/.exec(part) ?? [];
    if (Number(first) <= Number(last) && Number(last) < layerCount) return integers(Number(first), Number(last));
    const remedy = `Give numbers from 0 to ${layerCount - 1}, as in 0-3,10, or "${ALL_LAYERS}".`;
    throw new FaultlineError('usage', `--layers cannot take "${part}". ${remedy}`);
  });
  return [...new Set(layers)].sort((one, other) => one - other);
}

/** The embeddings are always judged, and the head along with the last layer. */
export function chosenStages({ stages, layerCount }: ModelSpec, layers: readonly number[]): StageSpec[] {
  const firstInLayer = stages.findIndex(({ layer }) => layer !== null);
  return stages.filter(({ layer }, index) =>
    layer === null ? index < firstInLayer || layers.includes(layerCount - 1) : layers.includes(layer),
  );
}

/** To read a weight of any other layer is a `bad-patch`, so that a search passes over the causes that need one. */
export function confinedTo(model: Model, layers: readonly number[]): Model {
  function confined(weight: Weight): Weight {
    const { layer } = splitWeightName(weight.name);
    if (layer === null || layers.includes(layer)) return weight;
    const message = `The weights of layer ${layer} are needed, and --layers leaves it out.`;
    const refuse = (): Promise<never> => Promise.reject(new FaultlineError('bad-patch', message, { leftOut: layer }));
    return { ...weight, readPacked: refuse, readRows: refuse };
  }
  return { ...model, weights: new Map(model.weights.entries().map(([name, weight]) => [name, confined(weight)])) };
}

export function embeddingsOf(model: Model): Model {
  const { spec } = model;
  const stages = spec.stages.slice(0, spec.stages.findIndex(({ name }) => name === 'embeddings') + 1);
  return { ...model, spec: { ...spec, stages } };
}

/** Only the chosen layers' recordings, and as `sequence.given` those that they start from. */
export function fitToLayers(fitted: FittedTrace, spec: ModelSpec, layers: number[]): FittedTrace {
  const chosen = new Map(chosenStages(spec, layers).map((stage) => [stage.name, stage]));
  const recordings = new Map(fitted.recordings.entries().filter(([name]) => chosen.has(name)));
  const given = new Map<string, DenseRecording>();
  const needed = new Set(recordings.keys());
  for (const name of needed) {
    const stage = chosen.get(name);
    if (stage) for (const input of stage.inputs) needed.add(input);
    else given.set(name, requireInput(fitted, name));
  }

  const [firstJudged] = fitted.sequence.logitRows;
  const lacksLogits = recordings.has('logits') && fitted.earlierLogits !== null;
  const unjudgedLogits = {
    what: `The logits of tokens before ${firstJudged} were not compared.`,
    next: 'Record only the last rows of the logits, or leave out --layers.',
  };
  return {
    sequence: { ...fitted.sequence, given },
    recordings,
    earlierLogits: null,
    skipped: [
      ...fitted.skipped,
      "The reference's own run, and any cause that needs weights which --layers leaves out.",
    ],
    setAside: [...fitted.setAside, ...(lacksLogits ? [unjudgedLogits] : [])],
  };
}

function requireInput({ recordings, sequence }: FittedTrace, name: string): DenseRecording {
  const recording = recordings.get(name);
  if (recording?.kind !== 'dense' || recording.rows.length < sequence.tokens.length) {
    const remedy = 'Record it for every token, or choose its layer too.';
    throw new FaultlineError('usage', `The chosen layers read ${name}, which the trace does not hold whole. ${remedy}`);
  }
  if (holdsNonFinite(name, recording)) {
    const remedy = 'Choose earlier layers. Without --reference, diagnose finds the first NaN.';
    throw new FaultlineError('usage', `The chosen layers read ${name}, which already holds NaN or infinity. ${remedy}`);
  }
  return recording;
}

/** Once a fault is found, only the layers before it could hide an earlier one. */
export function leftOutGaps({ layerCount }: ModelSpec, layers: number[], wrong: JudgedStage | undefined): Gap[] {
  const end = wrong?.name === 'embeddings' ? 0 : (wrong?.layer ?? layerCount);
  const leftOut = integers(0, end - 1).filter((layer) => !layers.includes(layer));
  if (leftOut.length === 0) return [];
  const head = !wrong && !layers.includes(layerCount - 1) ? ', and the logits,' : '';
  const verb = leftOut.length === 1 && !head ? 'is' : 'are';
  const what = `${numbered('Layer', leftOut)}${head} ${verb} unverified: --layers chose only ${numbered('layer', layers)}.`;
  return [{ what, next: `Diagnose the other layers too, or give --layers ${ALL_LAYERS}.` }];
}

/** The stages that the trace recorded in the layers that were left out. */
export function markLeftOut(stages: StageResult[], trace: Trace, spec: ModelSpec, layers: number[]): StageResult[] {
  const chosen = new Set(chosenStages(spec, layers).map(({ name }) => name));
  return stages.map((stage) =>
    trace.recordings.has(stage.name) && !chosen.has(stage.name) ? { ...stage, status: 'unverified' } : stage,
  );
}
