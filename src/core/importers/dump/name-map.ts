import { FaultlineError } from '../../errors.ts';
import { isRecord } from '../../formats/json.ts';
import { isCount } from '../../formats/shape.ts';
import { LAYER_STEPS, parseStepName } from '../../trace/boundaries.ts';

/**
 * What each tensor of a dump is: `tokens`, a step's name in a trace, or null to leave it out. Plain JSON. `{N}` in a key
 * stands for any layer's number: `{"block{N}_out": "layers.{N}.layer_output"}`. Targets may use `{N-1}` and `{N+1}`.
 */
export type NameMap = Record<string, string | Placement | null>;

export interface Placement {
  step: string;
  /** `adjacent` where Q or K has RoPE's pairs side by side, as in llama.cpp's and Meta's Llama. */
  pairing?: 'half' | 'adjacent';
  /** The token of the first row, where the tensor holds only some rows. */
  firstRow?: number;
}

const LAYER = '{N}';
const LAYER_IN_TARGET = /\{N([+-]1)?\}/;

/** Checks a map that the user wrote. */
export function parseNameMap(json: unknown): NameMap {
  if (!isRecord(json)) throw invalidNameMap('it must be an object from tensor names to boundaries');
  for (const [name, target] of Object.entries(json)) {
    if (target === null) continue;
    const placement: Record<string, unknown> = isRecord(target) ? target : { step: target };
    const { step, pairing = 'half', firstRow = 0, ...unknown } = placement;
    const example = typeof step === 'string' && name.includes(LAYER) ? step.replace(LAYER_IN_TARGET, '0') : step;
    if (example !== 'tokens' && (typeof example !== 'string' || !parseStepName(example))) {
      const layerSteps = LAYER_STEPS.join(', ');
      throw invalidNameMap(
        `"${name}" maps to ${JSON.stringify(step)}. Use null, tokens, embeddings, final_norm, logits, or layers.N. and one of ${layerSteps}`,
      );
    }
    if ((pairing !== 'half' && pairing !== 'adjacent') || !isCount(firstRow) || Object.keys(unknown).length > 0) {
      throw invalidNameMap(
        `"${name}" may have only step, pairing ("half" or "adjacent") and firstRow (a token's index)`,
      );
    }
  }
  return json as NameMap;
}

/** The map's word on each of `names` that it covers. An exact key wins over a pattern. */
export function applyNameMap(map: NameMap, names: readonly string[]): Map<string, Placement | null> {
  const placements = new Map<string, Placement | null>();
  const entries = Object.entries(map).toSorted(([a], [b]) => Number(b.includes(LAYER)) - Number(a.includes(LAYER)));
  const present = new Set(names);
  for (const [key, target] of entries) {
    const placement = typeof target === 'string' ? { step: target } : target;
    for (const { name, layer } of matchKey(key, present)) {
      const step = placement?.step.replace(LAYER_IN_TARGET, (_, shift = '0') => String(layer + Number(shift))) ?? '';
      // `{N-1}` has nothing to say about number 0.
      if (!step.includes('.-1.')) placements.set(name, placement && { ...placement, step });
    }
  }
  return placements;
}

/** The keys that name no tensor. One map may serve two dumps, so these are not an error. */
export function unusedKeys(map: NameMap, names: readonly string[]): string[] {
  const present = new Set(names);
  return Object.keys(map).filter((key) => matchKey(key, present).length === 0);
}

/** The tensors that a key names, each with the number that stands for `{N}`. */
function matchKey(key: string, names: ReadonlySet<string>): { name: string; layer: number }[] {
  if (!key.includes(LAYER)) return names.has(key) ? [{ name: key, layer: 0 }] : [];
  const [before, after] = key.split(LAYER);
  return [...names].flatMap((name) => {
    const number =
      name.startsWith(before) && name.endsWith(after) ? name.slice(before.length, name.length - after.length) : '';
    return /^\d{1,3}$/.test(number) ? [{ name, layer: Number(number) }] : [];
  });
}

export function invalidNameMap(reason: string): FaultlineError {
  return new FaultlineError('invalid-name-map', `The name map is wrong: ${reason}.`);
}
