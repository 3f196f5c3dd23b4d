import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { FaultlineError } from '../../../core/errors.ts';
import { fieldsOf, isRecord } from '../../../core/formats/text.ts';
import { blobAlgorithm, type HashAlgorithm } from '../../../core/integrity/hashes.ts';
import { COMMIT, hubHome } from './cache.ts';

export interface RemoteFile {
  name: string;
  url: string;
  /** It names the blob in the cache. */
  hash: string;
  algorithm: HashAlgorithm;
  size: number;
}

const METADATA_TIMEOUT_MS = 30_000;
const MAX_REDIRECTS = 5;

/** The few requests that a download takes. The token goes only to the Hub's own origin. */
export class HubClient {
  readonly #endpoint = (process.env.HF_ENDPOINT || 'https://huggingface.co').replace(/\/+$/, '');
  readonly #repository: string;
  readonly #signal: AbortSignal | undefined;

  constructor(repository: string, signal?: AbortSignal) {
    this.#repository = repository;
    this.#signal = signal;
  }

  async listFiles(revision: string): Promise<{ commit: string; names: string[] }> {
    const url = `${this.#endpoint}/api/models/${this.#repository}/revision/${encodeURIComponent(revision)}`;
    const reply: unknown = await (await this.#request(url, { signal: this.#withTimeout() })).json().catch(() => null);
    const { sha, siblings } = fieldsOf(reply);
    if (typeof sha !== 'string' || !COMMIT.test(sha) || !Array.isArray(siblings)) {
      throw this.#failure('its list of files cannot be read');
    }
    return { commit: sha, names: siblings.filter(isRecord).map((file) => String(file.rfilename)) };
  }

  /** A redirect to the storage servers carries the hash and size. One within the Hub is followed. */
  async describe(commit: string, name: string): Promise<RemoteFile> {
    const url = `${this.#endpoint}/${this.#repository}/resolve/${commit}/${name.split('/').map(encodeURIComponent).join('/')}`;
    let next = new URL(url);
    for (let hop = 0; hop < MAX_REDIRECTS && next.origin === new URL(url).origin; hop++) {
      const { headers } = await this.#request(next.href, {
        method: 'HEAD',
        redirect: 'manual',
        signal: this.#withTimeout(),
      });
      const location = headers.get('location');
      if (location && !headers.has('x-linked-size')) {
        next = new URL(location, next);
        continue;
      }
      const hash = (headers.get('x-linked-etag') ?? headers.get('etag') ?? '').replace(/^W\/|"/g, '');
      const size = Number(headers.get('x-linked-size') ?? headers.get('content-length') ?? NaN);
      const algorithm = blobAlgorithm(hash);
      if (!algorithm || !Number.isSafeInteger(size)) break;
      return { name, url, hash, algorithm, size };
    }
    throw this.#failure(`it gives no hash and size for ${name}`);
  }

  /** A server may ignore `offset`, and then answers 200 rather than 206. `fetch` drops the token on leaving the origin. */
  download({ url }: RemoteFile, offset: number): Promise<Response> {
    return this.#request(url, { signal: this.#signal }, offset > 0 ? { range: `bytes=${offset}-` } : {});
  }

  #withTimeout(): AbortSignal {
    return AbortSignal.any([AbortSignal.timeout(METADATA_TIMEOUT_MS), ...(this.#signal ? [this.#signal] : [])]);
  }

  async #request(url: string, options: RequestInit, extraHeaders: Record<string, string> = {}): Promise<Response> {
    const token = await readToken();
    const headers = {
      'accept-encoding': 'identity',
      ...(token ? { authorization: `Bearer ${token}` } : {}),
      ...extraHeaders,
    };
    const response = await fetch(url, { ...options, headers }).catch((error: Error) => {
      this.#signal?.throwIfAborted();
      throw this.#failure(`it cannot be reached (${error.cause instanceof Error ? error.cause.message : error.name})`);
    });
    if (response.status < 400) return response;
    await response.body?.cancel();
    if (![401, 403, 404].includes(response.status)) throw this.#failure(`it answered ${response.status}`);
    const problem = `Hugging Face has no ${this.#repository} that you may read (${response.status})`;
    throw new FaultlineError(
      'hub-refused',
      `${problem}. Check the name. For a private or gated model, accept its terms and set HF_TOKEN.`,
    );
  }

  #failure(reason: string): FaultlineError {
    const { host } = URL.parse(this.#endpoint) ?? { host: 'HF_ENDPOINT' };
    return new FaultlineError(
      'download-failed',
      `Cannot download ${this.#repository} from ${host}: ${reason}. Check the network and try again.`,
    );
  }
}

/** HF_TOKEN, or the one that `hf auth login` saved. */
async function readToken(): Promise<string> {
  const { HF_TOKEN, HUGGING_FACE_HUB_TOKEN, HF_TOKEN_PATH } = process.env;
  return (
    HF_TOKEN ||
    HUGGING_FACE_HUB_TOKEN ||
    (await readFile(HF_TOKEN_PATH || join(hubHome(), 'token'), 'utf8').catch(() => ''))
  ).trim();
}
