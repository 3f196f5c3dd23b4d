import { FaultlineError } from '../../../errors.ts';
import { oneLine, shorten } from '../../../plain-text.ts';
import type { Answer } from '../server.ts';
import { readAnswer } from './read-answer.ts';
import { textAt } from './values.ts';

export interface Reply {
  status: number;
  /** Parsed where it is JSON, else its text. */
  body: unknown;
  /** The Server header. */
  software?: string;
}

/** Sends one request to a route of the one server: a POST where there is a body. */
export type Transport = (route: string, body?: object) => Promise<Reply>;

/** The most that OpenAI's routes allow. */
export const TOP_COUNT = 20;

/** For a route that the server may lack. */
export async function optional(send: Transport, route: string, body?: object): Promise<unknown> {
  const reply = await send(route, body);
  return reply.status === 200 ? reply.body : undefined;
}

export function answerIn({ status, body }: Reply, route: string): Answer {
  const answer = status === 200 ? readAnswer(body) : null;
  if (answer) return answer;
  const said = textAt({ body }, 'body.error.message', 'body.error', 'body.message', 'body.detail', 'body');
  const quoted = said ? `: ${JSON.stringify(shorten(oneLine(said), 300))}` : '';
  const problem = status === 200 ? 'something that is no completion' : `status ${status}`;
  const message = `The server answered ${route} with ${problem}${quoted}. Check that it has a text model loaded, and read its log.`;
  throw new FaultlineError('server-refused', message, { status });
}

export function isRefusal(error: unknown): error is FaultlineError {
  return error instanceof FaultlineError && error.code === 'server-refused';
}
