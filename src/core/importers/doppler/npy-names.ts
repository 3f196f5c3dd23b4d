import { stepName } from '../../trace/boundaries.ts';
import type { NameMap } from '../dump/name-map.ts';
import { dopplerStep } from './stages.ts';

/** Names that only Doppler uses. */
const TELLING_STAGE = /^(post_rmsnorm|post_oproj|ffn_mlp_out|pre_layer_input|post_[qkv]proj)$/;

/** The name map of a `tsirFixture` folder, whose arrays are `layer_N/NAME`. Null for other dumps. */
export function dopplerNameMap(names: readonly string[]): NameMap | null {
  const arrays = names.flatMap((name) => {
    const match = /^layer_(\d{1,4})\/(\w+)$/.exec(name);
    return match ? [{ name, layer: Number(match[1]), stage: match[2] }] : [];
  });
  if (!arrays.some(({ stage }) => TELLING_STAGE.test(stage))) return null;
  const steps = new Map(arrays.map(({ name, layer, stage }) => [name, dopplerStep(stage, layer)]));
  // A layer's input stands in for the output of the layer before, where that was not saved.
  for (const { name, layer, stage } of arrays) {
    if (stage !== 'pre_layer_input' || steps.has(`layer_${layer - 1}/post_ffn`)) continue;
    steps.set(name, layer === 0 ? 'embeddings' : stepName('layer_output', layer - 1));
  }
  return Object.fromEntries(steps);
}
