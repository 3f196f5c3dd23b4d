// A GGUF file with fewer layers and tokens. All that it keeps is copied byte for byte, in its own types.
import { paddingAfter, writeGgufHeader, type CopiedField, type GgufField } from '../../convert/gguf/header.ts';
import type { GgufArtifact, GgufValue } from '../../formats/artifact.ts';
import { joinSources, memorySource, type ByteSource } from '../../formats/byte-source.ts';
import { readGgufHeader } from '../../formats/gguf/header.ts';
import { cutTensors, keptMerges, type Cut } from './cut.ts';

const LAYER_NUMBER = /(?<=^blk\.)\d+/;
const TOKENIZER = 'tokenizer.ggml.';
/** They describe the original's files, or hold its maker's paths. */
const LEFT_OUT = /^(split\.|quantize\.imatrix\.|general\.alignment$|tokenizer\.huggingface\.json$)/;
/** By GGUF's type ID. llama.cpp takes any other list as 32-bit integers. */
const ITEM_TYPES: Record<number, GgufField[0] | undefined> = { 4: 'u32', 6: 'f32', 7: 'bool', 8: 'string' };

export async function cutGguf(artifact: GgufArtifact, cut: Cut): Promise<ByteSource> {
  const first = artifact.shards[0].source as ByteSource;
  const { metadata, valueSpans } = await readGgufHeader(first);
  const vocabulary = metadata.get(`${TOKENIZER}tokens`) as string[];
  const fields = new Map<string, GgufField | CopiedField>();
  for (const [key, value] of metadata) {
    const changed = LEFT_OUT.test(key) ? null : cutValue(key, value, cut, vocabulary);
    if (changed === null) continue;
    const stored = await first.read(...(valueSpans.get(key) as [number, number]));
    // A list's own type is followed by that of its items.
    const type = Array.isArray(value) ? (ITEM_TYPES[stored[4]] ?? 'i32') : 'u32';
    fields.set(key, changed === value ? stored : [type, changed]);
  }

  const tensors = cutTensors([...artifact.tensors.values()], cut, LAYER_NUMBER, vocabulary.length);
  const padding = ({ size }: ByteSource): ByteSource => memorySource('padding', new Uint8Array(paddingAfter(size)));
  return joinSources(artifact.name, [
    memorySource('header', writeGgufHeader(fields, tensors)),
    ...tensors.flatMap(({ bytes }) => [bytes, padding(bytes)]),
  ]);
}

/** The same value where it does not change, and null where it no longer applies. */
function cutValue(key: string, value: GgufValue, cut: Cut, vocabulary: string[]): GgufValue | null {
  const { layers, tokens, layerCount } = cut;
  if (key === `${TOKENIZER}merges`) return keptMerges(value as string[], new Set(tokens.map((id) => vocabulary[id])));
  if (key.startsWith(TOKENIZER)) {
    if (key.endsWith('_token_id')) return tokens.includes(value as number) ? tokens.indexOf(value as number) : null;
    return Array.isArray(value) && value.length === vocabulary.length ? tokens.map((id) => value[id]) : value;
  }
  if (/^[^.]+\.block_count$/.test(key)) return layers.length;
  if (key.endsWith('.vocab_size')) return tokens.length;
  if (key.endsWith('.nextn_predict_layers')) return 0;
  if (key.endsWith('.leading_dense_block_count')) return layers.filter((layer) => layer < Number(value)).length;
  const isByLayer = Array.isArray(value) && value.length === layerCount && !/^general\.|sections$/.test(key);
  return isByLayer ? layers.map((layer) => value[layer]) : value;
}
