import type { LibraryApi } from '../../core/api/library.ts';
import { job } from '../jobs/job.ts';
import { joinList, removeFromLibrary, replaceCopy } from '../library/change-entries.ts';
import { copyUse, discardCopies, freeCopies } from '../library/copies.ts';
import { listLibrary } from '../library/listing.ts';
import { cachedRepositories } from '../models/hub/cache.ts';

export function libraryApi(): LibraryApi {
  return {
    list: listLibrary,
    downloaded: cachedRepositories,
    add: job('addToLibrary'),
    addDropped: job('addDropped'),
    joinList,
    replaceCopy,
    copyUse,
    freeCopies,
    discardCopies,
    remove: removeFromLibrary,
    download: job('download'),
    check: job('check'),
    convert: job('convert'),
    clean: job('cleanConversion'),
  };
}
