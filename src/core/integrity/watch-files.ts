// A verdict on a file that is still being written describes no state that the file was ever in.
import { FaultlineError } from '../errors.ts';
import { describeChange, type FileStamp } from '../file-stamp.ts';
import type { Artifact } from '../formats/artifact.ts';
import type { ByteSource } from '../formats/byte-source.ts';
import { COMPANION_FILES } from '../formats/companions.ts';
import { MANIFEST_FILE } from '../formats/rdrr/manifest.ts';

/** The files that make up this model, of all that its folder may hold. */
export async function filesOf(artifact: Artifact): Promise<ByteSource[]> {
  const shards = artifact.shards.flatMap(({ source }) => source ?? []);
  if (artifact.format === 'gguf' || artifact.isLooseShard) return shards;
  const description =
    artifact.format === 'rdrr' ? [MANIFEST_FILE, 'tensors.json'] : ['config.json', artifact.indexFile ?? []].flat();
  return [...shards, ...(await openAll(artifact, [...description, ...COMPANION_FILES]))];
}

/** Gives the result of `work` only if the artifact's files are still as they were when it was opened. */
export async function whileUnchanged<Result>(artifact: Artifact, work: () => Promise<Result>): Promise<Result> {
  const before = await filesOf(artifact);
  const [outcome] = await Promise.allSettled([work()]);
  const after = await openAll(
    artifact,
    before.map(({ name }) => name),
  );
  const change = describeChange(stampOf(artifact, before), stampOf(artifact, after));
  if (change) {
    const remedy = 'Wait until the download, copy or conversion has ended, and try again.';
    throw new FaultlineError('file-changed', `While it was being checked, ${change}. ${remedy}`);
  }
  if (outcome.status === 'rejected') throw outcome.reason;
  return outcome.value;
}

async function openAll({ folder }: Artifact, names: string[]): Promise<ByteSource[]> {
  const sources: (ByteSource | null)[] = [];
  for (const name of names) sources.push(await folder.open(name));
  return sources.filter((source) => source !== null);
}

function stampOf({ name }: Artifact, sources: ByteSource[]): FileStamp {
  return { path: name, files: sources.map(({ name, size, modified = 0 }) => ({ name, size, time: modified })) };
}
