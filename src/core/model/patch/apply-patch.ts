import { once } from '../../once.ts';
import { HEAD_WEIGHT } from '../graph/head.ts';
import type { Model, Network, Tokenizer } from '../model.ts';
import type { Weights } from '../weight.ts';
import { badPatch } from './bad-patch.ts';
import { editStages, requireSameCaches } from './edit-stages.ts';
import { patchSpec } from './patch-spec.ts';
import { patchTokenizer } from './patch-tokenizer.ts';
import { fillLogits, patchWeights, type Donors } from './patch-weights.ts';
import type { ModelPatch, NetworkPatch } from './schema.ts';

/** Opens a model that a patch names with `from`. */
export type ModelOpener = (reference: string) => Promise<Model>;

/** The model as the `model` key of a runtime config changes it. The original is left as it was. */
export async function applyModelPatch(model: Model, patch: ModelPatch = {}, openModel?: ModelOpener): Promise<Model> {
  if (Object.keys(patch).length === 0) return model;
  const open = (reference: string): Promise<Model> => {
    if (!openModel) throw badPatch(`it takes something from ${reference}, and no other model can be opened here.`);
    return openModel(reference);
  };
  const donors = new Map<string, Weights>();
  for (const reference of modelsNamedIn(patch)) donors.set(reference, (await open(reference)).weights);

  const withRunSettings = ({ spec, weights }: Network): Network => ({
    spec: {
      ...spec,
      precision: { ...spec.precision, ...patch.precision },
      eosTokenIds: patch.eosTokenIds ?? spec.eosTokenIds,
    },
    weights,
  });
  const shared = patchNetwork(withRunSettings(model), patch, donors);
  const sharedInDecode = model.decode ? patchNetwork(withRunSettings(model.decode), patch, donors) : shared;
  const prefill = patch.prefill ? patchNetwork(shared, patch.prefill, donors) : shared;
  const decode = patch.decode ? patchNetwork(sharedInDecode, patch.decode, donors) : sharedInDecode;
  if (decode !== prefill) requireSameCaches(prefill.spec, decode.spec);

  async function loadTokenizer(): Promise<Tokenizer> {
    const from = patch.tokenizer?.from;
    const tokenizer = await (from === undefined ? model : await open(from)).tokenizer();
    return patch.tokenizer ? patchTokenizer(tokenizer, patch.tokenizer) : tokenizer;
  }

  return {
    ...model,
    ...prefill,
    decode: decode === prefill ? undefined : decode,
    tokenizer: once(loadTokenizer),
  };
}

/** The other models that a patch takes weights or a tokenizer from. */
export function modelsNamedIn(patch: ModelPatch): string[] {
  const transforms = [patch, patch.prefill, patch.decode].flatMap((part) => Object.values(part?.weights ?? {}));
  const references = [...transforms, patch.tokenizer].map((part) => part?.from);
  return [...new Set(references.filter((reference) => reference !== undefined))];
}

function patchNetwork(network: Network, patch: NetworkPatch, donors: Donors): Network {
  const patched = { spec: patchSpec(network.spec, patch), weights: patchWeights(network, patch.weights, donors) };
  if (patch.tiedHead === false && !patched.weights.has(HEAD_WEIGHT)) {
    throw badPatch('it unties the output head, but there is no lm_head.weight.');
  }
  const { spec, weights } = patch.logitFill ? fillLogits(patched, patch.logitFill) : patched;
  return { spec: editStages(spec, patch), weights };
}
