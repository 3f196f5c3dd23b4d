import type { Api, ApiEvents } from '../../core/api/api.ts';
import type { Bridge } from '../../core/api/bridge.ts';
import { connect, remote, type Connection } from '../../core/api/rpc.ts';
import { textChannel } from '../../core/api/text-channel.ts';
import { FaultlineError } from '../../core/errors.ts';

/** Present only under Electron. */
export const bridge = (globalThis as { faultline?: Bridge }).faultline;

const lost = Promise.withResolvers<FaultlineError>();
/** Settles if the loopback host goes away. */
export const connectionLost = lost.promise;

function connectBySocket(): Connection {
  const socket = new WebSocket(new URL('api', location.href.replace(/^http/, 'ws')));
  const opened = new Promise((resolve) => socket.addEventListener('open', resolve));
  const connection = connect(
    textChannel(
      (text) => void opened.then(() => socket.send(text)),
      (receive) => socket.addEventListener('message', (event) => receive(event.data)),
    ),
  );
  socket.addEventListener('close', () => {
    const error = new FaultlineError(
      'disconnected',
      'Faultline has stopped. Start it again, and open its new address.',
    );
    connection.close(error);
    lost.resolve(error);
  });
  return connection;
}

/** The host's API: `await api.files.list(path)`. A failed call throws a FaultlineError. */
export const api = remote<Api>(bridge ? connect(textChannel(bridge.send, bridge.listen)) : connectBySocket());

export const system = await api.system.info();

const events = new EventTarget();
api.system
  .listen((name, detail) => events.dispatchEvent(new CustomEvent(name, { detail })), {
    signal: new AbortController().signal,
  })
  // It ends only with the connection, which `connectionLost` reports.
  .catch(() => {});

/** Returns what unsubscribes, so it fits an effect: `$effect(() => onHostEvent('command', run))`. */
export function onHostEvent<Name extends keyof ApiEvents>(
  name: Name,
  listener: (payload: ApiEvents[Name]) => void,
): () => void {
  const receive = (event: Event): void => listener((event as CustomEvent<ApiEvents[Name]>).detail);
  events.addEventListener(name, receive);
  return () => events.removeEventListener(name, receive);
}
