import { parse, stringify } from 'devalue';
import { describeError } from '../errors.ts';
import type { Channel } from './rpc.ts';

/** A channel over a pipe that carries only strings. Unlike JSON, it keeps NaN, infinities, maps and typed arrays. */
export function textChannel(send: (text: string) => void, listen: (receive: (text: string) => void) => void): Channel {
  const reducers = { Error: (value: unknown) => value instanceof Error && describeError(value).message };
  const revivers = { Error: (message: string) => new Error(message) };
  return {
    send: (message) => send(stringify(message, reducers)),
    listen: (receive) => listen((text) => receive(parse(text, revivers))),
  };
}
