<!-- @component The verdict on each row of a batch. -->
<script lang="ts">
  import type { DiagnosisResult } from '../../../../core/diagnosis/result.ts';
  import Badge from '../../../components/Badge.svelte';
  import Panel from '../../../components/Panel.svelte';
  import Prose from '../../../components/Prose.svelte';
  import { toneOf } from '../../../components/tone.ts';

  const { batch }: { batch: NonNullable<DiagnosisResult['batch']> } = $props();
</script>

<Panel title="Rows of the batch" note="Row {batch.shown} is shown below.">
  <ul class="plain-list stack">
    {#each batch.rows as { verdict, summary }, row (row)}
      <li>Row {row} <Badge tone={toneOf(verdict)}>{verdict}</Badge> <Prose text={summary} /></li>
    {/each}
  </ul>
</Panel>
