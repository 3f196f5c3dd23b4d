import type { LayerSpec, ModelSpec } from '../model/spec.ts';

/** Both formats describe layers as of two kinds. Where every layer slides, the first stands for both. */
export function layerKinds({ layers }: ModelSpec): { global: LayerSpec; sliding: LayerSpec | undefined } {
  return {
    global: layers.find(({ attention }) => attention.window === null) ?? layers[0],
    sliding: layers.find(({ attention }) => attention.window !== null),
  };
}
