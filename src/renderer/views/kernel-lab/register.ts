import FlaskConical from '@lucide/svelte/icons/flask-conical';
import type { Contribution } from '../../shell/registry.ts';

export default {
  views: [
    { id: 'kernel-lab', title: 'Kernel lab', icon: FlaskConical, order: 40, load: () => import('./KernelLab.svelte') },
  ],
} satisfies Contribution;
