import { resolve } from 'node:path';
import { z } from 'zod';
import { FaultlineError } from '../../../core/errors.ts';
import { parseStrictJson } from '../../../core/formats/read-json.ts';
import { LOOP_LIMITS, type LoopOf } from '../../../core/investigation/loops/loop.ts';
import type { Task } from '../../../core/task.ts';
import { searchWithin } from '../../process/pattern-watch.ts';
import { readInputText } from './input-file.ts';

/** `text` is not redacted yet. */
export interface Exchange {
  passed: boolean;
  text: string;
  timedOut: boolean;
}

type LoopRequest = Pick<
  LoopOf<'http'>,
  'url' | 'method' | 'headers' | 'body' | 'expectStatus' | 'expectBody' | 'timeoutSeconds'
>;

const harSchema = z.object({
  log: z.object({
    entries: z.array(
      z.object({
        request: z.object({
          method: z.string(),
          url: z.url(),
          headers: z.array(z.object({ name: z.string(), value: z.string() })).default([]),
          postData: z.object({ text: z.string().optional() }).optional(),
        }),
      }),
    ),
  }),
});

/** They describe the captured connection, and not the request. */
const CONNECTION_HEADERS =
  /^(?::|host$|content-length$|connection$|keep-alive$|transfer-encoding$|upgrade$|accept-encoding$)/i;

async function readBody(response: Response): Promise<string> {
  let body = '';
  for await (const text of response.body?.pipeThrough(new TextDecoderStream()) ?? []) {
    body += text;
    if (body.length > LOOP_LIMITS.inputFile) break;
  }
  return body;
}

function prepare({ url, method, headers, body }: LoopRequest): Request {
  try {
    // A redirect is not followed: it would carry the loop's credentials to an address that the user never named.
    return new Request(url, { method, headers, body, redirect: 'manual' });
  } catch {
    throw new FaultlineError(
      'bad-loop',
      'The request cannot be made. Check its URL and headers; a GET has no body, and a login goes in a header.',
    );
  }
}

export async function sendRequest(request: LoopRequest, task: Task): Promise<Exchange> {
  const { url, method = 'GET', expectStatus, expectBody, timeoutSeconds = LOOP_LIMITS.defaultTimeoutSeconds } = request;
  const timeout = AbortSignal.timeout(Math.ceil(timeoutSeconds * 1000));
  const prepared = prepare(request);
  try {
    const response = await fetch(prepared, { signal: AbortSignal.any([timeout, task.signal ?? timeout]) });
    const body = await readBody(response);
    const hasStatus = expectStatus ? response.status === expectStatus : response.status < 400;
    const hasBody = !expectBody || searchWithin(expectBody, () => new RegExp(expectBody, 'm').test(body));
    const lines = [
      `${method} ${url}`,
      `${response.status} ${response.statusText}${hasStatus ? '' : ` (expected ${expectStatus ?? 'below 400'})`}`,
      ...[...response.headers].map(([name, value]) => `${name}: ${value}`),
      hasBody ? '' : `\nThe body does not match ${expectBody}:`,
      body,
    ];
    return { passed: hasStatus && hasBody, text: `${lines.join('\n')}\n`, timedOut: false };
  } catch (error) {
    task.signal?.throwIfAborted();
    if (error instanceof FaultlineError) throw error;
    const { message, cause } = error as Error & { cause?: NodeJS.ErrnoException };
    const reason = cause?.code ?? cause?.message ?? message;
    return { passed: false, text: `${method} ${url}\nNo response: ${reason}\n`, timedOut: timeout.aborted };
  }
}

/** Sends a HAR file's requests, in order, to the base URL. Only those for the first one's site: a page calls others. */
export async function replayRequests(loop: LoopOf<'replay'>, task: Task): Promise<Exchange> {
  const har = harSchema.safeParse(
    parseStrictJson(await readInputText(resolve(loop.folder, loop.capture)), loop.capture),
  );
  const requests = har.data?.log.entries.map((entry) => entry.request) ?? [];
  if (requests.length === 0) {
    throw new FaultlineError(
      'bad-capture',
      `${loop.capture} is not a HAR file with requests. To replay another capture, give a command.`,
    );
  }
  let text = '';
  for (const { method, url, headers, postData } of requests) {
    const captured = new URL(url);
    if (captured.origin !== new URL(requests[0].url).origin) continue;
    const target = Object.assign(new URL(loop.baseUrl ?? ''), { pathname: captured.pathname, search: captured.search });
    const kept = headers.filter(({ name }) => !CONNECTION_HEADERS.test(name)).map(({ name, value }) => [name, value]);
    const request = { method, url: target.href, headers: Object.fromEntries(kept), body: postData?.text };
    const exchange = await sendRequest({ ...request, timeoutSeconds: loop.timeoutSeconds }, task);
    if (!exchange.passed) return { ...exchange, text: text + exchange.text };
    text += `${exchange.text.split('\n', 2).join(': ')}\n`;
  }
  return { passed: true, text, timedOut: false };
}
