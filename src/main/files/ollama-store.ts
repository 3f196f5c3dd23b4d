import { existsSync } from 'node:fs';
import { dirname, join, resolve, sep } from 'node:path';
import { FaultlineError } from '../../core/errors.ts';
import type { ByteSource } from '../../core/formats/byte-source.ts';
import { readOllamaManifest, requireSoleBlob } from '../../core/formats/ollama-manifest.ts';

/** manifests/HOST/OWNER/NAME/TAG */
const MANIFEST_DEPTH = 5;

/** The GGUF that a manifest in Ollama's store stands for, and its name as Ollama spells it. Null for any other file. */
export async function findOllamaModel(
  path: string,
  open: (path: string) => Promise<ByteSource>,
): Promise<{ name: string; path: string } | null> {
  const parts = resolve(path).split(sep);
  const manifest = parts.at(-MANIFEST_DEPTH) === 'manifests' && (await readOllamaManifest(await open(path)));
  if (!manifest) return null;
  const name = parts.slice(-2).join(':');
  const store = dirname(parts.slice(0, 1 - MANIFEST_DEPTH).join(sep));
  const blob = join(store, 'blobs', requireSoleBlob(name, manifest));
  if (existsSync(blob)) return { name, path: blob };
  throw new FaultlineError('not-found', `The weights of ${name} are missing: there is no ${blob}. Pull it again.`, {
    path: blob,
  });
}
