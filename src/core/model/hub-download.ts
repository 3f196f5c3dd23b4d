import { count, listSome } from '../wording.ts';

/** A model in Hugging Face's cache. */
export interface CachedDownload {
  /** The folder that holds every repository. */
  cacheFolder: string;
  /** OWNER/NAME. */
  repository: string;
  commit: string;
  /** Where the path names one file of the repository. */
  file: string | undefined;
}

export interface DownloadResult {
  path: string;
  /** The files that were not in the cache, and those that were damaged there. */
  fetched: string[];
  replaced: string[];
}

const IN_SNAPSHOT = /^(.+)[\\/]models--(\w[\w.-]*?)--(\w[\w.-]*)[\\/]snapshots[\\/]([0-9a-f]{40})(?:[\\/](.+))?$/;

/** What an absolute path was downloaded from. Null where it is not in Hugging Face's cache. */
export function cachedDownloadAt(path: string): CachedDownload | null {
  const [, cacheFolder, owner, name, commit, file] = IN_SNAPSHOT.exec(path) ?? [];
  return commit ? { cacheFolder, repository: `${owner}/${name}`, commit, file: file?.replaceAll('\\', '/') } : null;
}

/** The `hf:` form of exactly that download. */
export function downloadReference({ repository, file, commit }: CachedDownload): string {
  return `hf:${repository}${file ? `/${file}` : ''}@${commit}`;
}

export function describeDownload({ fetched, replaced }: DownloadResult): string {
  return [
    ...(replaced.length > 0 ? [`Replaced the damaged ${listSome(replaced)}.`] : []),
    ...(fetched.length > 0 ? [`Downloaded ${count(fetched.length, 'file')}.`] : []),
    'Each file now has the hash that Hugging Face gives for it.',
  ].join(' ');
}
