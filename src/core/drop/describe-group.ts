// A group of files in words, and how far it is to be trusted.
import { FaultlineError, orFailure } from '../errors.ts';
import { artifactBytes, type Artifact, type ArtifactLocation } from '../formats/artifact.ts';
import { readIfIntact } from '../formats/damage.ts';
import { originalName } from '../formats/file-names.ts';
import { isShardList, openArtifact } from '../formats/open-artifact.ts';
import { readSafetensorsHeader } from '../formats/safetensors/header.ts';
import { valueCount } from '../formats/shape.ts';
import { count, formatBytes } from '../wording.ts';
import type { Dropped } from './dropped.ts';
import type { FileGroup } from './group-files.ts';
import { isResponse, NOT_USABLE } from './recognize-file.ts';

type Description = Pick<Dropped, 'name' | 'description' | 'isOriginal' | 'bits'>;

const FORMAT_TITLES = { safetensors: 'Safetensors', gguf: 'GGUF', rdrr: 'RDRR' } as const;

export async function describeGroup(group: FileGroup, location: ArtifactLocation): Promise<Description> {
  const plain = { name: location.name ?? location.file ?? location.folder.name, isOriginal: false };
  switch (group.kind) {
    case 'model':
      return { ...plain, ...(await describeModel(location)) };
    case 'trace':
      return { ...plain, ...(await describeTrace(group, location)) };
    case 'shards':
      return { ...plain, ...describeShards(group, plain.name) };
    case 'shard-list':
      return { ...plain, description: 'A list of shards, without the shards.' };
    case 'name-map':
      return { ...plain, description: "A map from a dump's tensor names to boundaries." };
    case 'other':
      return { ...plain, description: group.reason ?? NOT_USABLE };
  }
}

type Details = Pick<Description, 'description'> & Partial<Description>;

async function describeModel(location: ArtifactLocation): Promise<Details> {
  const artifact = await orFailure(openArtifact(location));
  if (artifact instanceof FaultlineError) return { description: 'A model that cannot be opened' };
  const tensors = [...artifact.tensors.values()];
  const values = tensors.reduce((sum, { shape }) => sum + valueCount(shape), 0);
  const bytes = artifactBytes(artifact);
  const parts = [`${FORMAT_TITLES[artifact.format]} model`, mainType(artifact), formatBytes(bytes)];
  return {
    description: parts.filter(Boolean).join(', '),
    isOriginal: artifact.format === 'safetensors',
    bits: values && (8 * tensors.reduce((sum, tensor) => sum + tensor.bytes.size, 0)) / values,
  };
}

/** What tells a model from its namesakes, as "qwen2 Q8_0". */
export function traitsOf(artifact: Artifact): string {
  const family = artifact.format === 'gguf' ? artifact.metadata.get('general.architecture') : statedName(artifact);
  return [family, mainType(artifact)].filter((trait) => typeof trait === 'string').join(' ');
}

/** The type that stores the most values. */
function mainType({ tensors }: Artifact): string | undefined {
  const totals = new Map<string, number>();
  for (const { dtype, shape } of tensors.values()) totals.set(dtype, (totals.get(dtype) ?? 0) + valueCount(shape));
  return [...totals].sort(([, one], [, other]) => other - one)[0]?.[0];
}

async function describeTrace({ isArrays }: FileGroup, { folder, file }: ArtifactLocation): Promise<Details> {
  if (isArrays) return { description: 'NumPy dump' };
  const source = file === undefined ? null : await folder.open(file);
  if (source && (await isResponse(source))) return { description: "A server's response" };
  const header = file === undefined ? null : await orFailure(readIfIntact(folder, file, readSafetensorsHeader));
  const runtime = header instanceof FaultlineError ? undefined : header?.metadata.runtime;
  return { description: runtime ? `Trace of ${runtime}` : 'Trace', isOriginal: /^transformers/i.test(runtime ?? '') };
}

function describeShards({ moreShards = [], format = 'rdrr' }: FileGroup, first: string): Details {
  const list = moreShards.find((name) => isShardList(originalName(name)));
  const shardCount = 1 + moreShards.length - (list ? 1 : 0);
  return {
    name: shardCount === 1 ? first : count(shardCount, 'shard'),
    description: `Part of a model in ${FORMAT_TITLES[format]} format${list ? `, with ${list}` : ''}.`,
  };
}

/** What a model's own files call it, for a folder whose name says nothing. */
export function statedName(artifact: Artifact): string | undefined {
  let stated: unknown;
  if (artifact.format === 'rdrr') stated = artifact.manifest?.modelId;
  if (artifact.format === 'safetensors') stated = artifact.config?.model_type;
  return typeof stated === 'string' ? stated : undefined;
}
