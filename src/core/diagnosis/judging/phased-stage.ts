import { sameItems } from '../../compute/arrays.ts';
import { sameJson } from '../../formats/json.ts';
import type { Reference } from '../../reference/reference.ts';
import type { Stage } from '../../reference/stages.ts';

/** A stage in both phases. `decode` is null where decode steps compute it as prefill does. */
export interface PhasedStage {
  prefill: Stage;
  decode: Stage | null;
}

export function phasedStage(reference: Reference, name: string): PhasedStage {
  const [prefill, decode] = [reference.stage(name), reference.stage(name, 'decode')];
  return { prefill, decode: sameStage(prefill, decode) ? null : decode };
}

/** What prefill reads, then what decode steps read where they are wired otherwise. */
export function inputNames({ prefill, decode }: PhasedStage): string[] {
  return decode && !sameItems(prefill.inputs, decode.inputs) ? [...prefill.inputs, ...decode.inputs] : prefill.inputs;
}

function sameStage(first: Stage | null, second: Stage | null): boolean {
  if (first === second || !first || !second) return first === second;
  const isSame = (one: unknown, other: unknown): boolean => one === other || sameJson(one, other);
  return (
    first.operation === second.operation &&
    first.inF16 === second.inF16 &&
    first.readsF16Cache === second.readsF16Cache &&
    sameItems(first.inputs, second.inputs) &&
    sameItems(first.weights, second.weights) &&
    isSame(first.settings, second.settings) &&
    isSame(first.faults, second.faults)
  );
}

/** Whether the two give the same output for the same input. */
export function samePhasedStage(first: PhasedStage, second: PhasedStage): boolean {
  return sameStage(first.prefill, second.prefill) && sameStage(first.decode, second.decode);
}

/** The stage `name` and all that it is computed from, in the order they run, back to but without any `isKnown`. */
export function stagesBehind(reference: Reference, name: string, isKnown: (name: string) => boolean): Stage[] {
  const found = new Map<string, Stage>();
  const visit = (current: string): void => {
    const stage = reference.stage(current);
    for (const input of inputNames({ prefill: stage, decode: reference.stage(current, 'decode') })) {
      if (!found.has(input) && !isKnown(input)) visit(input);
    }
    found.set(current, stage);
  };
  visit(name);
  return [...found.values()];
}
