<!-- @component Opens an investigation of a saved run. Shows nothing for a run that found no fault. -->
<script lang="ts">
  import Bug from '@lucide/svelte/icons/bug';
  import { verdictTone } from '../../../core/history/run.ts';
  import Button from '../../components/Button.svelte';
  import { investigate, openingJob, reportOpeningError } from './work.svelte.ts';

  const { runId, verdict }: { runId: string; verdict: string | null } = $props();
</script>

{#if verdictTone(verdict) === 'red' || verdict === 'inconclusive'}
  <Button
    icon={Bug}
    disabled={openingJob.running}
    onclick={() => investigate(() => ({ runId })).then(reportOpeningError)}
  >
    Open an investigation
  </Button>
{/if}
