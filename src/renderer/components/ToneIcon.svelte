<!-- @component Each tone has its own shape, so that a verdict never rests on colour alone. -->
<script lang="ts">
  import CircleCheck from '@lucide/svelte/icons/circle-check';
  import CircleDashed from '@lucide/svelte/icons/circle-dashed';
  import Info from '@lucide/svelte/icons/info';
  import OctagonX from '@lucide/svelte/icons/octagon-x';
  import TriangleAlert from '@lucide/svelte/icons/triangle-alert';
  import type { Tone } from './tone.ts';

  const { tone, size = 16, label }: { tone: Tone; size?: number; label?: string } = $props();

  const ICONS = { good: CircleCheck, bad: OctagonX, warn: TriangleAlert, info: Info, neutral: CircleDashed };
  const Icon = $derived(ICONS[tone]);
</script>

<Icon {size} data-tone={tone} color="var(--tone)" {...label ? { role: 'img', 'aria-label': label } : {}} />
