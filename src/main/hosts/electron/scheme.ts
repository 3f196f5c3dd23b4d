import { protocol } from 'electron';
import type { Shares } from '../shares.ts';
import { respond } from '../site.ts';

const SCHEME = 'faultline';

/** Page, workers and shared files have this one host: another would be another origin. */
export const APP_URL = `${SCHEME}://app/`;

/** Documents that are being printed, by address. They are an origin of their own, and run no script. */
export const printedDocuments = new Map<string, string>();

const PRINT_HEADERS = {
  'content-type': 'text/html; charset=utf-8',
  'content-security-policy': "default-src 'none'; style-src 'unsafe-inline'; img-src data:; font-src data:",
};

export function printUrl(id: string): string {
  return `${SCHEME}://print/${id}`;
}

/** Before `ready`. `secure` is what gives the page WebGPU and OPFS. */
export function registerScheme(): void {
  const privileges = { standard: true, secure: true, supportFetchAPI: true, stream: true };
  protocol.registerSchemesAsPrivileged([{ scheme: SCHEME, privileges }]);
}

/** After `ready`. */
export function serveScheme(shares: Shares): void {
  protocol.handle(SCHEME, (request) => {
    if (request.url.startsWith(APP_URL)) return respond(new URL(request.url).pathname.slice(1), request, shares);
    const html = printedDocuments.get(request.url);
    return html === undefined ? new Response(null, { status: 404 }) : new Response(html, { headers: PRINT_HEADERS });
  });
}
