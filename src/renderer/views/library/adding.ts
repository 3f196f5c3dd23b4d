import { isCheckable, type Dropped } from '../../../core/drop/dropped.ts';
import { FaultlineError } from '../../../core/errors.ts';
import { isBareList, type LibraryEntry } from '../../../core/integrity/library-entry.ts';
import type { Task } from '../../../core/task.ts';
import { api } from '../../host/api.ts';
import { droppedPaths, isTaken } from '../../host/drop.ts';
import { Job } from '../../shell/job.svelte.ts';
import { navigate } from '../../shell/navigation.svelte.ts';
import { pickPath } from '../../shell/pick-path.svelte.ts';
import { notify } from '../../shell/toasts.svelte.ts';
import { isBundle, openPaths } from '../home/open-paths.ts';
import { checkOf, models } from './models.svelte.ts';

/** Adds the model that a path or an address names. */
export async function addAndCheck(reference: string, task: Task = {}, { replace = false } = {}): Promise<void> {
  await showAndCheck(await api.library.add([reference], task), { replace });
}

export async function checkDropped(things: Dropped[], task: Task): Promise<void> {
  await showAndCheck(await api.library.addDropped(things, task));
}

/** Checks them one after the other. */
export async function showAndCheck(entries: LibraryEntry[], { replace = false } = {}): Promise<void> {
  void (async () => {
    for (const entry of entries) if (!isBareList(entry)) await checkOf(entry).repeat(entry);
  })();
  await models.refresh();
  navigate('library', entries.length === 1 ? { id: entries[0].id } : {}, { replace });
}

/** One model is added and checked at once. Of anything more, the user first sees each thing and its role. */
export async function takeDrop(paths: string[], task: Task = {}): Promise<void> {
  if (isBundle(paths)) return openPaths(paths);
  const things = await api.files.sortDrop(paths, task);
  const [{ kind, name, description }] = things;
  if (things.length > 1 || kind === 'trace') return openPaths(paths);
  if (isCheckable({ kind })) return checkDropped(things, task);
  await api.library.discardCopies(paths);
  throw new FaultlineError('no-model', `${name} was not added. ${description}`);
}

export async function browseForModel(): Promise<void> {
  const path = await pickPath({ title: 'Add a model or a shard', kind: 'any' });
  if (path) await takeDrop([path]);
}

/** For files that are dropped anywhere but on a field or a drop zone. */
export async function takeStrayDrop({ dataTransfer }: DragEvent): Promise<void> {
  if (!dataTransfer?.files.length || isTaken(dataTransfer)) return;
  const job = new Job();
  await job.run('Opening the drop', async (task) => takeDrop(await droppedPaths(dataTransfer, task), task));
  if (job.error) notify(job.error.message, 'bad');
}
