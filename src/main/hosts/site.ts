import { readFile } from 'node:fs/promises';
import { extname, join } from 'node:path';
import { describeError, FaultlineError } from '../../core/errors.ts';
import { packageRoot } from '../files/paths.ts';
import { joinInside } from './join-inside.ts';
import type { Shares } from './shares.ts';

/** Monaco and xterm write inline styles; the decoders and matrix products are WebAssembly. */
export const CONTENT_SECURITY_POLICY = [
  "default-src 'none'",
  "script-src 'self' 'wasm-unsafe-eval'",
  "style-src 'self' 'unsafe-inline'",
  "img-src 'self' data:",
  "font-src 'self'",
  "connect-src 'self'",
  "worker-src 'self'",
  "base-uri 'none'",
  "form-action 'none'",
  "frame-ancestors 'none'",
].join('; ');

const HEADERS = {
  'content-security-policy': CONTENT_SECURITY_POLICY,
  'x-content-type-options': 'nosniff',
  // The loopback host's secret is part of the page's address.
  'referrer-policy': 'no-referrer',
  // Isolation gives the page shared memory and fine timers.
  'cross-origin-opener-policy': 'same-origin',
  'cross-origin-embedder-policy': 'require-corp',
  'cross-origin-resource-policy': 'same-origin',
  'cache-control': 'no-store',
};

const CONTENT_TYPES: Record<string, string> = {
  '.html': 'text/html; charset=utf-8',
  '.js': 'text/javascript; charset=utf-8',
  '.css': 'text/css; charset=utf-8',
  '.svg': 'image/svg+xml',
  '.ttf': 'font/ttf',
  '.woff2': 'font/woff2',
  '.wasm': 'application/wasm',
};

/** Answers the page's requests under either host: the built renderer, and shared folders. `path` has no leading slash. */
export async function respond(path: string, request: Request, shares: Shares): Promise<Response> {
  const shareId = /^files\/([\w-]+)\/$/.exec(path)?.[1];
  const response = await (shareId ? shares.respond(shareId, request) : asset(path || 'index.html')).catch(failure);
  for (const [name, value] of Object.entries(HEADERS)) response.headers.set(name, value);
  return response;
}

async function asset(name: string): Promise<Response> {
  const bytes = await readFile(joinInside(join(packageRoot(), 'out', 'renderer'), name)).catch(() => {
    throw new FaultlineError('not-found', `The workbench has no ${name}. In a checkout, run "npm run build".`);
  });
  const type = CONTENT_TYPES[extname(name)] ?? 'application/octet-stream';
  return new Response(bytes, { headers: { 'content-type': type } });
}

function failure(error: unknown): Response {
  const { code, message } = describeError(error);
  return new Response(message, { status: code === 'not-found' ? 404 : 400, headers: { 'x-error-code': code } });
}
