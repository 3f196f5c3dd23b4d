import { once } from 'node:events';
import { createServer, type RequestListener } from 'node:http';
import type { AddressInfo } from 'node:net';
import { onTestFinished } from 'vitest';
import { modelAsServer } from '../../src/core/diagnosis/server/demo-server.ts';
import { applyModelPatch } from '../../src/core/model/patch/apply-patch.ts';
import type { ModelPatch } from '../../src/core/model/patch/schema.ts';
import { openModel } from '../../src/main/models/resolve.ts';
import { standIn, type StandIn } from './stand-in-servers.ts';

/** Its address. It is closed when the running test ends. */
export async function listening(listener: RequestListener) {
  const server = createServer(listener).listen(0, '127.0.0.1');
  await once(server, 'listening');
  onTestFinished(() => void server.close().closeAllConnections());
  return `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
}

/** A stand-in's routes over the demo model on our own engine. */
export async function standInFor(kind: StandIn, patch: ModelPatch = {}) {
  const model = await applyModelPatch(await openModel('demo'), patch);
  return standIn(kind, await modelAsServer(model), await model.tokenizer());
}

/** The same listener, by a spelling of its address that is not known to be this machine's. */
export function asIfRemote(url: string) {
  return url.replace('127.0.0.1', '[::ffff:127.0.0.1]');
}
