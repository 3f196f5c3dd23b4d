import { FaultlineError } from '../errors.ts';
import type { ArtifactLocation } from './artifact.ts';
import { requireRange, type ByteSource, type Folder } from './byte-source.ts';

/** An artifact that the host serves. Plain data, so it can be handed to a worker. */
export interface SharedLocation {
  /** Absolute, ending in a slash. */
  url: string;
  name: string;
  file?: string;
}

export function remoteLocation({ url, name, file }: SharedLocation): ArtifactLocation {
  return { folder: remoteFolder(name, url), file };
}

function remoteFolder(name: string, url: string): Folder {
  return {
    name,
    list: async () => (await fetchFromHost(url)).json(),
    async open(file) {
      const fileUrl = `${url}?file=${encodeURIComponent(file)}`;
      const size: number | null = await (await fetchFromHost(fileUrl)).json();
      return size === null ? null : remoteSource(file, size, fileUrl);
    },
  };
}

function remoteSource(name: string, size: number, url: string): ByteSource {
  return {
    name,
    size,
    async read(offset, length) {
      requireRange({ name, size }, offset, length);
      const response = await fetchFromHost(`${url}&offset=${offset}&length=${length}`);
      return new Uint8Array(await response.arrayBuffer());
    },
  };
}

/** Writes one file into a folder that the host opened for uploads. `name` may hold slashes. */
export async function upload(folderUrl: string, name: string, body: Blob, signal?: AbortSignal): Promise<void> {
  await fetchFromHost(`${folderUrl}?file=${encodeURIComponent(name)}`, { method: 'PUT', body, signal });
}

async function fetchFromHost(url: string, init?: RequestInit): Promise<Response> {
  const response = await fetch(url, init);
  if (response.ok) return response;
  throw new FaultlineError(response.headers.get('x-error-code') ?? 'host-refused', await response.text());
}
