import { readdir, stat } from 'node:fs/promises';
import { basename, dirname, join, resolve } from 'node:path';
import { describeGroup } from '../../core/drop/describe-group.ts';
import { isCheckable, type Dropped } from '../../core/drop/dropped.ts';
import { groupFiles, type FileGroup } from '../../core/drop/group-files.ts';
import { NOT_USABLE } from '../../core/drop/recognize-file.ts';
import { FaultlineError, orFailure } from '../../core/errors.ts';
import { hasExtension } from '../../core/formats/file-names.ts';
import { openArtifact } from '../../core/formats/open-artifact.ts';
import { isTrace } from '../../core/importers/import-trace.ts';
import { advance, type Task } from '../../core/task.ts';
import { findUnfinished } from '../convert/journal.ts';
import { diskFolder, locate } from '../files/disk.ts';
import { copyTogether } from './copy-in.ts';

/** A group, and the path of the folder that its names are in. */
type Found = FileGroup & { folder: string };

/** How far a dropped folder is searched for more than one thing: enough for `work/models/qwen2`, not for a home folder. */
const SEARCH = { depth: 2, entries: 1000 };

interface Search {
  task: Task;
  entriesLeft: number;
}

/** The things that these paths make, in which each of them has a part. With `searchFolders` off, a folder is one thing. */
export async function sortDrop(paths: string[], { searchFolders = true } = {}, task: Task = {}): Promise<Dropped[]> {
  const unique = [...new Set(paths.map((path) => resolve(path)))];
  const found = await sortPaths(unique, searchFolders ? SEARCH.depth : 0, { task, entriesLeft: SEARCH.entries });
  const things: Dropped[] = [];
  for (const group of found) things.push(await toDropped(group));
  return things;
}

async function sortPaths(paths: string[], depth: number, search: Search): Promise<Found[]> {
  const found: Found[] = [];
  const files: string[] = [];
  for (const path of paths) {
    advance(search.task, { label: `Looking at ${basename(path)}` });
    const stats = await stat(path).catch(() => null);
    if (stats?.isDirectory()) found.push(...(await sortFolder(path, depth, search)));
    else if (stats) files.push(path);
    else found.push(await absentFile(path));
  }
  for (const [folder, inFolder] of Map.groupBy(files, (path) => dirname(path))) {
    const names = inFolder.map((path) => basename(path));
    for (const group of await groupFiles(diskFolder(folder), names)) {
      found.push(await withLastTry({ ...group, folder }));
    }
  }
  return found;
}

/** A command may know more of a file than its content shows, as of a manifest in Ollama's store, or say more of why not. */
async function withLastTry(group: Found): Promise<Found> {
  if (group.reason !== NOT_USABLE) return group;
  const artifact = await orFailure(locate(join(group.folder, group.files[0])).then(openArtifact));
  if (!(artifact instanceof FaultlineError)) return { ...group, kind: 'model', format: artifact.format };
  return artifact.code === 'no-model' ? group : { ...group, reason: artifact.message };
}

async function absentFile(path: string): Promise<Found> {
  const place = { folder: dirname(path), file: basename(path), files: [basename(path)] };
  if (await findUnfinished(path)) return { ...place, kind: 'model' };
  return { ...place, kind: 'other', reason: 'It is no longer there.' };
}

/** The folder itself, and whatever it holds that a command would pass over if it were given the folder. */
async function sortFolder(path: string, depth: number, search: Search): Promise<Found[]> {
  const whole = await identifyFolder(path);
  const names = depth === 0 ? [] : (await readdir(path).catch(() => [])).filter((name) => !name.startsWith('.'));
  if (names.length > search.entriesLeft) return [whole];
  search.entriesLeft -= names.length;
  const children = names.map((name) => join(path, name));
  const inside = await sortPaths(children, depth - 1, search);
  const beside = inside.filter((group) => group.kind !== 'other' && !isPartOf(whole, group));
  if (whole.kind !== 'other') return [whole, ...beside];
  return beside.length > 0 ? inside : [whole];
}

async function identifyFolder(path: string): Promise<Found> {
  const place = { folder: path, files: [] };
  const folder = diskFolder(path);
  if ((await orFailure(isTrace({ folder }))) === true) {
    return { ...place, kind: 'trace', isArrays: (await arraysIn(path)).length > 0 };
  }
  const artifact = await orFailure(openArtifact({ folder }));
  if (!(artifact instanceof FaultlineError)) return { ...place, kind: 'model', format: artifact.format };
  return (await findUnfinished(path))
    ? { ...place, kind: 'model' }
    : { ...place, kind: 'other', reason: artifact.message };
}

function isPartOf(whole: Found, inner: Found): boolean {
  if (whole.kind === 'trace') return whole.isArrays ? inner.isArrays === true : inner.files.length > 1;
  const isOfItsFormat = whole.format === undefined || inner.format === whole.format;
  return whole.kind === 'model' && isCheckable(inner) && inner.folder === whole.folder && isOfItsFormat;
}

async function arraysIn(folder: string): Promise<string[]> {
  return (await diskFolder(folder).list()).filter((name) => hasExtension(name, '.npy') || hasExtension(name, '.pt'));
}

async function toDropped(group: Found): Promise<Dropped> {
  const { kind, file, files, moreShards = [], nameMap } = group;
  const folder = group.isArrays && file === undefined && files.length > 0 ? await folderOfArrays(group) : group.folder;
  const path = join(folder, file ?? '');
  const plain = { folder: diskFolder(folder), file };
  return {
    ...(await describeGroup(group, kind === 'model' ? await locate(path).catch(() => plain) : plain)),
    kind,
    path,
    moreShards: moreShards.map((name) => join(folder, name)),
    files,
    nameMap,
  };
}

/** A dump is named by its folder, so arrays that share theirs with weights or other arrays need one of their own. */
async function folderOfArrays({ folder, files }: Found): Promise<string> {
  const isAlone = (await identifyFolder(folder)).kind === 'trace' && (await arraysIn(folder)).length === files.length;
  return isAlone ? folder : copyTogether(folder, files);
}
