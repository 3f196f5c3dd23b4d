import { readdir, stat } from 'node:fs/promises';
import { dirname, join, resolve } from 'node:path';
import type { FilesApi, FolderListing } from '../../core/api/files.ts';
import { FaultlineError } from '../../core/errors.ts';
import { locate } from '../files/disk.ts';
import { job } from '../jobs/job.ts';
import { abandonCopy, beginCopy, finishCopy } from '../library/copy-in.ts';
import { resolveModelPath } from '../models/resolve.ts';
import type { ApiContext } from './context.ts';

const MAX_LISTED = 1000;

export function filesApi({ shares, desktop }: ApiContext): FilesApi {
  return {
    list: listFolder,
    shareModel: async (reference, task) => shares.share(await locate(await resolveModelPath(reference, task))),
    async beginUpload() {
      const path = await beginCopy();
      return { url: shares.accept(path), path };
    },
    finishUpload({ url, path }, names) {
      shares.withdraw(url);
      return finishCopy(path, names);
    },
    abandonUpload({ url, path }) {
      shares.withdraw(url);
      return abandonCopy(path);
    },
    sortDrop: (paths, task) => job('sortDrop')(paths, {}, task),
    readGiven: job('readGiven'),
    runtimeFor: job('runtimeFor'),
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
