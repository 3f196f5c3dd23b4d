import { FaultlineError } from '../errors.ts';
import { settingsOf, type LayerSettings } from '../model/graph/read-settings.ts';
import type { Model } from '../model/model.ts';
import type { ModelSpec } from '../model/spec.ts';
import { list } from '../wording.ts';

/** The families that Faultline writes. Each of their layers is attention and a plain FFN. */
const WRITTEN_FAMILIES = ['llama', 'qwen2', 'qwen3', 'gemma2', 'gemma3', 'gpt2'];

export type DenseLayer = LayerSettings & { [Block in 'attention' | 'ffn']: NonNullable<LayerSettings[Block]> };

export function requireWrittenFamily({ name, spec: { family } }: Model): void {
  if (WRITTEN_FAMILIES.includes(family)) return;
  const message =
    `${name} is a ${family} model, and Faultline converts only ${list(WRITTEN_FAMILIES)}. ` +
    "Use llama.cpp's convert_hf_to_gguf.py, and compare the file that it writes with this model (--against).";
  throw new FaultlineError('unsupported-architecture', message, { architecture: family });
}

/** Both formats describe layers as of two kinds. Where every layer slides, the first stands for both. */
export function denseLayers(spec: ModelSpec): {
  layers: DenseLayer[];
  global: DenseLayer;
  sliding: DenseLayer | undefined;
} {
  const layers = settingsOf(spec).layers as DenseLayer[];
  return {
    layers,
    global: layers.find(({ attention }) => attention.window === null) ?? layers[0],
    sliding: layers.find(({ attention }) => attention.window !== null),
  };
}
