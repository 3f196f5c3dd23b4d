import type { TensorHypothesis, TensorCause } from '../search/hypothesis.ts';
import { weightsLabel } from './names.ts';
import { suspectedWeights, suspectsOf, transforming } from './sites.ts';

/** By our name for the weight that, as zeros, leaves this part out. */
const PARTS = [
  { module: 'embed_tokens_per_layer', mistake: 'The per-layer embeddings lack the part that is looked up in' },
  { module: 'per_layer_model_proj', mistake: 'The per-layer embeddings lack the part that is projected by' },
  { module: 'per_layer_out_proj', mistake: 'The per-layer embeddings add nothing to the residual stream through' },
];

export const layerEmbeddings: TensorCause = {
  id: 'layer-embeddings',
  inRuntime:
    'The per-layer inputs. Their table needs the token IDs, which are gone where a model is fed embeddings, and it ' +
    'is often kept off the GPU.',
  inFiles:
    'embed_tokens_per_layer, which GGUF calls per_layer_token_embd, or hidden_size_per_layer_input in the config.',
  fix: "Look each token up in the per-layer table, scale it, add the projected embeddings, and gate each layer's slice in.",
  propose(site) {
    const weights = suspectedWeights(site);
    const lost = PARTS.flatMap(({ module, mistake }) =>
      weights
        .filter(({ name }) => name.endsWith(`${module}.weight`))
        .map((weight): TensorHypothesis => ({
          patch: () => transforming([weight], { scale: 0 }),
          explain: () => `${mistake} ${weightsLabel([weight])}: it is left out, or is zero or misread.`,
        })),
    );
    const tables = suspectsOf(site, 'embed').filter(({ role }) => role === PARTS[0].module);
    const unscaled = tables.map(({ weights: table, settings: { scale } }): TensorHypothesis => ({
      patch: () => transforming(table, { scale: 1 / scale }),
      explain: () => `The rows of ${weightsLabel(table)} are not multiplied by sqrt(${Math.round(scale ** 2)}).`,
    }));
    return [...lost, ...unscaled];
  },
};
