import { existsSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { FaultlineError } from '../../../core/errors.ts';
import { hasExtension, requireInsideFolder } from '../../../core/formats/file-names.ts';
import { readWeightMap, USUAL_INDEX } from '../../../core/formats/safetensors/open.ts';
import { cachedDownloadAt, type DownloadResult } from '../../../core/model/hub-download.ts';
import { advance, type Task } from '../../../core/task.ts';
import { formatBytes } from '../../../core/wording.ts';
import { fileSource } from '../../files/disk.ts';
import { freeBytes } from '../../files/free-space.ts';
import { unwritable } from '../../files/whole-file.ts';
import { lockDownload } from '../../files/download-lock.ts';
import { RepositoryCache } from './cache.ts';
import { chooseFiles } from './choose-files.ts';
import { HubClient, type Listing, type RemoteFile } from './client.ts';
import { fetchBlob, holdsFile, partialOf } from './fetch-blob.ts';
import { isSwitchedOn } from './settings.ts';

export interface HubReference {
  repository: string;
  /** One GGUF file of a repository that holds several. */
  file: string | undefined;
  revision: string;
  /** Where it is not the usual one. */
  cacheFolder?: string;
}

/** Of `hf:OWNER/NAME[/FILE][@REVISION]`. */
export function parseReference(reference: string): HubReference {
  const match = /^hf:\s*(?:\/\/)?(\w[\w.-]*\/\w[\w.-]*)(?:\/([^@]+))?(?:@(\w[\w./-]*))?$/.exec(reference.trim());
  if (!match) {
    throw new FaultlineError(
      'usage',
      `"${reference}" names no model. Write hf:OWNER/NAME, or hf:OWNER/NAME/FILE.gguf@REVISION.`,
    );
  }
  const [, repository, file, revision = 'main'] = match;
  return { repository, file: file && requireInsideFolder(file), revision: requireInsideFolder(revision) };
}

/** Brings what the Hugging Face cache lacks of a model into it, and gives the model's path there. */
export async function downloadModel(source: HubReference, task: Task): Promise<string> {
  const download = new Download(source, task);
  const cached = await findDownloaded(source);
  let listing: Listing;
  try {
    listing = await download.list(cached !== null);
  } catch (error) {
    if (cached && error instanceof FaultlineError) return cached;
    throw error;
  }
  return (await download.fetch(listing, false)).path;
}

/** The model's path in the cache, with no request to the Hub. Null where it is not there. */
export async function findDownloaded({
  repository,
  file,
  revision,
  cacheFolder,
}: HubReference): Promise<string | null> {
  const snapshot = await new RepositoryCache(repository, cacheFolder).findSnapshot(revision);
  const path = snapshot && join(snapshot, file ?? '');
  return path && existsSync(path) ? path : null;
}

/** Also holds each cached file against the Hub's hash, and replaces those that differ. */
export async function repairDownload(source: HubReference, task: Task): Promise<DownloadResult> {
  const download = new Download(source, task);
  return download.fetch(await download.list(false), true);
}

/** What a path in the cache was downloaded from. */
export function originOfDownload(path: string): HubReference {
  const cached = cachedDownloadAt(path);
  if (cached) return { ...cached, revision: cached.commit };
  throw new FaultlineError('usage', `${path} is not in Hugging Face's cache. Name the model as hf:OWNER/NAME.`);
}

export async function listRevision(
  client: HubClient,
  { repository, revision }: HubReference,
  isImpatient: boolean,
  task: Task,
): Promise<Listing> {
  advance(task, { label: `Looking up ${repository}` });
  if (!isSwitchedOn('HF_HUB_OFFLINE')) return client.list(revision, isImpatient);
  throw new FaultlineError('download-failed', `HF_HUB_OFFLINE is set. Unset it to download ${repository}.`);
}

class Download {
  readonly #source: HubReference;
  readonly #task: Task;
  readonly #cache: RepositoryCache;
  readonly #client: HubClient;

  constructor(source: HubReference, task: Task) {
    this.#source = source;
    this.#task = task;
    this.#cache = new RepositoryCache(source.repository, source.cacheFolder);
    this.#client = new HubClient(source.repository, task);
  }

  list(isImpatient: boolean): Promise<Listing> {
    return listRevision(this.#client, this.#source, isImpatient, this.#task);
  }

  async fetch(listing: Listing, verifiesCached: boolean): Promise<DownloadResult> {
    const { repository, file, revision } = this.#source;
    const snapshot = this.#cache.snapshot(listing.commit);
    const fetched: string[] = [];
    const replaced: string[] = [];
    const fetchAll = async (names: string[]): Promise<void> => {
      await this.#requireRoom(listing, names);
      for (const name of names) {
        const path = join(snapshot, requireInsideFolder(name));
        const isCached = existsSync(path);
        if (isCached && !verifiesCached) continue;
        const remote = await this.#client.describe(listing, name);
        if (isCached && (await holdsFile(path, remote, this.#task))) continue;
        await this.#fetchFile(listing.commit, remote);
        (isCached ? replaced : fetched).push(name);
      }
    };

    const { weights, companions } = chooseFiles(repository, file, [...listing.files.keys()]);
    await fetchAll([...companions, ...weights]);
    if (weights[0] === USUAL_INDEX) {
      const weightMap = await readWeightMap(await fileSource(join(snapshot, USUAL_INDEX)));
      await fetchAll([...new Set(weightMap.values())]);
    }
    // Saved last, so that an unfinished download is never taken for the model when offline.
    await this.#cache.saveRevision(revision, listing.commit);
    const isOneFile = file !== undefined || hasExtension(weights[0], '.gguf');
    return { path: isOneFile ? join(snapshot, weights[0]) : snapshot, fetched, replaced };
  }

  async #requireRoom({ commit, files }: Listing, names: string[]): Promise<void> {
    const snapshot = this.#cache.snapshot(commit);
    const sizeAt = (path: string): number => (existsSync(path) ? statSync(path).size : 0);
    let lacking = 0;
    for (const name of names) {
      const large = files.get(name)?.lfs;
      if (!large || existsSync(join(snapshot, name))) continue;
      const blob = this.#cache.blob(large.oid);
      lacking += large.size - (sizeAt(blob) || sizeAt(partialOf(blob)));
    }
    const free = await freeBytes(snapshot);
    if (!(lacking > free)) return;
    throw new FaultlineError(
      'disk-full',
      `${this.#source.repository} needs ${formatBytes(lacking)} more, and the disk of Hugging Face's cache has ${formatBytes(free)} free. ` +
        'Set HF_HOME to a larger disk. To judge a trace against it, --layers all fetches one layer at a time.',
    );
  }

  async #fetchFile(commit: string, remote: RemoteFile): Promise<void> {
    const { name, hash } = remote;
    const blob = this.#cache.blob(hash);
    try {
      using held = new DisposableStack();
      held.use(await lockDownload(this.#cache.lock(hash), name, this.#task));
      await fetchBlob(this.#client, remote, blob, this.#task);
      await this.#cache.addToSnapshot(commit, name, hash);
    } catch (error) {
      const isDiskFailure = error instanceof Error && ('syscall' in error || error.name === 'SqliteError');
      throw isDiskFailure ? unwritable(blob, error as NodeJS.ErrnoException) : error;
    }
  }
}
