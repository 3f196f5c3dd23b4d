import FolderOpen from '@lucide/svelte/icons/folder-open';
import House from '@lucide/svelte/icons/house';
import { pickPath } from '../../shell/pick-path.svelte.ts';
import type { Contribution } from '../../shell/registry.ts';
import { followOpenedPaths, openPaths } from './open-paths.ts';

followOpenedPaths();

async function browse(): Promise<void> {
  const path = await pickPath({ title: 'Open a file or folder', kind: 'any' });
  if (path) openPaths([path]);
}

export default {
  views: [
    { id: 'home', title: 'Home', icon: House, order: 0, load: () => import('./Home.svelte') },
    { id: 'open', title: 'Open', icon: FolderOpen, load: () => import('./Open.svelte') },
  ],
  commands: [{ id: 'files.open', title: 'Open a model or a trace', icon: FolderOpen, run: browse }],
} satisfies Contribution;
