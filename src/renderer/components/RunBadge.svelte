<!-- @component A saved run's verdict, or why it has none. -->
<script lang="ts">
  import type { RunSummary } from '../../core/history/run.ts';
  import Badge from './Badge.svelte';
  import { outcomeOf } from './tone.ts';

  const { run }: { run: RunSummary } = $props();
  const { word, tone } = $derived(outcomeOf(run));
</script>

<Badge {tone}>{word}</Badge>
