import { parse, stringify } from 'devalue';
import type { Channel } from './rpc.ts';

/** A channel over a pipe that carries only strings. Unlike JSON, it keeps NaN, infinities, maps and typed arrays. */
export function textChannel(send: (text: string) => void, listen: (receive: (text: string) => void) => void): Channel {
  return {
    send: (message) => send(stringify(message)),
    listen: (receive) => listen((text) => receive(parse(text))),
  };
}
