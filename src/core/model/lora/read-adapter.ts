// What a PEFT adapter does to each tensor of its base.
import type { LoraSettings, StoredTensor } from '../../formats/artifact.ts';
import { formatShape } from '../../formats/shape.ts';
import { badAdapter, loraSettingsOf, unsupportedAdapter, type AdapterConfig } from './adapter-config.ts';

export interface Adapter {
  name: string;
  config: AdapterConfig;
  tensors: ReadonlyMap<string, StoredTensor>;
}

export interface LowRankChange extends LoraSettings {
  /** [rank, in] and [out, rank]. */
  a: StoredTensor;
  b: StoredTensor;
  /** Whether the base stores [in, out], as an embedding and GPT-2's Conv1D do. */
  isTransposed: boolean;
}

export interface TensorEdit {
  base: StoredTensor;
  /** Takes the base's place: from modules_to_save, or a trained bias. */
  saved?: StoredTensor;
  lowRank?: LowRankChange;
}

const PEFT_PREFIX = /^base_model\.model\./;
const FACTOR = /^(.*)\.lora_(embedding_)?([AB])(\.weight)?$/;
/** A running model and its checkpoint may nest the same module differently. */
const WRAPPERS = /^((model|transformer|language_model)\.)+/;
const PLAIN_FLOATS = ['F32', 'F16', 'BF16'];
const SAME_BASE = 'Give the base that it was trained on';

/** By the name of the base's tensor. */
export function editsOf(adapter: Adapter, tensors: ReadonlyMap<string, StoredTensor>): Map<string, TensorEdit> {
  const edits = new Map<string, TensorEdit>();
  const find = tensorFinder(tensors);
  for (const tensor of adapter.tensors.values()) {
    const key = tensor.name.replace(PEFT_PREFIX, '');
    const [, module, embedding, factor] = FACTOR.exec(key) ?? [];
    if (!factor && key.includes('.lora_')) throw unsupportedAdapter(adapter.name, `it holds ${key}`);
    const target = factor ? `${module}.weight` : key.replace('.base_layer.', '.');
    const base = find(target);
    if (!base) throw badAdapter(adapter.name, `it changes ${target}, which is no tensor of the base`, SAME_BASE);
    const packed = [base, tensor].find(({ dtype }) => !PLAIN_FLOATS.includes(dtype));
    if (packed) throw unsupportedAdapter(adapter.name, `${packed.name} is stored as ${packed.dtype}`);

    const edit = edits.get(base.name) ?? { base };
    edits.set(base.name, edit);
    if (!factor) edit.saved = savedTensor(adapter, tensor, base);
    else edit.lowRank ??= lowRankChange(adapter, tensor.name, { module, base, isEmbedding: Boolean(embedding) });
  }
  if (edits.size === 0) throw badAdapter(adapter.name, 'it holds no tensors', 'Save it again');
  orientSquares([...edits.values()], adapter.config);
  return edits;
}

/** Finds nothing where several tensors fit equally well. */
function tensorFinder(tensors: ReadonlyMap<string, StoredTensor>): (name: string) => StoredTensor | undefined {
  const unwrapped = (name: string): string => name.replace(WRAPPERS, '');
  const inner = (name: string): string => name.slice(name.indexOf('.') + 1);
  const [byUnwrapped, byInner] = [unwrapped, inner].map((keyOf) =>
    Map.groupBy(tensors.values(), ({ name }) => keyOf(name)),
  );
  return (name) => {
    const alike = byUnwrapped.get(unwrapped(name)) ?? byInner.get(name);
    if (tensors.has(name) || !alike) return tensors.get(name) ?? tensors.get(inner(name));
    return alike.length === 1 ? alike[0] : undefined;
  };
}

function savedTensor(adapter: Adapter, saved: StoredTensor, base: StoredTensor): StoredTensor {
  const [own, other] = [saved, base].map(({ shape }) => formatShape(shape));
  if (own === other) return saved;
  const remedy = `${SAME_BASE}, resized if tokens were added`;
  throw badAdapter(adapter.name, `its ${base.name} is ${own}, and the base's is ${other}`, remedy);
}

function lowRankChange(
  { name, config, tensors }: Adapter,
  eitherFactor: string,
  { module, base, isEmbedding }: { module: string; base: StoredTensor; isEmbedding: boolean },
): LowRankChange {
  const [a, b] = ['A', 'B'].map((factor) => tensors.get(eitherFactor.replace(/[AB](?=(\.weight)?$)/, factor)));
  if (!a || !b) throw badAdapter(name, `${module} has only one of lora_A and lora_B`, 'Save it again');
  if ([a, b, base].some(({ shape }) => shape.length !== 2)) throw unsupportedAdapter(name, `${module} is no matrix`);

  const ownConfig = 'Give it the adapter_config.json that was saved with it';
  const targets = config.target_modules;
  if (Array.isArray(targets) && !targets.some((target) => `.${module}`.endsWith(`.${target}`))) {
    throw badAdapter(name, `it changes ${module}, which is not among its target_modules`, ownConfig);
  }
  const settings = loraSettingsOf(name, config, module);
  if (a.shape[0] !== settings.rank || b.shape[1] !== settings.rank) {
    throw badAdapter(name, `${module} has rank ${a.shape[0]}, and its config says ${settings.rank}`, ownConfig);
  }

  const product = [b.shape[0], a.shape[1]];
  const isTransposed = isEmbedding || product[0] !== base.shape[0];
  const [own, other] = [isTransposed ? product.toReversed() : product, base.shape].map(formatShape);
  if (own === other) return { ...settings, a, b, isTransposed };
  throw badAdapter(name, `it takes ${base.name} to be ${own}, and the base's is ${other}`, SAME_BASE);
}

/** A square's shape cannot show which way it is stored. PEFT goes by the kind of layer, which the layers' other matrices show. */
function orientSquares(edits: TensorEdit[], config: AdapterConfig): void {
  const inLayers = edits.filter(({ base, lowRank }) => lowRank && /\.\d+\./.test(base.name));
  const isSquare = ({ base: { shape } }: TensorEdit): boolean => shape[0] === shape[1];
  const areTransposed = inLayers.find((edit) => !isSquare(edit))?.lowRank?.isTransposed ?? config.fan_in_fan_out;
  for (const { lowRank } of inLayers.filter(isSquare)) if (lowRank && areTransposed) lowRank.isTransposed = true;
}
