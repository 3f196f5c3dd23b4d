import Bug from '@lucide/svelte/icons/bug';
import PackageOpen from '@lucide/svelte/icons/package-open';
import Plus from '@lucide/svelte/icons/plus';
import type { Action, OpenRequest } from '../../../core/investigation/actions.ts';
import { navigate } from '../../shell/navigation.svelte.ts';
import type { Contribution } from '../../shell/registry.ts';
import InvestigationsSection from './InvestigationsSection.svelte';
import { act, importBundle, investigate } from './work.svelte.ts';

export default {
  views: [
    {
      id: 'investigations',
      title: 'Investigations',
      icon: Bug,
      order: 15,
      load: () => import('./Investigations.svelte'),
    },
    { id: 'investigation', title: 'Investigation', icon: Bug, load: () => import('./Investigation.svelte') },
  ],
  sections: [
    {
      id: 'investigations',
      title: 'Investigations',
      order: 20,
      component: InvestigationsSection,
      action: 'investigation.new',
    },
  ],
  commands: [
    { id: 'investigation.new', title: 'New investigation', icon: Plus, run: () => navigate('investigations') },
    { id: 'investigation.import', title: 'Import an investigation', icon: PackageOpen, run: () => importBundle() },
  ],
  resumers: {
    act: ({ id, title, action }: { id: string; title: string; action: Action }, host) =>
      act(id, title, () => action, host),
    investigate: (request: OpenRequest, host) => investigate(() => request, host),
  },
} satisfies Contribution;
