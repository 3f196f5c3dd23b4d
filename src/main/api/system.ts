import { once } from 'node:events';
import { homedir } from 'node:os';
import type { SystemApi } from '../../core/api/system.ts';
import { workingFolder } from '../files/typed-path.ts';
import { faultlineVersion } from '../history/environment.ts';
import type { ApiContext } from './context.ts';

export function systemApi(context: ApiContext): SystemApi {
  return {
    info: async () => ({
      host: context.desktop ? 'electron' : 'loopback',
      version: faultlineVersion(),
      platform: process.platform,
      homeFolder: homedir(),
      workingFolder: workingFolder(),
    }),
    findDependencies: async () => (await import('../capture/find-dependencies.ts')).findDependencies(),
    async listen(onEvent, { signal }) {
      if (!signal || signal.aborted) return;
      context.listeners.add(onEvent);
      await once(signal, 'abort');
      context.listeners.delete(onEvent);
    },
    takeOpenedPaths: async () => context.openedPaths.splice(0),
    showProgress: async (progress) => context.desktop?.showProgress(progress),
  };
}
