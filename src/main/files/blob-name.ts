import { readlink, realpath } from 'node:fs/promises';
import { basename, dirname, join, resolve } from 'node:path';

const MOST_LINKS = 8;

/**
 * The hash that the Hugging Face cache or Ollama's store names a file by. It is the first `blobs/HASH` on the way:
 * huggingface_hub 2 makes that a link too, into a shared store whose names are hashes of another kind.
 */
export async function blobName(path: string): Promise<string | null> {
  let step = path;
  for (let links = 0; links <= MOST_LINKS; links++) {
    const folder = await realpath(dirname(step));
    const hash = /^(?:sha256[-:])?([0-9a-f]{40}|[0-9a-f]{64})$/.exec(basename(step))?.[1];
    if (hash && [folder, dirname(step)].some((each) => basename(each) === 'blobs')) return hash;
    const target = await readlink(join(folder, basename(step))).catch(() => null);
    if (target === null) return null;
    step = resolve(folder, target);
  }
  return null;
}
