// A shard with no manifest or index beside it is checked against one in the library. Every RDRR model has a
// shard_00001.bin, so a name is no evidence: against a stranger's manifest, a good shard looks cut short and full of NaN.
import { basename, dirname } from 'node:path';
import { FaultlineError, orFailure } from '../../core/errors.ts';
import type { Artifact, Shard } from '../../core/formats/artifact.ts';
import { withList, type ListLocation } from '../../core/formats/borrowed-list.ts';
import type { ByteSource } from '../../core/formats/byte-source.ts';
import { originalName } from '../../core/formats/file-names.ts';
import { openArtifact } from '../../core/formats/open-artifact.ts';
import { MANIFEST_FILE } from '../../core/formats/rdrr/manifest.ts';
import type { CheckResult } from '../../core/integrity/check-result.ts';
import { concludeCheck } from '../../core/integrity/verdict.ts';
import type { Task } from '../../core/task.ts';
import { listSome } from '../../core/wording.ts';
import { diskFolder, locate } from '../files/disk.ts';
import { fromHistory } from '../history/database.ts';
import { runCheck } from '../integrity/run-check.ts';
import { existingLibrary } from './library.ts';
import { listAmong } from './shard-lists.ts';

const PROBES = { count: 16, bytes: 64 };

/** A model of the library that lists a shard of this name. */
interface Owner {
  id: string;
  list: ListLocation;
  /** Whether the model's own copy of the shard shows that they are the same file. */
  isCertain: boolean;
}

/** `check` is run with each model that the shard may belong to, and a result counts only where the shard is shown to. */
export async function checkWithLibrary<Checked extends { result: CheckResult }>(
  alone: Artifact,
  check: (artifact: Artifact) => Promise<Checked>,
): Promise<Checked> {
  const [{ name }] = alone.shards;
  const listWord = alone.format === 'rdrr' ? 'manifest' : 'index';
  const noted = (checked: Checked, message: string): Checked => {
    const note = { code: 'stray-shard', severity: 'info', message, file: name } as const;
    return { ...checked, result: concludeCheck({ ...checked.result, findings: [...checked.result.findings, note] }) };
  };
  const owners = await findOwners(alone);
  for (const { id, list, isCertain } of owners) {
    const checked = await check(await openArtifact({ folder: withList(list, alone.folder), file: name }));
    if (isCertain || fitsItsList(checked.result)) {
      return noted(checked, `${name} was checked against the ${listWord} of "${id}" in the library.`);
    }
  }
  if (owners.length === 0) return check(alone);
  const models = listSome(owners.map(({ id }) => `"${id}"`));
  const doubt = `It is either another model's, or damaged: check it together with its own ${listWord} to tell.`;
  return noted(await check(alone), `${name} is not the shard of that name in ${models} in the library. ${doubt}`);
}

/** Whether one of these shards is shown to belong to the manifest or index at `list`. Its neighbours then do too. */
export async function provesOwnList(shards: string[], list: string, task: Task): Promise<boolean> {
  const listed = (await openList(list))?.shards.map(({ name }) => name) ?? [];
  for (const path of shards.filter((shard) => listed.includes(originalName(basename(shard))))) {
    const result = await orFailure(runCheck({ path, moreShards: [list] }, task));
    if (!(result instanceof FaultlineError) && fitsItsList(result)) return true;
  }
  return false;
}

/** A manifest gives a hash. An index gives only the names of the tensors, and claims no more than that. */
function fitsItsList({ format, hashes, findings, tensors }: CheckResult): boolean {
  if (format === 'rdrr') return hashes.some(({ origin, matches }) => origin === MANIFEST_FILE && matches);
  return tensors.length > 0 && findings.every(({ code }) => code !== 'missing-tensor');
}

/** The likeliest first. */
async function findOwners(alone: Artifact): Promise<Owner[]> {
  const [loose] = alone.shards;
  const owners: Owner[] = [];
  for (const { id, path, moreShards } of fromHistory(() => existingLibrary()?.list()) ?? []) {
    const listPath = listAmong([path, ...moreShards]);
    const artifact = await (listPath ? openList(listPath) : openIfPossible(path));
    const file = artifact?.format === alone.format && !artifact.isLooseShard ? listFileOf(artifact) : null;
    const own = artifact?.shards.find(({ name }) => name === originalName(loose.name));
    if (!artifact || !file || !own) continue;
    const isCertain = await shareBytes(own, loose);
    // A model that has an intact and different file of that name is not this shard's.
    const isNeeded = artifact.findings.some(({ file, severity }) => file === own.name && severity === 'error');
    if (isCertain || isNeeded) owners.push({ id, list: { folder: artifact.folder, file }, isCertain });
  }
  return owners.sort((a, b) => Number(b.isCertain) - Number(a.isCertain));
}

/** The model that a list describes, with whichever shards lie beside it. */
async function openList(path: string): Promise<Artifact | null> {
  const [folder, file] = [diskFolder(dirname(path)), basename(path)];
  const artifact = await orFailure(
    openArtifact({ folder: withList({ folder, file }, folder), file: originalName(file) }),
  );
  return artifact instanceof FaultlineError ? null : artifact;
}

async function openIfPossible(path: string): Promise<Artifact | null> {
  const artifact = await orFailure(locate(path).then(openArtifact));
  return artifact instanceof FaultlineError ? null : artifact;
}

function listFileOf(artifact: Artifact): string | null {
  if (artifact.format === 'safetensors') return artifact.indexFile;
  return artifact.format === 'rdrr' && artifact.manifest ? MANIFEST_FILE : null;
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
