import { createHash } from 'node:crypto';
import { createWriteStream, existsSync } from 'node:fs';
import { readFile, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import querystring from 'node:querystring';
import { pipeline } from 'node:stream/promises';
import { FaultlineError } from '../../core/errors.ts';
import { COMPANION_FILES } from '../../core/formats/companions.ts';
import { hasExtension, numberedSet, requireInsideFolder } from '../../core/formats/file-names.ts';
import { valueAt } from '../../core/formats/json.ts';
import { MANIFEST_FILE } from '../../core/formats/rdrr/manifest.ts';
import { readWeightMap, SINGLE_FILE, USUAL_INDEX } from '../../core/formats/safetensors/open.ts';
import { advance, type Task } from '../../core/task.ts';
import { readJsonFile } from '../config/json-file.ts';
import { fileSource } from '../files/disk.ts';
import { markUsed } from '../files/folder-use.ts';
import { dataFolder } from '../files/paths.ts';
import { replaceFile } from '../files/whole-file.ts';

export function isWebUrl(reference: string): boolean {
  return /^https?:\/\//i.test(reference) && URL.canParse(reference);
}

/** Copies the GGUF file, or the RDRR or Hugging Face folder, at a URL into the data folder. Returns its path there. */
export async function mirrorModel(address: string, task: Task): Promise<string> {
  const url = new URL(address);
  const last = querystring.unescape(url.pathname.slice(url.pathname.lastIndexOf('/') + 1));
  const isGguf = hasExtension(last, '.gguf');
  if (last && !isGguf && !/\.(json|safetensors)$/.test(last)) url.pathname += '/';
  const base = new URL('.', url);
  const folder = mirrorFolder(base);
  await markUsed(folder);

  // A file that the server lacks is left out, and the artifact's own checks then name it.
  async function mirror(...names: unknown[]): Promise<boolean> {
    let hasAny = false;
    for (const file of new Set(names.filter((each) => typeof each === 'string').map(requireInsideFolder))) {
      const from = new URL(file.split('/').map(encodeURIComponent).join('/') + url.search, base);
      hasAny = (await mirrorFile(from, join(folder, file), task)) || hasAny;
    }
    return hasAny;
  }

  if (isGguf && (await mirror(...(numberedSet(last) ?? [last])))) return join(folder, last);
  if (!isGguf && (await mirror(MANIFEST_FILE))) {
    await mirror(...filesOfManifest(await readJsonFile(join(folder, MANIFEST_FILE))), ...COMPANION_FILES);
    return folder;
  }
  if (!isGguf && (await mirror('config.json'))) {
    const index = (await mirror(USUAL_INDEX)) ? await readWeightMap(await fileSource(join(folder, USUAL_INDEX))) : null;
    await mirror(...(index?.values() ?? [SINGLE_FILE]), ...COMPANION_FILES);
    return folder;
  }
  const expected = `a .gguf file, or a folder with ${MANIFEST_FILE} or config.json`;
  throw new FaultlineError(
    'not-found',
    `There is no model at ${url.origin}${url.pathname}. Give the URL of ${expected}.`,
  );
}

/** Its own name is the URL's last folder, since that names the model. */
function mirrorFolder(base: URL): string {
  const lastFolder = base.pathname.split('/').at(-2) || 'model';
  const key = createHash('sha256').update(base.href).digest('hex').slice(0, 16);
  return join(dataFolder(), 'downloads', key, lastFolder.replace(/[^\w-]/g, '_'));
}

function filesOfManifest(manifest: unknown): unknown[] {
  const shards = valueAt(manifest, ['shards']);
  const shardFile = (shard: unknown): unknown => valueAt(shard, ['filename']) ?? valueAt(shard, ['fileName']);
  return [
    ...(Array.isArray(shards) ? shards.map(shardFile) : []),
    valueAt(manifest, ['tensorsFile']),
    valueAt(manifest, ['tokenizer', 'file']),
    valueAt(manifest, ['tokenizer', 'sentencepieceModel']),
  ];
}

/** False where the server has no such file. A copy is kept only while the server's ETag says that it is current. */
async function mirrorFile(url: URL, path: string, task: Task): Promise<boolean> {
  const tagPath = `${path}.etag`;
  const tag = existsSync(path) ? await readFile(tagPath, 'utf8').catch(() => '') : '';
  try {
    const response = await fetch(url, { signal: task.signal, headers: tag ? { 'if-none-match': tag } : {} });
    if (response.status === 304) return true;
    if (!response.ok) await response.body?.cancel();
    if (response.status === 404) {
      await rm(path, { force: true });
      return false;
    }
    if (!response.ok) throw new Error(`the server answered ${response.status}`);
    await replaceFile(path, (draft) => pipeline(withProgress(response, task), createWriteStream(draft)));
    await writeFile(tagPath, response.headers.get('etag') ?? '');
    return true;
  } catch (error) {
    task.signal?.throwIfAborted();
    const { message } = ((error as Error).cause ?? error) as Error;
    throw new FaultlineError('download-failed', `Cannot download ${url.origin}${url.pathname}: ${message}.`);
  }
}

async function* withProgress({ body, headers, url }: Response, task: Task): AsyncGenerator<Uint8Array> {
  const label = `Downloading ${new URL(url).pathname.split('/').at(-1)}`;
  const total = Number(headers.get('content-length')) || undefined;
  let done = 0;
  for await (const chunk of body ?? []) {
    done += chunk.length;
    advance(task, { label, done, total, unit: 'bytes' });
    yield chunk;
  }
}
