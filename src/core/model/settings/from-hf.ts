import { FaultlineError } from '../../errors.ts';
import type { SafetensorsArtifact, StoredTensor } from '../../formats/artifact.ts';
import { isRecord } from '../../formats/json.ts';
import { readOptionalJson } from '../../formats/read-json.ts';
import { familyOfModelType, unsupportedArchitecture } from '../families/index.ts';
import { buildModel, type Blueprint } from '../graph/decoder.ts';
import { EMBEDDINGS_WEIGHT, HEAD_WEIGHT, withHead } from '../graph/head.ts';
import { tensorsFor } from '../weights/tensor-names.ts';
import { Settings } from './settings.ts';

/** How much of each end and of the middle is compared, to tell a copy of the embeddings from a head of its own. */
const COMPARED_BYTES = 1 << 16;

const DEQUANTIZE = 'To run or compare it, give a dequantized copy.';

export async function readHfSettings(artifact: SafetensorsArtifact): Promise<Blueprint> {
  if (!artifact.config) {
    const message = `${artifact.name} has no config.json beside it, so its architecture is unknown. Put the model's config.json there.`;
    throw new FaultlineError('missing-config', message);
  }
  const outer = new Settings('config.json', artifact.config);
  const family = familyOfModelType(outer.text('model_type', 'unnamed'));
  const config = outer.has('text_config')
    ? outer.section('text_config').withDefaults({ tie_word_embeddings: outer.flag('tie_word_embeddings', true) })
    : outer;
  for (const settings of [outer, config]) {
    const packing = ['quantization_config', 'quantization'].find((key) => settings.has(key));
    const method = packing && isRecord(settings.raw(packing)) && settings.section(packing).raw('quant_method');
    if (packing && (!method || method !== family.quantMethod)) throw settings.unsupported(packing, [], DEQUANTIZE);
    settings.refuse('is_causal', true);
  }
  const decoder = family.read(config);

  const eosTokenIds = await readStopTokens(artifact, decoder.eosTokenIds);

  const { spec, layout } = buildModel(family.name, { ...decoder, eosTokenIds });
  const find = (weight: string): StoredTensor | undefined =>
    tensorsFor(layout, weight, 'hf')
      .map(({ tensor }) => artifact.tensors.get(tensor))
      .find(Boolean);
  // The head belongs to the multimodal model, which may tie it though its text model does not.
  const mayTie = decoder.tiedHead || (config !== outer && outer.flag('tie_word_embeddings', false));
  // An embedding model or a classifier has the same layers and no output head, which is no damage.
  const [architecture = 'ForCausalLM'] = [outer.raw('architectures') ?? []].flat().map(String);
  const isHeadless = !mayTie && !find(HEAD_WEIGHT);
  if (isHeadless && !/CausalLM|LMHead|Generation/.test(architecture)) throw unsupportedArchitecture(architecture);
  const tiedHead = mayTie && !(await differ(find(EMBEDDINGS_WEIGHT), find(HEAD_WEIGHT)));
  return { spec: withHead(spec, { tiedHead }), layout };
}

/** Generation stops where generation_config.json says, which for chat models is often more than config.json does. */
export async function readStopTokens(
  { folder, config }: SafetensorsArtifact,
  otherwise: number[] = [],
): Promise<number[]> {
  const file = 'generation_config.json';
  const places = [
    new Settings(file, (await readOptionalJson(folder, file)) ?? {}),
    new Settings('config.json', config ?? {}),
  ];
  return places.find((settings) => settings.has('eos_token_id'))?.tokenIds('eos_token_id') ?? otherwise;
}

/** Whatever the config says, Transformers does not tie a head that the file stores with other values. */
async function differ(embeddings: StoredTensor | undefined, head: StoredTensor | undefined): Promise<boolean> {
  if (!embeddings || !head) return false;
  const { size } = embeddings.bytes;
  if (head.bytes.size !== size) return true;
  const length = Math.min(size, COMPARED_BYTES);
  for (const offset of [0, Math.floor((size - length) / 2), size - length]) {
    const [first, second] = [await embeddings.bytes.read(offset, length), await head.bytes.read(offset, length)];
    if (first.some((byte, index) => byte !== second[index])) return true;
  }
  return false;
}
