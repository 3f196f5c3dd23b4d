import { asPlace, type Layout, type Place, type WeightLayout } from './layout.ts';
import { mlxPlaces } from './mlx-places.ts';

export type Naming = 'hf' | 'gguf' | 'mlx';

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
  const layout = weights.get(name) as WeightLayout;
  const { module, kind, layer, expert } = layout;
  const key = naming === 'gguf' ? 'gguf' : 'hf';
  const usual = [checkpoint[key]?.[module.name] ?? module[key]].flat().map(asPlace);
  // MLX has every matrix as [out, in].
  const inMlx = (): Place[] => [...mlxPlaces(layout), ...usual.map((place) => ({ ...place, isTransposed: false }))];
  const places = naming === 'mlx' ? inMlx() : usual;
  const layers = naming === 'gguf' ? 'blk' : (checkpoint.layers ?? 'layers');
  const hfPrefixes = module.name === 'lm_head' ? HEAD_PREFIXES : (checkpoint.prefixes ?? BODY_PREFIXES);
  return places.flatMap((place) => {
    const ending = place.endings?.[kind] ?? `.${kind}`;
    const path =
      (layer === null ? '' : `${layers}.${layer}.`) + place.name.replace('*', String(expert?.index)) + ending;
    return (naming === 'gguf' ? [''] : hfPrefixes).map((prefix) => ({ tensor: prefix + path, place }));
  });
}
