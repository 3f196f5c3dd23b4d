// Explanations use the checkpoint's own words, which its users can search their code for.
import { valueCount } from '../../formats/shape.ts';
import type { Weight } from '../../model/weight.ts';
import { list } from '../../wording.ts';
import type { Site } from '../search/hypothesis.ts';

const LAYER_PREFIX = /^(.*\.)?(layers|blk|h)\.\d+\./;

/** Its tensor, without the layer and `.weight`, and with * for an expert's number: "mlp.experts.*.up_proj". */
export function tensorOf({ stored }: Weight): string {
  return stored.name
    .replace(LAYER_PREFIX, '')
    .replace(/\.\d+\./, '.*.')
    .replace(/\.weight$/, '');
}

/** Whether its tensor holds another module's weights too. Those of other experts do not count. */
function isPart({ name, rows, columns, stored: { shape } }: Weight): boolean {
  const isStacked = name.includes('.experts.') && shape.length > (rows > 1 ? 2 : 1);
  return valueCount(isStacked ? shape.slice(1) : shape) > rows * columns;
}

/** "self_attn.k_proj.bias", "mlp.gate_up_proj (its up_proj part)". */
export function namesOf(weights: Weight[]): string[] {
  return weights.map((weight) =>
    isPart(weight) ? `${tensorOf(weight)} (its ${weight.name.split('.').at(-2)} part)` : tensorOf(weight),
  );
}

export function weightsLabel(weights: Weight[]): string {
  return list(namesOf(weights));
}

/** " (norm_topk_prob)" for the patch key `router.normalize`. Empty where the config has no word for it. */
export function configKey({ reference }: Site, patchKey: string): string {
  const key = reference.configKeys[patchKey];
  return key ? ` (${key})` : '';
}
