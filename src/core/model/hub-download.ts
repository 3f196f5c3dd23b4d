import { count, listSome } from '../wording.ts';

/** A model in Hugging Face's cache. */
interface CachedDownload {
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

/** The command that fetches again what is damaged at a path. Null where that is no download. */
export function downloadCommand(path: string): string | null {
  const { repository, file = '', commit } = cachedDownloadAt(path) ?? {};
  // A file's name is its publisher's text, which must not reach a shell.
  const part = /^\w[\w./-]*$/.test(file) ? `/${file}` : '';
  return commit ? `faultline download hf:${repository}${part}@${commit}` : null;
}

export function describeDownload({ fetched, replaced }: DownloadResult): string {
  return [
    ...(replaced.length > 0 ? [`Replaced the damaged ${listSome(replaced)}.`] : []),
    ...(fetched.length > 0 ? [`Downloaded ${count(fetched.length, 'file')}.`] : []),
    'Each file now has the hash that Hugging Face gives for it.',
  ].join(' ');
}
