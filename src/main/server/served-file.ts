// A server on this machine may say which file it runs. Its word is only a hint, so the file must bear it out.
import { stat } from 'node:fs/promises';
import { basename, isAbsolute } from 'node:path';
import type { ServerFacts } from '../../core/diagnosis/server/server.ts';
import { FaultlineError } from '../../core/errors.ts';
import { openArtifact } from '../../core/formats/open-artifact.ts';
import { formatBytes } from '../../core/wording.ts';
import type { Located } from '../diagnosis/open-side.ts';
import { locate } from '../files/disk.ts';

/** Ollama names a blob by its hash. */
const BLOB = /^sha256-[\da-f]{64}$/;
/** llama-server's count of bytes may leave out a small tensor that it does not load. */
const SIZE_TOLERANCE = 0.001;
/** Layers that predict further tokens can be this share of a file, and are not loaded either. */
const MOST_UNLOADED = 0.04;

export async function findServedFile({ path, size }: ServerFacts): Promise<Located | null> {
  // A path that begins with two slashes is on another machine.
  if (!path || !isAbsolute(path) || /^[\\/]{2}/.test(path)) return null;
  const name = basename(path);
  const isBlob = BLOB.test(name);
  if ((!isBlob && !(size && /\.gguf$/i.test(name))) || !(await stat(path).catch(() => null))?.isFile()) return null;
  try {
    const bytes = await bytesOfGguf(path);
    const isTheOne = bytes !== null && (isBlob || Math.abs(bytes / (size?.bytes ?? 0) - 1) < SIZE_TOLERANCE);
    return isTheOne ? { kind: 'model', name, path } : null;
  } catch (error) {
    if (error instanceof FaultlineError || (error instanceof Error && 'syscall' in error)) return null;
    throw error;
  }
}

/** Another quantization's rounding would pass for a fault of the server. `found` is the file that it says it runs. */
export async function requireServedFile(named: Located, found: Located | null, { size }: ServerFacts): Promise<void> {
  const served = found ? await bytesOfGguf(found.path) : size?.bytes;
  // What is wrong with a file that cannot be opened is for its check to say.
  const bytes = served ? await bytesOfGguf(named.path).catch(() => null) : null;
  if (!served || !bytes || Math.abs(bytes / served - 1) <= (found ? 0 : MOST_UNLOADED)) return;
  const problem = `The server does not run ${named.name}: its tensors take ${formatBytes(served)}, and that file's ${formatBytes(bytes)}.`;
  throw new FaultlineError('different-model', `${problem} Give the file that it loaded with --model, or none.`);
}

/** Of its tensors. Null for another format. */
async function bytesOfGguf(path: string): Promise<number | null> {
  const { format, tensors } = await openArtifact(await locate(path));
  return format === 'gguf' ? [...tensors.values()].reduce((sum, tensor) => sum + tensor.bytes.size, 0) : null;
}
