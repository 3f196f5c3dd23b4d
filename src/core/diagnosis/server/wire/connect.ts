// Finds out which server it is, and which of its models is meant.
import { FaultlineError } from '../../../errors.ts';
import { oneLine, shorten } from '../../../plain-text.ts';
import { listSome } from '../../../wording.ts';
import type { Server, ServerKind } from '../server.ts';
import { llamaServer } from './llama-server.ts';
import { lmStudio } from './lm-studio.ts';
import { ollama } from './ollama.ts';
import { mlxServer, openAiServer, sglangServer, vllmServer } from './openai.ts';
import { optional, type Reply, type Transport } from './transport.ts';
import { listAt, textAt } from './values.ts';

/** By a model's `owned_by`. */
const OWNERS = new Map<string | undefined, ServerKind>([
  ['llamacpp', 'llama-server'],
  ['vllm', 'vllm'],
  ['sglang', 'sglang'],
  ['organization_owner', 'lm-studio'],
]);

/** `wanted` is the server's name for the model, where the user gave one. */
export async function connect(send: Transport, wanted?: string): Promise<Server> {
  const reply = await send('/v1/models');
  const kind = await kindOf(send, reply);
  if (kind === 'mlx-lm') return mlxServer(send, wanted);

  const listed = listAt(reply.body, 'data') ?? [];
  if (kind === 'openai' && !listAt(reply.body, 'data') && wanted === undefined) {
    const message =
      `This address has no list of models at /v1/models (status ${reply.status}). Check the port and the path. ` +
      'If it is a model server all the same, name its model with --served-model.';
    throw new FaultlineError('not-a-server', message);
  }
  const names = listed.flatMap((entry) => textAt(entry, 'id') ?? []);
  const model = chooseModel(names, wanted, kind === 'ollama' ? await loadedInOllama(send) : []);
  const entry = listed.find((one) => textAt(one, 'id') === model);
  if (kind === 'llama-server') return llamaServer(send, model, entry);
  if (kind === 'ollama') return ollama(send, model);
  if (kind === 'lm-studio') return lmStudio(send, model);
  if (kind === 'vllm') return vllmServer(send, model, entry);
  if (kind === 'sglang') return sglangServer(send, model, entry);
  return openAiServer(send, { kind, model });
}

async function kindOf(send: Transport, { body, software }: Reply): Promise<ServerKind> {
  const owner = textAt(body, 'data.0.owned_by');
  const known = OWNERS.get(owner);
  if (known) return known;
  if (owner === undefined && software?.startsWith('BaseHTTP/') && listAt(body, 'data')) return 'mlx-lm';
  return textAt(await optional(send, '/api/version'), 'version') ? 'ollama' : 'openai';
}

async function loadedInOllama(send: Transport): Promise<string[]> {
  return (listAt(await optional(send, '/api/ps'), 'models') ?? []).flatMap((entry) => textAt(entry, 'name') ?? []);
}

function chooseModel(names: string[], wanted: string | undefined, loaded: string[]): string {
  const choices = listSome(names.map((name) => shorten(oneLine(name), 80)));
  if (wanted !== undefined) {
    const found = names.length === 0 ? wanted : [wanted, `${wanted}:latest`].find((name) => names.includes(name));
    if (found !== undefined) return found;
    throw new FaultlineError('usage', `The server has no model "${wanted}". It has ${choices}.`, { models: names });
  }
  const only = [names, loaded].find((some) => some.length === 1);
  if (only) return only[0];
  if (names.length === 0) throw new FaultlineError('server-refused', 'The server lists no model. Load one first.');
  const message = `The server has several models: ${choices}. Say which with --served-model.`;
  throw new FaultlineError('usage', message, { models: names });
}
