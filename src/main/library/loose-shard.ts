// A shard with no manifest or index beside it is checked against one in the library. Every RDRR model has a
// shard_00001.bin, so a name is not enough to tell which.
import { FaultlineError } from '../../core/errors.ts';
import type { Artifact, Shard } from '../../core/formats/artifact.ts';
import type { ByteSource, Folder } from '../../core/formats/byte-source.ts';
import { openArtifact } from '../../core/formats/open-artifact.ts';
import { MANIFEST_FILE } from '../../core/formats/rdrr/manifest.ts';
import type { CheckResult } from '../../core/integrity/check-result.ts';
import { locate } from '../files/disk.ts';
import { existingLibrary } from './library.ts';

const PROBES = { count: 16, bytes: 64 };

interface Owner {
  id: string;
  artifact: Artifact;
  /** Whether the model's own copy of the shard shows that they are the same file. */
  isCertain: boolean;
}

/** `check` is run with each model that the shard may belong to, until one finds it intact. */
export async function checkWithLibrary<Checked extends { result: CheckResult }>(
  alone: Artifact,
  check: (artifact: Artifact) => Promise<Checked>,
): Promise<Checked> {
  let firstFailure: Checked | undefined;
  for (const owner of await findOwners(alone)) {
    const [{ name }] = alone.shards;
    const checked = await check(await openArtifact({ folder: withListOf(owner.artifact, alone.folder), file: name }));
    const isSettled = owner.isCertain || checked.result.verdict === 'intact';
    const doubt = isSettled ? '' : ' If it belongs to another model, put that one beside it and check again.';
    const message = `${name} was checked against the ${alone.format === 'rdrr' ? 'manifest' : 'index'} of "${owner.id}" in the library.${doubt}`;
    checked.result.findings.push({ code: 'stray-shard', severity: 'info', message, file: name });
    if (checked.result.verdict === 'intact') return checked;
    firstFailure ??= checked;
  }
  return firstFailure ?? check(alone);
}

/** The likeliest first. */
async function findOwners(alone: Artifact): Promise<Owner[]> {
  const [loose] = alone.shards;
  const owners: Owner[] = [];
  for (const { id, path } of existingLibrary()?.list() ?? []) {
    const artifact = await openIfPossible(path);
    if (!artifact || artifact.format !== alone.format || artifact.isLooseShard || listFiles(artifact).length === 0) {
      continue;
    }
    const own = artifact.shards.find(({ name }) => name === loose.name);
    if (!own) continue;
    const isCertain = await shareBytes(own, loose);
    // A model that has a sound and different file of that name is not this shard's.
    const isNeeded = artifact.findings.some(({ file, severity }) => file === own.name && severity === 'error');
    if (isCertain || isNeeded) owners.push({ id, artifact, isCertain });
  }
  return owners.sort((a, b) => Number(b.isCertain) - Number(a.isCertain));
}

async function openIfPossible(path: string): Promise<Artifact | null> {
  try {
    return await openArtifact(await locate(path));
  } catch (error) {
    if (error instanceof FaultlineError) return null;
    throw error;
  }
}

/** The files that say what each shard holds. */
function listFiles(artifact: Artifact): string[] {
  if (artifact.format === 'safetensors') return artifact.indexFile ? [artifact.indexFile] : [];
  if (artifact.format === 'gguf' || !artifact.manifest) return [];
  const { tensorsFile } = artifact.manifest;
  return [MANIFEST_FILE, ...(typeof tensorsFile === 'string' ? [tensorsFile] : [])];
}

/** Damage leaves most of a file as it was, and two models agree almost nowhere. */
async function shareBytes({ source: one }: Shard, { source: other }: Shard): Promise<boolean> {
  const size = Math.min(one?.size ?? 0, other?.size ?? 0);
  if (!one || !other || size < PROBES.bytes) return false;
  const readProbe = (source: ByteSource, probe: number): Promise<Uint8Array> =>
    source.read(Math.floor(((size - PROBES.bytes) * (probe + 0.5)) / PROBES.count), PROBES.bytes);
  let matches = 0;
  for (let probe = 0; probe < PROBES.count; probe++) {
    const [left, right] = await Promise.all([readProbe(one, probe), readProbe(other, probe)]);
    if (left.some(Boolean) && left.every((byte, index) => byte === right[index])) matches++;
  }
  return matches >= PROBES.count / 4;
}

function withListOf(owner: Artifact, folder: Folder): Folder {
  const borrowed = listFiles(owner);
  return {
    name: folder.name,
    list: async () => [...(await folder.list()), ...borrowed],
    open: (name) => (borrowed.includes(name) ? owner.folder : folder).open(name),
  };
}
