import History from '@lucide/svelte/icons/history';
import type { Contribution } from '../../shell/registry.ts';
import RunsSection from './RunsSection.svelte';

export default {
  views: [
    {
      id: 'history',
      title: 'History',
      icon: History,
      order: 60,
      followsParams: true,
      load: () => import('./History.svelte'),
    },
  ],
  sections: [{ id: 'runs', title: 'Runs', order: 30, component: RunsSection, action: 'diagnosis.new' }],
} satisfies Contribution;
