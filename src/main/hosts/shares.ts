import { randomUUID } from 'node:crypto';
import { createWriteStream } from 'node:fs';
import { dirname } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { FaultlineError } from '../../core/errors.ts';
import type { ArtifactLocation } from '../../core/formats/artifact.ts';
import type { Folder } from '../../core/formats/byte-source.ts';
import type { SharedLocation } from '../../core/formats/remote-folder.ts';
import { makeFolder } from '../files/make-folder.ts';
import { joinInside } from './join-inside.ts';

/** The host's side of `remote-folder.ts`: the page reads and writes only folders that the API has handed it. */
export class Shares {
  /** The page's address, ending in a slash. A host sets it once it knows it. */
  baseUrl = '';
  readonly #readable = new Map<string, Folder>();
  readonly #writable = new Map<string, string>();

  share({ folder, file }: ArtifactLocation): SharedLocation {
    const id = randomUUID();
    this.#readable.set(id, folder);
    return { url: `${this.baseUrl}files/${id}/`, name: folder.name, file };
  }

  /** The address at which the page can upload files into the folder at `path`. */
  accept(path: string): string {
    const id = randomUUID();
    this.#writable.set(id, path);
    return `${this.baseUrl}files/${id}/`;
  }

  /** Ends what `accept` began. */
  withdraw(url: string): void {
    this.#writable.delete(url.split('/').at(-2) ?? '');
  }

  async respond(id: string, request: Request): Promise<Response> {
    const query = new URL(request.url).searchParams;
    const folder = request.method === 'GET' && this.#readable.get(id);
    if (folder) return read(folder, query);
    const path = request.method === 'PUT' && this.#writable.get(id);
    if (path) return write(joinInside(path, query.get('file') ?? ''), request);
    throw new FaultlineError('not-found', 'This folder is not shared. Reload the page.');
  }
}

async function read(folder: Folder, query: URLSearchParams): Promise<Response> {
  const name = query.get('file');
  if (name === null) return Response.json(await folder.list());
  const source = await folder.open(name);
  if (!query.has('offset')) return Response.json(source?.size ?? null);
  if (!source) throw new FaultlineError('not-found', `${name} is no longer in ${folder.name}.`);
  const bytes = await source.read(Number(query.get('offset')), Number(query.get('length')));
  return new Response(bytes as Uint8Array<ArrayBuffer>, { headers: { 'content-type': 'application/octet-stream' } });
}

async function write(path: string, request: Request): Promise<Response> {
  makeFolder(dirname(path));
  await pipeline(request.body ?? [], createWriteStream(path));
  return Response.json(null);
}
