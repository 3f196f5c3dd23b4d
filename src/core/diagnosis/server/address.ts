// Candidates that are no file: a server's address, pasted text, and the demo's server.
import { FaultlineError } from '../../errors.ts';

/** The demo model behind a server that lives inside the diagnosis. A runtime config plants its fault. */
export const DEMO_SERVER = 'demo-server';
/** What follows it is an answer's text. */
export const TEXT_PREFIX = 'text:';

const WITHOUT_SCHEME = /^(localhost|\d{1,3}(\.\d{1,3}){3}|\[[\da-f:]+\]):\d{1,5}(\/|$)/i;
/** People paste the address of a route as often as the server's own. */
const ROUTE = /(\/v1(\/(models|completions|chat\/completions))?|\/api\/(generate|chat)|\/completion|\/generate)?\/*$/;

/** A page of Hugging Face is a model, which the caller looks for first. */
export function isAddress(candidate: string): boolean {
  return /^https?:\/\//i.test(candidate.trim()) || WITHOUT_SCHEME.test(candidate.trim());
}

export interface Address {
  /** Without a slash at its end. Routes are added to it. */
  base: string;
  /** Whether it is this machine. */
  isLocal: boolean;
}

export function readAddress(candidate: string): Address {
  const given = candidate.trim();
  const url = URL.parse(WITHOUT_SCHEME.test(given) ? `http://${given}` : given);
  if (!url) throw new FaultlineError('usage', 'That is no address. Write it as http://localhost:8080.');
  if (url.username || url.password || url.search) {
    const message =
      'An address is kept in history, so it must hold no password and no query. Put the key in FAULTLINE_API_KEY.';
    throw new FaultlineError('usage', message);
  }
  return {
    base: url.origin + url.pathname.replace(ROUTE, ''),
    isLocal: /^(localhost|127(\.\d+){3}|0\.0\.0\.0|\[::1\])$/.test(url.hostname),
  };
}
