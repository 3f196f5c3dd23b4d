import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { paddingAfter, writeGgufHeader, type GgufField } from '../../src/core/convert/gguf/header.ts';
import type { GgufArtifact, GgufValue, StoredTensor } from '../../src/core/formats/artifact.ts';
import { openArtifact } from '../../src/core/formats/open-artifact.ts';
import { storedWeight } from '../../src/core/model/weights/views.ts';
import { locate } from '../../src/main/files/disk.ts';
import { temporaryFolder } from './fixtures.ts';

type Changes = Record<string, GgufValue | undefined>;

function fieldOf(key: string, value: GgufValue): GgufField {
  const [first] = [value].flat();
  if (typeof first !== 'number') return [typeof first === 'boolean' ? 'bool' : 'string', value];
  if (/token_type$/.test(key)) return ['i32', value];
  return [/scores|epsilon|freq_base|factor|softcapping|scale$|multiplier|yarn_beta/.test(key) ? 'f32' : 'u32', value];
}

/** A GGUF file of metadata alone, with `changes` made. Undefined removes a key. */
export function ggufOfMetadata(metadata: Map<string, GgufValue>, changes: Changes = {}, tensors: StoredTensor[] = []) {
  const entries = [...new Map([...metadata, ...Object.entries(changes)])];
  return writeGgufHeader(
    new Map(entries.flatMap(([key, value]) => (value === undefined ? [] : [[key, fieldOf(key, value)]]))),
    tensors.map((tensor) => ({ ...tensor, parts: [storedWeight(tensor.name, tensor)] })) as any,
  );
}

/** The path of a copy of a GGUF file, with `changes` made to its metadata and `pick` to its list of tensors. */
export async function editedGguf(
  source: string,
  changes: Changes,
  pick = (tensors: StoredTensor[]) => tensors,
  path = join(temporaryFolder(), 'edited.gguf'),
) {
  const artifact = (await openArtifact(await locate(source))) as GgufArtifact;
  const tensors = pick([...artifact.tensors.values()]);
  const parts = [ggufOfMetadata(artifact.metadata, changes, tensors)];
  for (const { bytes } of tensors)
    parts.push(await bytes.read(0, bytes.size), new Uint8Array(paddingAfter(bytes.size)));
  writeFileSync(path, Buffer.concat(parts));
  return path;
}

/** The paths of the parts of a GGUF file, split as llama-gguf-split does but for the metadata that each keeps. */
export async function splitGguf(source: string, count: number) {
  const folder = temporaryFolder();
  const paths: string[] = [];
  for (let part = 0; part < count; part++) {
    const path = join(folder, `split-0000${part + 1}-of-0000${count}.gguf`);
    const pick = (tensors: StoredTensor[]) => tensors.filter((_, index) => index % count === part);
    paths.push(await editedGguf(source, { 'split.no': part, 'split.count': count }, pick, path));
  }
  return paths;
}
