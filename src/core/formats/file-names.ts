import { FaultlineError } from '../errors.ts';
import { listSome } from '../wording.ts';
import type { Folder } from './byte-source.ts';
import { requireWithinLimit } from './limits.ts';

/** A name from an index, manifest or archive, with forward slashes. One that could leave its folder is refused. */
export function requireInsideFolder(name: string): string {
  const parts = name.split(/[\\/]/);
  const isRooted = parts[0] === '' || /^[a-z]:|^[a-z][\w+.-]*:\/\//i.test(name);
  if (isRooted || parts.includes('..') || name.includes('\0')) {
    throw new FaultlineError(
      'unsafe-path',
      `"${name}" points outside its folder, so it is not read. Put the file in the folder, and name it from there.`,
      { name },
    );
  }
  return parts.filter((part) => part !== '.' && part !== '').join('/');
}

export function hasExtension(name: string, extension: string): boolean {
  return name.toLowerCase().endsWith(extension);
}

/** Without what browsers and file managers add to a second copy: "a (1).bin", "a copy 2.bin" and "a - Copy.bin". */
export function originalName(name: string): string {
  return name.replace(/(?: ?\(\d+\)| \(copy\)| copy(?: \d+)?| - copy(?: \(\d+\))?)(?=\.\w+$)/i, '');
}

/** Every name of the set that "model-00002-of-00003.gguf" belongs to. Null for a name without such a number. */
export function numberedSet(name: string): string[] | null {
  const match = /^(.*-)\d{5,6}(-of-(\d{5,6})\.\w+)$/i.exec(name);
  if (!match) return null;
  const [, prefix, suffix, count] = match;
  requireWithinLimit('shardCount', Number(count), `The number of files that ${name} is one of`);
  const names = Array.from(
    { length: Number(count) },
    (_, index) => prefix + String(index + 1).padStart(count.length, '0') + suffix,
  );
  return names.includes(name) ? names : null;
}

/** The files directly in the folder, without the hidden ones that macOS leaves ("._model.safetensors"). */
export async function listTopLevel(folder: Folder): Promise<string[]> {
  return (await folder.list()).filter((name) => !name.includes('/') && !name.startsWith('.'));
}

export function severalModels(folder: Folder, files: string[]): FaultlineError {
  const message = `${folder.name} holds several models: ${listSome(files)}. Name the file that you mean.`;
  return new FaultlineError('ambiguous-model', message, { files });
}
