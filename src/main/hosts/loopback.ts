import { randomBytes, timingSafeEqual } from 'node:crypto';
import { once } from 'node:events';
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { Readable } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import { WebSocketServer, type WebSocket } from 'ws';
import type { Api } from '../../core/api/api.ts';
import { connect } from '../../core/api/rpc.ts';
import { textChannel } from '../../core/api/text-channel.ts';
import { FaultlineError } from '../../core/errors.ts';
import { createApi } from '../api/api.ts';
import { ApiContext } from '../api/context.ts';
import { Shares } from './shares.ts';
import { respond } from './site.ts';

export interface LoopbackHost {
  /** The page's address: `http://127.0.0.1:PORT/SECRET/`. Whoever has it can start shells. */
  url: string;
  context: ApiContext;
  /** Leads to `url` once. A browser is started with this, since other users can read its command line. */
  oneTimeUrl(): string;
  close(): Promise<void>;
}

const ADDRESS = '127.0.0.1';

/** Serves the workbench and its API to this machine alone. Port 0 takes any free one; a busy one is `port-in-use`. */
export async function startLoopbackHost(port = 0): Promise<LoopbackHost> {
  const secret = newSecret();
  let oneTimeSecret: string | null = null;
  const context = new ApiContext(new Shares(), null);
  const api = createApi(context);
  const sockets = new WebSocketServer({ noServer: true });

  const server = createServer((request, response) => {
    if (oneTimeSecret && admit(request, oneTimeSecret) !== null) {
      oneTimeSecret = null;
      response.writeHead(302, { location: `/${secret}/` }).end();
      return;
    }
    const path = admit(request, secret);
    if (path === null) response.writeHead(403).end('Open the address that Faultline printed when it started.\n');
    else answer(path, request, response, context.shares).catch(() => response.destroy());
  });
  server.on('upgrade', (request, socket, head) => {
    socket.on('error', () => socket.destroy());
    // Browsers always name a WebSocket's origin, so one without is not our page.
    if (admit(request, secret) !== 'api' || !request.headers.origin) socket.end('HTTP/1.1 403 Forbidden\r\n\r\n');
    else sockets.handleUpgrade(request, socket, head, (webSocket) => serveApi(webSocket, api));
  });

  await once(server.listen(port, ADDRESS), 'listening').catch((error: NodeJS.ErrnoException) => {
    const code = error.code === 'EADDRINUSE' ? 'port-in-use' : 'cannot-listen';
    throw new FaultlineError(code, `Cannot listen on port ${port} (${error.code}). Choose another with --port.`);
  });
  const url = `http://${ADDRESS}:${(server.address() as AddressInfo).port}/${secret}/`;
  context.shares.baseUrl = url;

  return {
    url,
    context,
    oneTimeUrl() {
      oneTimeSecret = newSecret();
      return new URL(`/${oneTimeSecret}/`, url).href;
    },
    async close() {
      for (const client of sockets.clients) client.terminate();
      server.close();
      server.closeAllConnections();
      await context.close();
    },
  };
}

function newSecret(): string {
  return randomBytes(24).toString('base64url');
}

/** The path after the secret; null where the secret, the Host or the Origin is not ours. */
function admit({ headers, socket, url = '' }: IncomingMessage, secret: string): string | null {
  const host = `${ADDRESS}:${socket.localPort}`;
  if (headers.host !== host) return null;
  if (headers.origin !== undefined && headers.origin !== `http://${host}`) return null;
  const prefix = Buffer.from(`/${secret}/`);
  const given = Buffer.from(url).subarray(0, prefix.length);
  if (given.length !== prefix.length || !timingSafeEqual(given, prefix)) return null;
  return url.slice(prefix.length).split('?')[0];
}

async function answer(path: string, from: IncomingMessage, to: ServerResponse, shares: Shares): Promise<void> {
  const body = from.method === 'PUT' ? (Readable.toWeb(from) as ReadableStream) : null;
  const init = { method: from.method, body, duplex: 'half' };
  const response = await respond(path, new Request(`http://${from.headers.host}${from.url}`, init), shares);
  to.writeHead(response.status, Object.fromEntries(response.headers));
  await pipeline(response.body ?? [], to);
}

function serveApi(socket: WebSocket, api: Api): void {
  const listen = (receive: (text: string) => void): void => {
    socket.on('message', (data) => {
      try {
        receive(String(data));
      } catch {
        socket.close(1007, 'Not a Faultline message.');
      }
    });
  };
  const connection = connect(
    textChannel((text) => socket.send(text), listen),
    api,
  );
  socket.on('error', () => socket.terminate());
  socket.on('close', () => connection.close());
}
