import { existsSync } from 'node:fs';
import { copyFile, link, readdir, readFile, rm, symlink, writeFile } from 'node:fs/promises';
import { homedir } from 'node:os';
import { dirname, join, relative } from 'node:path';
import { hasExtension } from '../../../core/formats/file-names.ts';
import { makeFolder } from '../../files/make-folder.ts';

export const COMMIT = /^[0-9a-f]{40}$/;

/** Where huggingface_hub keeps its cache, so that Transformers and Faultline share each download. */
export function hubHome(): string {
  const { HF_HOME, XDG_CACHE_HOME } = process.env;
  return HF_HOME || join(XDG_CACHE_HOME || join(homedir(), '.cache'), 'huggingface');
}

function cacheFolder(): string {
  return process.env.HF_HUB_CACHE || process.env.HUGGINGFACE_HUB_CACHE || join(hubHome(), 'hub');
}

/** Each OWNER/NAME whose main branch is in the cache with safetensors weights. */
export async function cachedRepositories(): Promise<string[]> {
  const repositories: string[] = [];
  for (const folder of await readdir(cacheFolder()).catch(() => [])) {
    const [, owner, name] = /^models--(.+?)--(.+)$/.exec(folder) ?? [];
    const snapshot = name && (await new RepositoryCache(`${owner}/${name}`).findSnapshot('main'));
    const files = snapshot ? await readdir(snapshot).catch(() => []) : [];
    if (files.some((file) => hasExtension(file, '.safetensors'))) repositories.push(`${owner}/${name}`);
  }
  return repositories;
}

/** One repository in the cache: blobs named by hash, a snapshot of links for each commit, and a file for each branch. */
export class RepositoryCache {
  readonly #root: string;

  constructor(repository: string) {
    this.#root = join(cacheFolder(), `models--${repository.replace('/', '--')}`);
  }

  snapshot(commit: string): string {
    return join(this.#root, 'snapshots', commit);
  }

  blob(hash: string): string {
    return join(this.#root, 'blobs', hash);
  }

  /** Null where the revision has never been downloaded. */
  async findSnapshot(revision: string): Promise<string | null> {
    const commit = COMMIT.test(revision)
      ? revision
      : (await readFile(join(this.#root, 'refs', revision), 'utf8').catch(() => '')).trim();
    return COMMIT.test(commit) && existsSync(this.snapshot(commit)) ? this.snapshot(commit) : null;
  }

  async saveRevision(revision: string, commit: string): Promise<void> {
    if (revision === commit) return;
    const path = join(this.#root, 'refs', revision);
    makeFolder(dirname(path));
    await writeFile(path, commit);
  }

  /** Windows allows symbolic links only in developer mode, and some file systems have no links at all. */
  async addToSnapshot(commit: string, name: string, hash: string): Promise<void> {
    const [path, blob] = [join(this.snapshot(commit), name), this.blob(hash)];
    makeFolder(dirname(path));
    await rm(path, { force: true });
    await symlink(relative(dirname(path), blob), path)
      .catch(() => link(blob, path))
      .catch(() => copyFile(blob, path));
  }
}
