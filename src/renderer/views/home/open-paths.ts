import { api, onHostEvent } from '../../host/api.ts';
import { navigate } from '../../shell/navigation.svelte.ts';
import { notifyError } from '../../shell/toasts.svelte.ts';
import { importBundle } from '../investigation/work.svelte.ts';

/** Asks what to do with files that were dropped, picked or named on the command line. */
export function openPaths(paths: string[]): void {
  if (isBundle(paths)) void importBundle(paths[0]);
  else if (paths.length > 0) navigate('open', { paths: JSON.stringify(paths) });
}

export function isBundle(paths: string[]): boolean {
  return paths.length === 1 && paths[0].endsWith('.faultline');
}

export function followOpenedPaths(): void {
  const take = (): void => void api.system.takeOpenedPaths().then(openPaths, notifyError);
  onHostEvent('pathsOpened', take);
  take();
}
