<!-- @component Converts a model, or shows a saved conversion (`run`). The other parameters fill the form. -->
<script lang="ts">
  import type { ConvertResult } from '../../../core/convert/conversion.ts';
  import ConvertForm from './ConvertForm.svelte';
  import ConvertReport from './ConvertReport.svelte';
  import SavedRun from './SavedRun.svelte';

  const { run, ...initial }: { run?: string; source?: string; to?: string; out?: string } = $props();
</script>

{#if run}
  <SavedRun id={run} kind="Conversion">
    {#snippet children(result)}<ConvertReport result={result as ConvertResult} />{/snippet}
  </SavedRun>
{:else}
  <ConvertForm {initial} />
{/if}
