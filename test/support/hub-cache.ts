import { cpSync } from 'node:fs';
import { join } from 'node:path';
import { folderWith, writeFiles } from './investigation.ts';

const COMMIT = 'c0'.repeat(20);

/** A folder for HF_HUB_CACHE, in which each OWNER/NAME is a copy of one model. */
export function hubCacheWith(repositories: string[], model: string) {
  const cache = folderWith();
  for (const repository of repositories) {
    const root = writeFiles(join(cache, `models--${repository.replace('/', '--')}`), { 'refs/main': COMMIT });
    cpSync(model, join(root, 'snapshots', COMMIT), { recursive: true });
  }
  return cache;
}
