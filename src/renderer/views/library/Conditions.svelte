<!-- @component The four conditions of a complete conversion, and their sum. -->
<script lang="ts">
  import type { ConversionStatus } from '../../../core/integrity/check-result.ts';
  import { conversionConditions } from '../../../core/integrity/summaries.ts';
  import Badge from '../../components/Badge.svelte';

  const { status }: { status: ConversionStatus } = $props();

  const TONES = { yes: 'good', no: 'bad', unknown: 'neutral' } as const;
</script>

<ul class="row plain-list" aria-label="Conversion status">
  {#each conversionConditions(status) as { label, answer } (label)}
    <li><Badge tone={TONES[answer]}>{label}: {answer}</Badge></li>
  {/each}
</ul>
