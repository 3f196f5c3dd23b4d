import type { LibraryApi } from '../../core/api/library.ts';
import { job } from '../jobs/job.ts';
import { Library } from '../library/library.ts';
import { cachedRepositories } from '../models/hub/cache.ts';

export function libraryApi(): LibraryApi {
  return {
    list: async () => new Library().list(),
    downloaded: cachedRepositories,
    add: job('addToLibrary'),
    remove: (id) => new Library().remove(id),
    check: job('check'),
    convert: job('convert'),
    clean: job('cleanConversion'),
  };
}
