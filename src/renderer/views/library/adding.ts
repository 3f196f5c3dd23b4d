import type { Task } from '../../../core/task.ts';
import { api } from '../../host/api.ts';
import { droppedPaths, isTaken } from '../../host/drop.ts';
import { Job } from '../../shell/job.svelte.ts';
import { navigate } from '../../shell/navigation.svelte.ts';
import { pickPath } from '../../shell/pick-path.svelte.ts';
import { notify } from '../../shell/toasts.svelte.ts';
import { checkOf, models } from './models.svelte.ts';

/** Adds the models at these paths, shows them, and checks them one after the other. */
export async function addAndCheck(paths: string[], task: Task = {}, { replace = false } = {}): Promise<void> {
  const entries = await api.library.add(paths, task);
  void (async () => {
    for (const entry of entries) await checkOf(entry).repeat(entry);
  })();
  await models.refresh();
  navigate('library', entries.length === 1 ? { id: entries[0].id } : {}, { replace });
}

export async function browseForModel(): Promise<void> {
  const path = await pickPath({ title: 'Add a model or a shard', kind: 'any' });
  if (path) await addAndCheck([path]);
}

/** Files that are dropped anywhere but on a field or a drop zone go to the library. */
export async function takeStrayDrop({ dataTransfer }: DragEvent): Promise<void> {
  if (!dataTransfer?.files.length || isTaken(dataTransfer)) return;
  const job = new Job();
  await job.run('Adding the drop to the library', async (task) =>
    addAndCheck(await droppedPaths(dataTransfer, task), task),
  );
  if (job.error) notify(job.error.message, 'bad');
}
