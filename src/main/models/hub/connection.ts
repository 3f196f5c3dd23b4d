import { setTimeout as sleep } from 'node:timers/promises';
import { FaultlineError } from '../../../core/errors.ts';
import { advance, type Task } from '../../../core/task.ts';
import { hubEndpoint, isSwitchedOn, OFFICIAL_HUB, readToken } from './settings.ts';

interface RequestOptions {
  headers?: Record<string, string>;
  /** For each attempt, with the reading of its body. */
  timeoutMs?: number;
  /** Whether a busy server is given no second attempt. */
  isImpatient?: boolean;
}

const MAX_REDIRECTS = 10;
/** The seconds before each further attempt, where a busy server does not say. */
const BACK_OFF = [1, 2, 4, 8, 8];
/** The Hub counts requests in windows of five minutes. */
const LONGEST_WAIT_SECONDS = 360;
const RENEW_TOKEN = 'Run "hf auth login" again, or set a new HF_TOKEN.';

/** Requests for one repository: who is given the token, and what is tried again. */
export class HubConnection {
  readonly endpoint = hubEndpoint();
  readonly #repository: string;
  readonly #task: Task;
  #wasTokenRefused = false;

  constructor(repository: string, task: Task) {
    this.#repository = repository;
    this.#task = task;
  }

  /** Gives only a successful response. */
  async request(url: string, options: RequestOptions): Promise<Response> {
    for (let attempt = 0; ; attempt++) {
      const response = await this.#sendWithToken(url, options);
      if (response.ok) return response;
      await response.body?.cancel();
      const { status, headers } = response;
      if ([401, 403, 404].includes(status)) throw this.#refusal(status);
      const isBusy = status === 408 || status === 429 || status >= 500;
      if (!isBusy || options.isImpatient || attempt === BACK_OFF.length) throw this.failure(`it answered ${status}`);

      const seconds = askedWait(headers) ?? BACK_OFF[attempt];
      if (seconds > LONGEST_WAIT_SECONDS) {
        throw this.failure(`it answered ${status}, and asks for ${seconds} s of rest`);
      }
      advance(this.#task, { label: `Hugging Face answered ${status}. Trying again in ${seconds} s` });
      await sleep(1000 * seconds, undefined, { signal: this.#task.signal });
    }
  }

  failure(reason: string, details: Record<string, unknown> = {}): FaultlineError {
    const { host } = URL.parse(this.endpoint) ?? { host: 'HF_ENDPOINT' };
    return new FaultlineError(
      'download-failed',
      `Cannot download ${this.#repository} from ${host}: ${reason}. Check the network and try again.`,
      details,
    );
  }

  /** The Hub refuses a token that has expired even for a public model, which needs none. */
  async #sendWithToken(url: string, options: RequestOptions): Promise<Response> {
    const token = this.#wasTokenRefused ? '' : await readToken();
    const response = await this.#send(url, token, options);
    if (!token || response.status !== 401) return response;
    await response.body?.cancel();
    this.#wasTokenRefused = true;
    const anonymous = await this.#send(url, '', options);
    const warning = `Hugging Face refused your access token, so ${this.#repository} is read without it. ${RENEW_TOKEN}`;
    if (anonymous.status !== 401) this.#task.onWarning?.(warning);
    return anonymous;
  }

  /** Follows redirects itself: `fetch` would drop the token where a mirror sends a request on to the Hub. */
  async #send(first: string, token: string, { headers, timeoutMs }: RequestOptions): Promise<Response> {
    const signals = [this.#task.signal, timeoutMs && AbortSignal.timeout(timeoutMs)];
    const signal = AbortSignal.any(signals.filter((each) => each instanceof AbortSignal));
    try {
      let url = new URL(first);
      for (let hop = 0; hop <= MAX_REDIRECTS; hop++) {
        const isTrusted = [new URL(this.endpoint).origin, OFFICIAL_HUB].includes(url.origin);
        const sent = { ...headers, ...(token && isTrusted && { authorization: `Bearer ${token}` }) };
        const response = await fetch(url, { headers: sent, redirect: 'manual', signal });
        const location = response.status >= 300 && response.status < 400 && response.headers.get('location');
        if (!location) return response;
        await response.body?.cancel();
        url = new URL(location, url);
      }
    } catch (error) {
      this.#task.signal?.throwIfAborted();
      // Only a cause is quoted: the error's own message may hold a header, and so the token.
      const { cause, name } = error as Error;
      throw this.failure(`it cannot be reached (${cause instanceof Error ? cause.message : name})`, {
        isUnreachable: true,
      });
    }
    throw this.failure('it redirects without end');
  }

  #refusal(status: number): FaultlineError {
    const problem = `Hugging Face has no ${this.#repository} that you may read (${status}). Check the name.`;
    let remedy = 'For a private or gated model, accept its terms and set HF_TOKEN.';
    if (this.#wasTokenRefused) remedy = `Your access token was refused, and may have expired. ${RENEW_TOKEN}`;
    if (isSwitchedOn('HF_HUB_DISABLE_IMPLICIT_TOKEN')) {
      remedy = 'A private or gated model needs your token, which HF_HUB_DISABLE_IMPLICIT_TOKEN withholds.';
    }
    return new FaultlineError('hub-refused', `${problem} ${remedy}`);
  }
}

/** In seconds. `RateLimit: "api";r=0;t=55` says that no request remains for 55 s, which is rounded down. */
function askedWait(headers: Headers): number | null {
  const [, untilReset] = /\br=0\s*;\s*t=(\d+)/.exec(headers.get('ratelimit') ?? '') ?? [];
  if (untilReset) return Number(untilReset) + 1;
  const after = headers.get('retry-after') ?? '';
  const seconds = /^\d+$/.test(after) ? Number(after) : Math.ceil((Date.parse(after) - Date.now()) / 1000);
  return seconds >= 0 ? seconds : null;
}
