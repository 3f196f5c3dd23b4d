import { asPlace, type Layout, type Place, type WeightLayout } from './layout.ts';

export type Naming = 'hf' | 'gguf';

/** The bare decoder has no prefix. A multimodal model keeps it under `language_model`, in two spellings. */
const BODY_PREFIXES = ['model.', '', 'language_model.model.', 'model.language_model.'];
const HEAD_PREFIXES = ['', 'language_model.'];

/** `layers.3.q_proj.bias` is layer 3, module `q_proj`, kind `bias`. */
export function splitWeightName(weight: string): { layer: number | null; module: string; kind: string } {
  const parts = weight.split('.');
  const [module, kind] = parts.slice(-2);
  return { layer: parts[0] === 'layers' ? Number(parts[1]) : null, module, kind };
}

/** Each tensor that may hold the weight `name`, the usual one first. */
export function tensorsFor(
  { weights, checkpoint }: Layout,
  name: string,
  naming: Naming,
): { tensor: string; place: Place }[] {
  const { module, kind, layer, expert } = weights.get(name) as WeightLayout;
  const places = [checkpoint[naming]?.[module.name] ?? module[naming]].flat().map(asPlace);
  const layers = naming === 'gguf' ? 'blk' : (checkpoint.layers ?? 'layers');
  const hfPrefixes = module.name === 'lm_head' ? HEAD_PREFIXES : (checkpoint.prefixes ?? BODY_PREFIXES);
  return places.flatMap((place) => {
    const ending = place.endings?.[kind] ?? `.${kind}`;
    const path =
      (layer === null ? '' : `${layers}.${layer}.`) + place.name.replace('*', String(expert?.index)) + ending;
    return (naming === 'gguf' ? [''] : hfPrefixes).map((prefix) => ({ tensor: prefix + path, place }));
  });
}
