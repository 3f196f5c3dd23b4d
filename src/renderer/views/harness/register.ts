import SlidersHorizontal from '@lucide/svelte/icons/sliders-horizontal';
import { navigate } from '../../shell/navigation.svelte.ts';
import type { Contribution } from '../../shell/registry.ts';

const TITLES = { debug: 'Debug a model', verify: 'Verify a model', bench: 'Benchmark a model' };

export default {
  views: [
    { id: 'harness', title: 'Harness', icon: SlidersHorizontal, order: 30, load: () => import('./Harness.svelte') },
  ],
  commands: Object.entries(TITLES).map(([command, title]) => ({
    id: `harness.${command}`,
    title,
    run: () => navigate('harness', { command }),
  })),
  runKinds: Object.keys(TITLES).map((kind) => ({ kind, route: (run) => ({ view: 'harness', params: { run } }) })),
} satisfies Contribution;
