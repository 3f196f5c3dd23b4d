// Changes to an entry that may leave a copy of dropped files unneeded. The user's own files are never touched.
import { FaultlineError } from '../../core/errors.ts';
import type { EntryFiles, LibraryEntry } from '../../core/integrity/library-entry.ts';
import { discardCopies } from './copies.ts';
import { Library } from './library.ts';
import { keepingList, withListAt } from './shard-lists.ts';

export async function removeFromLibrary(id: string): Promise<void> {
  const library = new Library();
  const entry = library.get(id);
  if (!entry) return;
  library.forget(entry.id);
  await discardCopies([entry.path, ...entry.moreShards]);
}

export async function replaceCopy(id: string, files: EntryFiles): Promise<LibraryEntry> {
  const library = new Library();
  const earlier = library.require(id);
  const holder = library.at(files.path);
  if (holder && holder.id !== earlier.id) {
    throw new FaultlineError('name-taken', `These files are already in the library as "${holder.id}". Open that.`);
  }
  const entry = library.setFiles(earlier.id, files.path, keepingList(earlier, files));
  await discardCopies([earlier.path, ...earlier.moreShards]);
  return entry;
}

/** The list's own entry goes, since the shards' entry now holds it. */
export async function joinList(shardsId: string, listId: string): Promise<LibraryEntry> {
  const library = new Library();
  const [shards, list] = [library.require(shardsId), library.require(listId)];
  const entry = library.setFiles(shards.id, shards.path, withListAt(list.path, shards.moreShards));
  library.forget(list.id);
  await discardCopies(shards.moreShards);
  return entry;
}
