// The names of a trace's tensors. They are open: a runtime may record steps that no block of ours has.
// A stage is one operation of a model, `layers.3.q_post_rope`, and its step is that name without the layer. A boundary
// is a step that a trace holds by default.
import { BLOCK_STEPS } from '../model/blocks/index.ts';
import { COMMON_STEPS, type StepKind } from '../model/graph/steps.ts';

export { stepName } from '../model/graph/steps.ts';

/** A stage's name without its layer: `q_pre_rope`. */
export type Step = string;
/** A step that a divergence is reported at; or `tokens` or `sampling`. */
export type Boundary = string;

const OUTSIDE_LAYERS: readonly Step[] = ['embeddings', 'final_norm', 'logits', 'pooled', 'normalized'];

/** Every step that we know, each after those that lead to it. */
const KNOWN_STEPS = new Map<Step, StepKind>(
  Object.values(COMMON_STEPS)
    .flatMap((common) => [...BLOCK_STEPS.filter(({ leadsTo }) => leadsTo === common.name), common])
    .map((step) => [step.name, step]),
);

const STEPS_IN_ORDER = [...KNOWN_STEPS.keys()];

/** The steps that we know a layer to have, in the order they run. */
export const LAYER_STEPS: readonly Step[] = STEPS_IN_ORDER.filter((step) => !OUTSIDE_LAYERS.includes(step));

/** `ffn_output.fc1` is the output of a module of Transformers, on the way to that boundary. */
function kindOf(step: Step): StepKind | undefined {
  const [boundary, ...path] = step.split('.');
  const known = KNOWN_STEPS.get(boundary);
  if (!known || path.length === 0) return known;
  return { name: step, label: path.join('.'), leadsTo: boundary, isFine: true };
}

export interface StepName {
  step: Step;
  layer: number | null;
}

/** Null where the name cannot be that of a step. */
export function splitStepName(name: string): StepName | null {
  if (OUTSIDE_LAYERS.includes(name)) return { step: name, layer: null };
  const match = /^layers\.(0|[1-9]\d{0,3})\.(\w{1,64}(?:\.[\w.]{1,64})?)$/.exec(name);
  return match && !OUTSIDE_LAYERS.includes(match[2]) ? { step: match[2], layer: Number(match[1]) } : null;
}

/** Null where the name is not that of a step that we know. */
export function parseStepName(name: string): StepName | null {
  const split = splitStepName(name);
  return split && kindOf(split.step) ? split : null;
}

/** Negative where `one` is computed before `other`, for steps that we know. */
export function compareSteps(one: StepName, other: StepName): number {
  const layerOf = ({ step, layer }: StepName): number =>
    layer ?? (step === 'embeddings' ? -1 : Number.MAX_SAFE_INTEGER);
  const turnOf = ({ step }: StepName): number => STEPS_IN_ORDER.indexOf(step.split('.')[0]);
  return layerOf(one) - layerOf(other) || turnOf(one) - turnOf(other);
}

/** Whether a trace holds the step unless told otherwise. */
export function isBoundary(step: Step): boolean {
  return !kindOf(step)?.isFine;
}

/** Whether the step comes after the last layer. */
export function isOutputStep(step: Step): boolean {
  return step !== 'embeddings' && OUTSIDE_LAYERS.includes(step);
}

/** The common boundary that a step leads to, or else the step itself. */
export function boundaryOf(step: Step): Boundary {
  return kindOf(step)?.leadsTo ?? step;
}

/** What the step computes, in a few words. */
export function labelOf(step: Step): string {
  return kindOf(step)?.label ?? step;
}

/** Whether a row of the step is heads side by side, where no model is at hand to say. */
export function hasHeads(step: Step): boolean {
  return /^([qk]_|v$|attention_core$)/.test(step);
}

/** The step's name in a narrow column. */
export function headingOf(step: Step): string {
  return kindOf(step)?.heading ?? step;
}

/** The steps of all layers in one order, which keeps that of each layer. `stages` are in the order they run. */
export function layerColumns(stages: readonly StepName[]): Step[] {
  const columns: Step[] = [];
  for (const [layer, own] of Map.groupBy(stages, (stage) => stage.layer)) {
    let before = columns.length;
    for (const step of new Set(layer === null ? [] : own.map((stage) => stage.step).toReversed())) {
      if (columns.includes(step)) before = columns.indexOf(step);
      else columns.splice(before, 0, step);
    }
  }
  return columns;
}
