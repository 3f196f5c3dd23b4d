// A server on this machine may say which file it runs. Its word is only a hint, so the file must bear it out.
import { stat } from 'node:fs/promises';
import { basename, isAbsolute } from 'node:path';
import type { ServerFacts } from '../../core/diagnosis/server/server.ts';
import { FaultlineError } from '../../core/errors.ts';
import { openArtifact } from '../../core/formats/open-artifact.ts';
import type { Located } from '../diagnosis/open-side.ts';
import { locate } from '../files/disk.ts';

/** Ollama names a blob by its hash. */
const BLOB = /^sha256-[\da-f]{64}$/;
/** llama-server's count of bytes may leave out a small tensor that it does not load. */
const SIZE_TOLERANCE = 0.001;

export async function findServedFile({ path, size }: ServerFacts): Promise<Located | null> {
  // A path that begins with two slashes is on another machine.
  if (!path || !isAbsolute(path) || /^[\\/]{2}/.test(path)) return null;
  const name = basename(path);
  const isBlob = BLOB.test(name);
  if ((!isBlob && !(size && /\.gguf$/i.test(name))) || !(await stat(path).catch(() => null))?.isFile()) return null;
  try {
    const { format, tensors } = await openArtifact(await locate(path));
    const bytes = [...tensors.values()].reduce((sum, tensor) => sum + tensor.bytes.size, 0);
    const isTheOne = format === 'gguf' && (isBlob || Math.abs(bytes / (size?.bytes ?? 0) - 1) < SIZE_TOLERANCE);
    return isTheOne ? { kind: 'model', name, path } : null;
  } catch (error) {
    if (error instanceof FaultlineError || (error instanceof Error && 'syscall' in error)) return null;
    throw error;
  }
}
