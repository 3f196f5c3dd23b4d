import type { HarnessApi } from '../../core/api/harness.ts';
import { listProfiles, saveProfile } from '../config/profiles.ts';
import { locate } from '../files/disk.ts';
import { job } from '../jobs/job.ts';
import type { ApiContext } from './context.ts';

export function harnessApi({ shares }: ApiContext): HarnessApi {
  return {
    async run(input, window, task) {
      const page = { ...window, share: async (path: string) => shares.share(await locate(path)) };
      return (await job('harness')(input, page, task)).result;
    },
    preview: job('previewConfig'),
    listProfiles,
    saveProfile,
  };
}
