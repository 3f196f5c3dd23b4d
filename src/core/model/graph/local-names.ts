// How a patch that serves every layer names stages.
import { stepName } from './steps.ts';

const PREVIOUS = 'previous.';
const LAYER_INPUT = `${PREVIOUS}layer_output`;

/** What the stage `name` is called from within `layer`: `ffn_input`, `previous.layer_output`. */
export function localName(name: string, layer: number | null): string {
  if (layer === null) return name;
  if (layer === 0 && name === 'embeddings') return LAYER_INPUT;
  const [own, previous] = [stepName('', layer), stepName('', layer - 1)];
  if (name.startsWith(own)) return name.slice(own.length);
  return name.startsWith(previous) ? PREVIOUS + name.slice(previous.length) : name;
}

/** The full names that `local` may stand for, the nearest first. */
export function fullNames(local: string, layer: number | null): string[] {
  if (layer === null) return [local];
  if (layer === 0 && local === LAYER_INPUT) return ['embeddings'];
  if (local.startsWith(PREVIOUS)) return [stepName(local.slice(PREVIOUS.length), layer - 1)];
  return [stepName(local, layer), local];
}
