import House from '@lucide/svelte/icons/house';
import type { Contribution } from '../../shell/registry.ts';
import RunsSection from './RunsSection.svelte';

export default {
  views: [{ id: 'home', title: 'Home', icon: House, order: 0, load: () => import('./Home.svelte') }],
  sections: [{ id: 'runs', title: 'Runs', order: 30, component: RunsSection }],
} satisfies Contribution;
