// Takes a drop's files into the data folder, and keeps each content once.
import { copyFile, link, mkdtemp, rename, rm, writeFile } from 'node:fs/promises';
import { basename, join } from 'node:path';
import { statedName } from '../../core/drop/describe-group.ts';
import { FaultlineError, orFailure } from '../../core/errors.ts';
import { openArtifact } from '../../core/formats/open-artifact.ts';
import { diskFolder, fileSource } from '../files/disk.ts';
import { markUsed } from '../files/folder-use.ts';
import { makeFolder } from '../files/make-folder.ts';
import { idFor } from './ids.ts';
import { dropOf, listDrops, readDrop, uploadsFolder, type CopiedFile, type Drop } from './uploads.ts';

const UNFINISHED = 'unfinished-';
const COMPARED_BYTES = 2 ** 22;

/** An empty folder to copy a drop into. Follow with `finishCopy` or `abandonCopy`. */
export async function beginCopy(): Promise<string> {
  makeFolder(uploadsFolder());
  return mkdtemp(join(uploadsFolder(), UNFINISHED));
}

/** The folder that holds the files from now on: that of an earlier drop, if it was the same. `names` are those sent. */
export async function finishCopy(folder: string, names: readonly string[]): Promise<string> {
  const drop = await readDrop(requireUnfinished(folder));
  if (drop.files.length !== names.length) {
    throw new FaultlineError(
      'not-found',
      'Some of the dropped files were removed while they were copied. Drop them again.',
    );
  }
  const earlier = (await listDrops()).filter(({ path }) => !basename(path).startsWith(UNFINISHED));
  const twins = new Map<CopiedFile, CopiedFile[]>();
  for (const file of drop.files) twins.set(file, await findTwins(file, earlier));

  const isSame = ({ files }: Drop): boolean =>
    files.length === names.length &&
    [...twins].every(([{ name }, found]) => found.some((twin) => twin.name === name && files.includes(twin)));
  const same = earlier.find(isSame);
  if (same) {
    await abandonCopy(folder);
    await markUsed(same.path);
    return same.path;
  }
  for (const [file, [twin]] of twins) if (twin) await shareStorage(twin, file);
  const finished = join(uploadsFolder(), `${await nameFor(drop)}-${basename(folder).slice(UNFINISHED.length)}`);
  await rename(folder, finished);
  return finished;
}

export async function abandonCopy(folder: string): Promise<void> {
  await rm(requireUnfinished(folder), { recursive: true, force: true });
}

/** A folder that holds these files of `source` and no others. */
export async function copyTogether(source: string, names: readonly string[]): Promise<string> {
  const folder = await beginCopy();
  for (const name of names) await copyFile(join(source, name), join(folder, name));
  return finishCopy(folder, names);
}

/** The path of a file that holds pasted text. */
export async function copyText(name: string, text: string): Promise<string> {
  const folder = await beginCopy();
  await writeFile(join(folder, name), text);
  return join(await finishCopy(folder, [name]), name);
}

function requireUnfinished(folder: string): string {
  if (dropOf(folder) === folder && basename(folder).startsWith(UNFINISHED)) return folder;
  throw new FaultlineError('usage', `${folder} is not a drop that is being copied.`);
}

/** The earlier copies with this file's name and bytes. */
async function findTwins(file: CopiedFile, drops: Drop[]): Promise<CopiedFile[]> {
  const namesakes = drops
    .flatMap(({ files }) => files)
    .filter(({ name, size }) => size === file.size && basename(name) === basename(file.name));
  const twins: CopiedFile[] = [];
  for (const links of Map.groupBy(namesakes, ({ inode }) => inode).values()) {
    if ((await orFailure(haveSameBytes(links[0].path, file.path))) === true) twins.push(...links);
  }
  return twins;
}

async function haveSameBytes(onePath: string, otherPath: string): Promise<boolean> {
  const [one, other] = [await fileSource(onePath), await fileSource(otherPath)];
  for (let offset = 0; offset < one.size; offset += COMPARED_BYTES) {
    const length = Math.min(COMPARED_BYTES, one.size - offset);
    if (Buffer.compare(await one.read(offset, length), await other.read(offset, length)) !== 0) return false;
  }
  return true;
}

/** On a disk without hard links, the file stays a copy. */
async function shareStorage(twin: CopiedFile, file: CopiedFile): Promise<void> {
  const draft = `${file.path}.link`;
  await link(twin.path, draft).then(
    () => rename(draft, file.path),
    () => {},
  );
}

/** Loose files that make a model or a dump go by their folder's name in every result. */
async function nameFor({ path, files }: Drop): Promise<string> {
  const artifact = await orFailure(openArtifact({ folder: diskFolder(path) }));
  const stated = artifact instanceof FaultlineError ? undefined : statedName(artifact);
  const name = stated ?? (files.some((file) => /^[^/]*\.(npy|pt)$/i.test(file.name)) ? 'dump' : 'drop');
  return idFor(name).replace(UNFINISHED, '');
}
