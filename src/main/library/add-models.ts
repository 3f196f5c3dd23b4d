import { statedName, traitsOf } from '../../core/drop/describe-group.ts';
import { isCheckable, type Dropped } from '../../core/drop/dropped.ts';
import { FaultlineError, orFailure } from '../../core/errors.ts';
import { openArtifact } from '../../core/formats/open-artifact.ts';
import { isBareList, type LibraryEntry } from '../../core/integrity/library-entry.ts';
import type { Task } from '../../core/task.ts';
import { diskFolder, locate } from '../files/disk.ts';
import { resolveModelPath } from '../models/resolve.ts';
import { idFor } from './ids.ts';
import { Library } from './library.ts';
import { provesOwnList } from './loose-shard.ts';
import { keepingList, listAmong, withListAt } from './shard-lists.ts';
import { sortDrop } from './sort-drop.ts';
import { dropOf } from './uploads.ts';

/** Adds the models that these references name. Damaged ones are welcome; what is no model at all is refused. */
export async function addToLibrary(references: string[], task: Task = {}): Promise<LibraryEntry[]> {
  const paths: string[] = [];
  for (const reference of references) paths.push(await resolveModelPath(reference, task));
  return addDropped(await sortDrop(paths, { searchFolders: false }, task), task);
}

/** The entries that were made or changed. */
export async function addDropped(things: Dropped[], task: Task = {}): Promise<LibraryEntry[]> {
  const refused = things.find((thing) => !isCheckable(thing));
  if (refused) throw notAModel(refused);
  const library = new Library();
  const ids = new Set<string>();
  for (const thing of things) {
    const moreShards = thing.kind === 'shards' ? keepingList(library.at(thing.path), thing) : [];
    ids.add(library.add({ path: thing.path, name: await distinctNameOf(thing, library), moreShards }).id);
  }
  const joined = await joinOwnLists(library, ids, task);
  return [...new Set([...ids, ...joined])].flatMap((id) => library.get(id) ?? []);
}

export function notAModel({ kind, name, description }: Dropped): FaultlineError {
  const reason = kind === 'trace' ? 'It is a trace: diagnose it against a reference.' : description;
  return new FaultlineError('no-model', `${name} is not a model. ${reason}`);
}

/** Converters call every output "model", and a mere number would not say which one this is. */
async function distinctNameOf(thing: Dropped, library: Library): Promise<string> {
  const name = await nameOf(thing);
  const id = idFor(name);
  if (thing.kind !== 'model' || !/^(ggml-)?model\b/.test(id) || !library.get(id)) return name;
  const artifact = await orFailure(locate(thing.path).then(openArtifact));
  return artifact instanceof FaultlineError ? name : `${id} ${traitsOf(artifact).replaceAll('/', ' ')}`;
}

/** The folder that was made for a drop ends in random letters. */
async function nameOf({ kind, path, name }: Dropped): Promise<string> {
  if (kind !== 'model' || dropOf(path) !== path) return name;
  return statedName(await openArtifact({ folder: diskFolder(path) })) ?? 'model';
}

/** Pairs bare lists with the loose shards that prove to be theirs, where either is new. Gives the shards' IDs. */
async function joinOwnLists(library: Library, added: ReadonlySet<string>, task: Task): Promise<string[]> {
  const joined: string[] = [];
  for (const list of library.list().filter(isBareList)) {
    const earlier = joined.length;
    for (const { id, path, moreShards } of library.list()) {
      if (!(added.has(list.id) || added.has(id)) || listAmong([path, ...moreShards])) continue;
      if (!(await provesOwnList([path, ...moreShards], list.path, task))) continue;
      joined.push(library.setFiles(id, path, withListAt(list.path, moreShards)).id);
    }
    if (joined.length > earlier) library.forget(list.id);
  }
  return joined;
}
