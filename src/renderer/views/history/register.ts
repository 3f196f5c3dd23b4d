import History from '@lucide/svelte/icons/history';
import type { Contribution } from '../../shell/registry.ts';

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
} satisfies Contribution;
