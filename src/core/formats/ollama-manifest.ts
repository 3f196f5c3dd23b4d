// Ollama's store: manifests/HOST/OWNER/NAME/TAG lists the files under blobs/ that make up a model.
import { FaultlineError } from '../errors.ts';
import { readStart, type ByteSource } from './byte-source.ts';
import { fieldsOf } from './json.ts';
import { readJsonObject } from './read-json.ts';
import { decodeText } from './text.ts';

const LARGEST_MANIFEST_BYTES = 1 << 20;
const LAYER_TYPE = 'application/vnd.ollama.image.';

interface OllamaManifest {
  /** The GGUF's name under blobs/. Null where the weights are kept in another form, or on a server. */
  blob: string | null;
  hasAdapter: boolean;
}

export function isOllamaBlob(name: string): boolean {
  return /^sha256[-:][0-9a-f]{64}$/.test(name);
}

/** Null for any other file. */
export async function readOllamaManifest(source: ByteSource): Promise<OllamaManifest | null> {
  if (source.size > LARGEST_MANIFEST_BYTES) return null;
  if (!/^\s*\{\s*"(schemaVersion|mediaType|config|layers)"/.test(decodeText(await readStart(source)))) return null;
  const { layers } = fieldsOf(await readJsonObject(source).catch(() => null));
  const own = [layers]
    .flat()
    .map(fieldsOf)
    .filter(({ mediaType }) => String(mediaType).startsWith(LAYER_TYPE));
  if (own.length === 0) return null;
  const blob = String(own.find(({ mediaType }) => mediaType === `${LAYER_TYPE}model`)?.digest).replace(':', '-');
  return {
    blob: isOllamaBlob(blob) ? blob : null,
    hasAdapter: own.some(({ mediaType }) => mediaType === `${LAYER_TYPE}adapter`),
  };
}

/** The GGUF that holds all of the model's weights. */
export function requireSoleBlob(name: string, { blob, hasAdapter }: OllamaManifest): string {
  if (!blob) {
    const message = `${name} is an Ollama manifest that lists no GGUF file. Give the model that it was made from.`;
    throw new FaultlineError('unsupported-format', message);
  }
  if (!hasAdapter) return blob;
  const remedy = `Merge it with llama-export-lora, or name blobs/${blob} for the base model alone`;
  throw new FaultlineError(
    'unapplied-adapter',
    `${name} has a LoRA adapter, which Faultline does not apply. ${remedy}.`,
  );
}
