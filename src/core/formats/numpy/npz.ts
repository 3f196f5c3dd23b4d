import { unzipSync, type UnzipFileInfo } from 'fflate';
import { describeError, FaultlineError } from '../../errors.ts';
import { BUDGET } from '../../memory-budget.ts';
import { memorySource, type ByteSource } from '../byte-source.ts';
import { hasExtension } from '../file-names.ts';
import { requireWithinLimit } from '../limits.ts';
import type { PlainArray } from '../plain-array.ts';
import { storedEntries } from '../stored-zip.ts';
import { readNpy } from './npy.ts';

/** The arrays of a zip archive, without their ".npy". Other entries are not unpacked. */
export async function readNpz(source: ByteSource): Promise<PlainArray[]> {
  // numpy.savez does not compress, so a large archive is read where it lies. Whatever that fails on is unpacked.
  const stored = source.size > BUDGET.trace ? await storedArrays(source).catch(() => null) : null;
  return stored ?? unpackArrays(source);
}

function isArrayFile(name: string): boolean {
  return hasExtension(name, '.npy') && !name.startsWith('__MACOSX/');
}

async function storedArrays(source: ByteSource): Promise<PlainArray[]> {
  const entries = [...(await storedEntries(source))].filter(([name]) => isArrayFile(name));
  requireWithinLimit('archiveEntries', entries.length, `The number of entries in ${source.name}`);
  const arrays: PlainArray[] = [];
  for (const [name, open] of entries) arrays.push(await readNpy(await open(), name.slice(0, -'.npy'.length)));
  return arrays;
}

async function unpackArrays(source: ByteSource): Promise<PlainArray[]> {
  const file = source.name;
  requireWithinLimit('archiveBytes', source.size, `The size of ${file}, in bytes`);
  const archive = await source.read(0, source.size);
  let entries = 0;
  let unpackedBytes = 0;
  const measure = ({ size, originalSize }: UnzipFileInfo): false => {
    requireWithinLimit('archiveEntries', ++entries, `The number of entries in ${file}`);
    unpackedBytes += Math.max(size, originalSize);
    requireWithinLimit('archiveBytes', unpackedBytes, `The unpacked size of ${file}, in bytes`);
    return false;
  };

  let unpacked: Record<string, Uint8Array>;
  try {
    unzipSync(archive, { filter: measure });
    unpacked = unzipSync(archive, {
      filter: ({ name }) => isArrayFile(name),
    });
  } catch (error) {
    if (error instanceof FaultlineError) throw error;
    const reason = describeError(error).message;
    throw new FaultlineError('invalid-trace', `${file} is not a valid .npz file: ${reason}. Save or copy it again.`, {
      file,
    });
  }
  const arrays = Object.entries(unpacked).map(([name, bytes]) =>
    readNpy(memorySource(`${name} in ${file}`, bytes), name.slice(0, -'.npy'.length)),
  );
  return Promise.all(arrays);
}
