// The one place that talks to a server under diagnosis. It uses no proxy, and follows no redirect.
import { request as httpRequest, type IncomingMessage } from 'node:http';
import { request as httpsRequest } from 'node:https';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Address } from '../../core/diagnosis/server/address.ts';
import { SERVER_BUDGET } from '../../core/diagnosis/server/server.ts';
import type { Reply, Transport } from '../../core/diagnosis/server/wire/transport.ts';
import { parseReply } from '../../core/diagnosis/server/wire/values.ts';
import { FaultlineError } from '../../core/errors.ts';
import { oneLine, shorten } from '../../core/plain-text.ts';
import { advance, type Task } from '../../core/task.ts';

const KEY_VARIABLE = 'FAULTLINE_API_KEY';
export const DEFAULT_TIMEOUT_SECONDS = 300;

const MOST_REPLY_BYTES = 64 * 2 ** 20;
/** Too many requests, or still loading its model. */
const BUSY = [429, 503];
const MOST_RETRIES = 5;
const WAIT_MS = { first: 1000, longest: 60_000 };
const PROGRESS_MS = 1000;

export interface ServerConnection {
  send: Transport;
  requestsSent(): number;
}

export function openConnection({ base }: Address, timeoutSeconds: number, task: Task): ServerConnection {
  const key = process.env[KEY_VARIABLE]?.trim() ?? '';
  if (/[^\x20-\x7e]/.test(key)) throw new FaultlineError('usage', `${KEY_VARIABLE} holds characters that no key has.`);
  let sent = 0;

  async function send(route: string, body?: object): Promise<Reply> {
    for (let retries = 0; ; retries++) {
      if (++sent > SERVER_BUDGET.requests) {
        const message = `The budget of ${SERVER_BUDGET.requests} requests is spent. Try again when the server is less busy.`;
        throw new FaultlineError('server-busy', message);
      }
      const { response, text } = await exchange({ url: base + route, body, key, timeoutSeconds }, task);
      const status = response.statusCode ?? 0;
      // A server may repeat the key in an error, which would then be kept in history.
      const hidden = (said: string): string => (key && status !== 200 ? said.replaceAll(key, '[the key]') : said);
      refuse(status, base, hidden(response.headers.location ?? ''), key);
      const said = hidden(text);
      if (!BUSY.includes(status)) {
        return { status, body: parseReply(said) ?? said, software: response.headers.server?.toString() };
      }

      const wait = waitAskedBy(response) ?? WAIT_MS.first * 2 ** retries;
      if (retries === MOST_RETRIES || wait > WAIT_MS.longest) {
        throw new FaultlineError('server-busy', `${base} is still busy (status ${status}). Try again later.`, {
          status,
        });
      }
      advance(task, { label: `The server is busy (status ${status}). Waiting ${Math.ceil(wait / 1000)} s` });
      await sleep(wait, undefined, { signal: task.signal });
    }
  }

  return { send, requestsSent: () => sent };
}

function refuse(status: number, base: string, location: string, key: string): void {
  if (status >= 300 && status < 400) {
    const target = JSON.stringify(shorten(oneLine(location.split('?')[0]), 200));
    const message = `${base} redirects to ${target}, which was not contacted. If that is the server, give its address.`;
    throw new FaultlineError('server-redirects', message, { status });
  }
  if (status === 401 || status === 403) {
    const problem = key ? `refuses the key in ${KEY_VARIABLE}` : `wants a key. Put it in ${KEY_VARIABLE}`;
    throw new FaultlineError('server-needs-key', `${base} ${problem}.`, { status });
  }
}

/** Retry-After is in seconds, or a date. */
function waitAskedBy({ headers }: IncomingMessage): number | null {
  const asked = headers['retry-after'] ?? '';
  const wait = /^\d+$/.test(asked) ? 1000 * Number(asked) : Date.parse(asked) - Date.now();
  return Number.isNaN(wait) ? null : Math.max(0, wait);
}

interface Exchange {
  url: string;
  body?: object;
  key: string;
  timeoutSeconds: number;
}

async function exchange(
  { url, body, key, timeoutSeconds }: Exchange,
  task: Task,
): Promise<{ response: IncomingMessage; text: string }> {
  const timeout = AbortSignal.timeout(1000 * timeoutSeconds);
  const signal = task.signal ? AbortSignal.any([task.signal, timeout]) : timeout;
  const payload = body && Buffer.from(JSON.stringify(body));
  const headers = {
    accept: 'application/json',
    ...(payload && { 'content-type': 'application/json', 'content-length': payload.length }),
    ...(key && { authorization: `Bearer ${key}` }),
  };
  const started = performance.now();
  const waited = (): string =>
    `Waiting for the server's answer (${Math.round((performance.now() - started) / 1000)} s)`;
  const ticker = setInterval(() => task.onProgress?.({ label: waited() }), PROGRESS_MS);
  try {
    const response = await new Promise<IncomingMessage>((resolve, reject) => {
      // Without an agent of its own, Node may send it through the environment's proxy.
      const options = { method: payload ? 'POST' : 'GET', headers, signal, agent: false };
      (url.startsWith('https:') ? httpsRequest : httpRequest)(url, options, resolve).on('error', reject).end(payload);
    });
    return { response, text: await readLimited(response) };
  } catch (error) {
    task.signal?.throwIfAborted();
    if (error instanceof FaultlineError) throw error;
    if (timeout.aborted) {
      const message = `${url} gave no answer in ${timeoutSeconds} s. If it is only slow, allow more with --timeout.`;
      throw new FaultlineError('server-timeout', message);
    }
    const { code, message } = error as NodeJS.ErrnoException;
    const problem = code === 'ECONNREFUSED' ? 'Nothing listens there' : `The connection failed (${code ?? message})`;
    throw new FaultlineError(
      'server-unreachable',
      `No answer from ${url}. ${problem}: check the address, and that the server runs.`,
    );
  } finally {
    clearInterval(ticker);
  }
}

async function readLimited(response: IncomingMessage): Promise<string> {
  const chunks: Buffer[] = [];
  let size = 0;
  for await (const chunk of response as AsyncIterable<Buffer>) {
    size += chunk.length;
    if (size > MOST_REPLY_BYTES) {
      throw new FaultlineError('limit-exceeded', 'The server sent far more than any answer holds. Check the address.');
    }
    chunks.push(chunk);
  }
  return Buffer.concat(chunks).toString();
}
