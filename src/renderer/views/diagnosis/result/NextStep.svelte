<!-- @component The run that would tell more. `canRun`: whether Faultline runs the candidate, and so can make it. -->
<script lang="ts">
  import Crosshair from '@lucide/svelte/icons/crosshair';
  import type { Probe } from '../../../../core/diagnosis/result.ts';
  import Button from '../../../components/Button.svelte';
  import CopyButton from '../../../components/CopyButton.svelte';
  import Panel from '../../../components/Panel.svelte';
  import Prose from '../../../components/Prose.svelte';
  import { prettyJson } from '../../../components/text.ts';
  import { changePatchAndRun, diagnosisJob } from '../session.svelte.ts';

  const { probe, canRun }: { probe: Probe; canRun: boolean } = $props();

  const hasPatch = $derived(Object.keys(probe.patch).length > 0);
</script>

<Panel title="Next step">
  {#snippet actions()}
    {#if hasPatch}<CopyButton text={prettyJson(probe.patch)} label="Copy its runtime patch" />{/if}
  {/snippet}
  <p><Prose text={probe.reason} /></p>
  {#if canRun && hasPatch}
    <div class="row">
      <Button icon={Crosshair} disabled={diagnosisJob.running} onclick={() => changePatchAndRun(probe.patch)}>
        Run this step
      </Button>
    </div>
  {:else if hasPatch}
    <pre>{JSON.stringify(probe.patch)}</pre>
  {/if}
</Panel>
