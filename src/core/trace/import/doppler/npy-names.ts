import type { NameMap } from '../dump/name-map.ts';
import { dopplerStep } from './stages.ts';

/** The name map of a `tsirFixture` folder, whose arrays are `layer_N/NAME`. Null for other dumps. */
export function dopplerNameMap(names: readonly string[]): NameMap | null {
  const parts = names.map((name) => /^layer_(\d{1,4})\/(\w+)$/.exec(name));
  if (
    !parts.some(
      (match) => match && /^(post_rmsnorm|post_oproj|ffn_mlp_out|pre_layer_input|post_[qkv]proj)$/.test(match[2]),
    )
  )
    return null;
  const steps = new Map(
    parts.flatMap((match) => (match ? [[match[0], dopplerStep(match[2], match[1])] as const] : [])),
  );
  for (const [name, layer, stage] of parts.filter((match) => match !== null)) {
    if (stage !== 'pre_layer_input' || steps.has(`layer_${Number(layer) - 1}/post_ffn`)) continue;
    steps.set(name, Number(layer) === 0 ? 'embeddings' : `layers.${Number(layer) - 1}.layer_output`);
  }
  return Object.fromEntries(steps);
}
