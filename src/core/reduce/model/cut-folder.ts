// A folder of safetensors with fewer layers and tokens. Packed weights stay as they are stored.
import type { SafetensorsArtifact } from '../../formats/artifact.ts';
import { joinSources, memorySource, sliceSource, type ByteSource } from '../../formats/byte-source.ts';
import { fieldsOf, isRecord } from '../../formats/json.ts';
import { readOptionalJson } from '../../formats/read-json.ts';
import { readSafetensorsHeader } from '../../formats/safetensors/header.ts';
import { writeSafetensorsHeader } from '../../formats/safetensors/write.ts';
import { cutTensors, keptMerges, type Cut, type RawTensor } from './cut.ts';

type Json = Record<string, unknown>;

/** Those of an encoder for images or sound are left alone. */
const LAYER_NUMBER = /(?<!(?:vision|visual|audio).*)(?<=(?:^|\.)(?:layers|layer|h|blocks)\.)\d+(?=\.)/;
const SETTINGS_FILES = ['config.json', 'generation_config.json', 'tokenizer_config.json'];
const COPIED_FILES = /^(special_tokens_map\.json|chat_template\.\w+|(pre)?processor_config\.json|\w+\.py)$/;
const LOCAL_KEYS = ['_name_or_path', 'name_or_path', 'tokenizer_file'];

/** By file name. */
export async function cutFolder(artifact: SafetensorsArtifact, cut: Cut): Promise<Map<string, ByteSource>> {
  const { folder, config } = artifact;
  const newIds = new Map(cut.tokens.map((id, index) => [id, index]));
  const files = new Map([['model.safetensors', await cutWeights(artifact, cut, vocabSizeOf(config ?? {}))]]);
  for (const name of [...SETTINGS_FILES, 'tokenizer.json']) {
    const json = await readOptionalJson(folder, name);
    const changed = json && (name === 'tokenizer.json' ? cutTokenizer(json, newIds) : cutSettings(json, cut, newIds));
    if (changed) files.set(name, memorySource(name, new TextEncoder().encode(JSON.stringify(changed, null, 2))));
  }
  for (const name of (await folder.list()).filter((one) => COPIED_FILES.test(one))) {
    files.set(name, (await folder.open(name)) as ByteSource);
  }
  return files;
}

function vocabSizeOf(config: Json): number {
  return Number(fieldsOf(config.text_config).vocab_size ?? config.vocab_size);
}

async function cutWeights({ shards }: SafetensorsArtifact, cut: Cut, vocabSize: number): Promise<ByteSource> {
  const stored: RawTensor[] = [];
  let format = 'pt';
  for (const source of shards.flatMap((shard) => shard.source ?? [])) {
    const { entries, metadata } = await readSafetensorsHeader(source);
    stored.push(...entries.map((entry) => ({ ...entry, bytes: sliceSource(source, entry.offset, entry.size) })));
    format = metadata.format ?? format;
  }
  const tensors = cutTensors(stored, cut, LAYER_NUMBER, vocabSize);
  const entries = tensors.map(({ bytes, ...tensor }) => ({ ...tensor, size: bytes.size }));
  const header = memorySource('header', writeSafetensorsHeader(entries, { format }));
  return joinSources('model.safetensors', [header, ...tensors.map(({ bytes }) => bytes)]);
}

function cutSettings(settings: Json, cut: Cut, newIds: ReadonlyMap<number, number>): Json {
  const { layers, tokens, layerCount } = cut;
  function cutValue(key: string, value: unknown): unknown {
    if (key === 'text_config' && isRecord(value)) return cutSettings(value, cut, newIds);
    if (/^(num_hidden_layers|n_layers?|num_layers)$/.test(key)) return layers.length;
    if (key === 'vocab_size') return tokens.length;
    if (key === 'first_k_dense_replace') return layers.filter((layer) => layer < Number(value)).length;
    if (key.endsWith('_token_id')) {
      return Array.isArray(value) ? value.flatMap((id) => newIds.get(id) ?? []) : (newIds.get(value as number) ?? null);
    }
    if (key === 'added_tokens_decoder') {
      const kept = Object.entries(fieldsOf(value)).filter(([id]) => newIds.has(Number(id)));
      return Object.fromEntries(kept.map(([id, token]) => [newIds.get(Number(id)), token]));
    }
    const isByLayer = Array.isArray(value) && value.length === layerCount && !/architectures|tokens$/.test(key);
    return isByLayer ? layers.map((layer) => value[layer]) : value;
  }
  const kept = Object.entries(settings).filter(([key]) => !LOCAL_KEYS.includes(key));
  return Object.fromEntries(kept.map(([key, value]) => [key, cutValue(key, value)]));
}

function cutTokenizer(tokenizer: Json, newIds: ReadonlyMap<number, number>): Json {
  const model = fieldsOf(tokenizer.model);
  const entries = Object.entries(fieldsOf(model.vocab) as Record<string, number>).filter(([, id]) => newIds.has(id));
  const pieces = new Set(entries.map(([piece]) => piece));
  const added = (tokenizer.added_tokens ?? []) as { id: number }[];
  return {
    ...tokenizer,
    padding: null,
    added_tokens: added.filter(({ id }) => newIds.has(id)).map((token) => ({ ...token, id: newIds.get(token.id) })),
    post_processor: renumbered(tokenizer.post_processor, newIds),
    model: {
      ...model,
      // A Unigram model lists its pieces in order, and others map them to their IDs.
      vocab: Array.isArray(model.vocab)
        ? model.vocab.filter((_, id) => newIds.has(id))
        : Object.fromEntries(entries.map(([piece, id]) => [piece, newIds.get(id)])),
      merges: Array.isArray(model.merges) ? keptMerges(model.merges, pieces) : undefined,
      unk_id: typeof model.unk_id === 'number' ? newIds.get(model.unk_id) : model.unk_id,
    },
  };
}

/** A post-processor names the tokens that it adds by ID: in `ids`, or as a pair with their text. */
function renumbered(value: unknown, newIds: ReadonlyMap<number, number>): unknown {
  if (Array.isArray(value)) {
    return value.map((item) => (typeof item === 'number' ? newIds.get(item) : renumbered(item, newIds)));
  }
  if (!isRecord(value)) return value;
  return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, renumbered(item, newIds)]));
}
