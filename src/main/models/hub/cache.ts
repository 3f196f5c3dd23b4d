import { existsSync } from 'node:fs';
import { copyFile, link, readdir, readFile, rm, symlink } from 'node:fs/promises';
import { dirname, join, relative } from 'node:path';
import { hasExtension } from '../../../core/formats/file-names.ts';
import { makeFolder } from '../../files/make-folder.ts';
import { writeWholeFile } from '../../files/whole-file.ts';
import { hubCacheFolder } from './settings.ts';

export const COMMIT = /^[0-9a-f]{40}$/;

/** Each OWNER/NAME whose main branch is in the cache with safetensors weights. */
export async function cachedRepositories(): Promise<string[]> {
  const repositories: string[] = [];
  for (const folder of await readdir(hubCacheFolder()).catch(() => [])) {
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
  readonly #locks: string;

  constructor(repository: string, folder = hubCacheFolder()) {
    const name = `models--${repository.replace('/', '--')}`;
    this.#root = join(folder, name);
    this.#locks = join(folder, '.locks', name);
  }

  lock(hash: string): string {
    return join(this.#locks, `${hash}.faultline.lock`);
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
    // A cache that is whole may be read-only.
    if ((await readFile(path, 'utf8').catch(() => '')) !== commit) await writeWholeFile(path, commit);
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
