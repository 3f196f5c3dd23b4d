import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { FaultlineError } from '../../../core/errors.ts';
import { COMPANION_FILES } from '../../../core/formats/companions.ts';
import { hasExtension, numberedSet, requireInsideFolder } from '../../../core/formats/file-names.ts';
import { isRdrrShardName, MANIFEST_FILE } from '../../../core/formats/rdrr/manifest.ts';
import { readWeightMap, SINGLE_FILE, USUAL_INDEX } from '../../../core/formats/safetensors/open.ts';
import { advance, type Task } from '../../../core/task.ts';
import { listSome } from '../../../core/wording.ts';
import { fileSource } from '../../files/disk.ts';
import { RepositoryCache } from './cache.ts';
import { HubClient } from './client.ts';
import { fetchBlob } from './fetch-blob.ts';

interface HubReference {
  repository: string;
  /** One GGUF file of a repository that holds several. */
  file: string | undefined;
  revision: string;
}

function parseReference(reference: string): HubReference {
  const match = /^(?:\/\/)?(\w[\w.-]*\/\w[\w.-]*)(?:\/([^@]+))?(?:@(\w[\w./-]*))?$/.exec(reference.trim());
  if (!match) {
    throw new FaultlineError(
      'usage',
      `"hf:${reference}" names no model. Write hf:OWNER/NAME, or hf:OWNER/NAME/FILE.gguf@REVISION.`,
    );
  }
  const [, repository, file, revision = 'main'] = match;
  return { repository, file: file && requireInsideFolder(file), revision: requireInsideFolder(revision) };
}

/** Brings `OWNER/NAME[/FILE][@REVISION]` into the Hugging Face cache, and gives its path there. */
export async function downloadModel(reference: string, task: Task = {}): Promise<string> {
  const { repository, file, revision } = parseReference(reference);
  const cache = new RepositoryCache(repository);
  const client = new HubClient(repository, task.signal);
  advance(task, { label: `Looking up ${repository}` });

  let listing: { commit: string; names: string[] };
  try {
    if (/^(1|on|yes|true)$/i.test(process.env.HF_HUB_OFFLINE ?? '')) {
      throw new FaultlineError(
        'download-failed',
        `${repository} is not in the cache, and HF_HUB_OFFLINE is set. Unset it to download the model.`,
      );
    }
    listing = await client.listFiles(revision);
  } catch (error) {
    const snapshot = error instanceof FaultlineError ? await cache.findSnapshot(revision) : null;
    if (!snapshot || !existsSync(join(snapshot, file ?? ''))) throw error;
    return join(snapshot, file ?? '');
  }

  const { commit, names } = listing;
  const snapshot = cache.snapshot(commit);
  const fetchAll = async (wanted: readonly string[]): Promise<void> => {
    for (const name of wanted.filter((listed) => !existsSync(join(snapshot, listed)))) {
      const remote = await client.describe(commit, name);
      await fetchBlob(client, remote, cache.blob(remote.hash), task);
      await cache.addToSnapshot(commit, name, remote.hash);
    }
  };
  const weights = file === undefined ? chooseWeights(repository, names) : namedFile(repository, file, names);
  const isGguf = hasExtension(weights[0], '.gguf');
  if (!isGguf) await fetchAll(['config.json', ...COMPANION_FILES].filter((name) => names.includes(name)));
  await fetchAll(weights);
  if (weights[0] === USUAL_INDEX) {
    const weightMap = await readWeightMap(await fileSource(join(snapshot, USUAL_INDEX)));
    await fetchAll([...new Set(weightMap.values())]);
  }
  // Saved last, so that an unfinished download is never taken for the model when offline.
  await cache.saveRevision(revision, commit);
  return file !== undefined || isGguf ? join(snapshot, weights[0]) : snapshot;
}

function namedFile(repository: string, file: string, names: string[]): string[] {
  if (names.includes(file)) return numberedSet(file) ?? [file];
  const others = names.filter((name) => hasExtension(name, '.gguf'));
  throw new FaultlineError(
    'not-found',
    `${repository} has no file ${file}.${others.length > 0 ? ` It has ${listSome(others)}.` : ''}`,
  );
}

/** Repositories hold the same weights in many formats. One is enough. */
function chooseWeights(repository: string, names: string[]): string[] {
  const usual = [USUAL_INDEX, SINGLE_FILE].find((name) => names.includes(name));
  if (usual) return [usual];
  const topLevel = names.filter((name) => !/[\\/:]/.test(name));
  if (names.includes(MANIFEST_FILE) && topLevel.some(isRdrrShardName)) {
    return topLevel.filter((name) => isRdrrShardName(name) || name === MANIFEST_FILE || name === 'tensors.json');
  }
  const safetensors = topLevel.filter((name) => hasExtension(name, '.safetensors'));
  if (safetensors.length > 0) return safetensors;

  const ggufs = [
    ...new Set(names.filter((name) => hasExtension(name, '.gguf')).map((name) => numberedSet(name)?.[0] ?? name)),
  ];
  if (ggufs.length === 1) return namedFile(repository, requireInsideFolder(ggufs[0]), names);
  if (ggufs.length === 0) {
    throw new FaultlineError('no-model', `${repository} holds no safetensors, GGUF or RDRR model.`);
  }
  const message = `${repository} holds several models: ${listSome(ggufs)}. Name one, as in hf:${repository}/${ggufs[0]}.`;
  throw new FaultlineError('ambiguous-model', message, { files: ggufs });
}
