import { listFiles, modelInfo, type ListFileEntry } from '@huggingface/hub';
import { FaultlineError } from '../../../core/errors.ts';
import { blobAlgorithm, type HashAlgorithm } from '../../../core/integrity/hashes.ts';
import type { Task } from '../../../core/task.ts';
import { COMMIT } from './cache.ts';
import { HubConnection } from './connection.ts';

export interface RemoteFile {
  name: string;
  url: string;
  /** It names the blob in the cache. */
  hash: string;
  algorithm: HashAlgorithm;
  size: number;
}

export interface Listing {
  commit: string;
  files: Map<string, ListFileEntry>;
}

const METADATA_TIMEOUT_MS = 30_000;

/**
 * One repository on the Hub. `@huggingface/hub` lists it. Its own downloads neither resume, report progress nor check
 * a hash, so the bytes are fetched here.
 */
export class HubClient {
  readonly #repository: string;
  readonly #task: Task;
  readonly #connection: HubConnection;

  constructor(repository: string, task: Task) {
    this.#repository = repository;
    this.#task = task;
    this.#connection = new HubConnection(repository, task);
  }

  /** `isImpatient` is for a caller that has a cached copy to fall back on. */
  async list(revision: string, isImpatient: boolean): Promise<Listing> {
    const name = this.#repository;
    const hub = {
      hubUrl: this.#connection.endpoint,
      fetch: (url: unknown) => this.#connection.request(String(url), { timeoutMs: METADATA_TIMEOUT_MS, isImpatient }),
    };
    try {
      const { sha: commit } = await modelInfo({ ...hub, name, revision, additionalFields: ['sha'] });
      if (!COMMIT.test(commit)) throw new Error('no commit');
      const repo = { type: 'model', name } as const;
      const files = new Map<string, ListFileEntry>();
      for await (const entry of listFiles({ ...hub, repo, revision: commit, recursive: true })) {
        if (entry.type === 'file') files.set(String(entry.path), entry);
      }
      return { commit, files };
    } catch (error) {
      this.#task.signal?.throwIfAborted();
      throw error instanceof FaultlineError ? error : this.#connection.failure('its list of files cannot be read');
    }
  }

  async describe({ commit, files }: Listing, name: string): Promise<RemoteFile> {
    const entry = files.get(name);
    if (!entry) {
      throw new FaultlineError('not-found', `${this.#repository} has no file ${name}, which its model needs.`);
    }
    const path = name.split('/').map(encodeURIComponent).join('/');
    const url = `${this.#connection.endpoint}/${this.#repository}/resolve/${commit}/${path}`;
    const { oid: hash = '', size } = entry.lfs ?? entry;
    const algorithm = blobAlgorithm(hash);
    if (algorithm && Number.isSafeInteger(size)) return { name, url, hash, algorithm, size };
    // A gated repository hides its hashes from those who may not read it. Asking for the file gives that refusal.
    await (await this.#connection.request(url, { timeoutMs: METADATA_TIMEOUT_MS })).body?.cancel();
    throw this.#connection.failure(`it gives no hash and size for ${name}`);
  }

  /** A server may ignore `offset` and `lastByte`, and then answers 200 rather than 206. */
  download({ url }: RemoteFile, offset: number, lastByte?: number): Promise<Response> {
    const isPart = offset > 0 || lastByte !== undefined;
    const headers = { 'accept-encoding': 'identity', ...(isPart && { range: `bytes=${offset}-${lastByte ?? ''}` }) };
    return this.#connection.request(url, { headers });
  }
}
