import { mkdtemp, readdir, stat } from 'node:fs/promises';
import { dirname, join, resolve } from 'node:path';
import type { FilesApi, FolderListing } from '../../core/api/files.ts';
import { FaultlineError } from '../../core/errors.ts';
import { locate } from '../files/disk.ts';
import { makeFolder } from '../files/make-folder.ts';
import { dataFolder } from '../files/paths.ts';
import { resolveModelPath } from '../models/resolve.ts';
import type { ApiContext } from './context.ts';

const MAX_LISTED = 1000;

export function filesApi({ shares, desktop }: ApiContext): FilesApi {
  return {
    list: listFolder,
    shareModel: async (reference, task) => shares.share(await locate(await resolveModelPath(reference, task))),
    async beginUpload() {
      const uploads = join(dataFolder(), 'uploads');
      makeFolder(uploads);
      const path = await mkdtemp(join(uploads, 'drop-'));
      return { url: shares.accept(path), path };
    },
    showNativeDialog: async (dialog) => (desktop ? desktop.showDialog(dialog) : null),
  };
}

async function listFolder(start: string): Promise<FolderListing> {
  let path = resolve(start);
  while (dirname(path) !== path && !(await stat(path).catch(() => null))?.isDirectory()) path = dirname(path);
  const names = await readdir(path).catch((error: Error) => {
    throw new FaultlineError('unreadable', `Cannot list ${path}: ${error.message}`);
  });
  names.sort(new Intl.Collator(undefined, { numeric: true }).compare);
  const entries = await Promise.all(
    names.slice(0, MAX_LISTED).map(async (name) => {
      const stats = await stat(join(path, name)).catch(() => null);
      return { name, path: join(path, name), size: stats?.isDirectory() ? null : (stats?.size ?? 0) };
    }),
  );
  entries.sort((a, b) => Number(b.size === null) - Number(a.size === null));
  const parent = dirname(path) === path ? null : dirname(path);
  return { path, parent, entries, omitted: names.length - entries.length };
}
