<script lang="ts">
  import Wrench from '@lucide/svelte/icons/wrench';
  import type { Cause, DiagnosisResult } from '../../../../core/diagnosis/result.ts';
  import { describeWhere, describeProof } from '../../../../core/diagnosis/report/phrases.ts';
  import Badge from '../../../components/Badge.svelte';
  import Button from '../../../components/Button.svelte';
  import CopyButton from '../../../components/CopyButton.svelte';
  import Facts from '../../../components/Facts.svelte';
  import Panel from '../../../components/Panel.svelte';
  import Prose from '../../../components/Prose.svelte';
  import { prettyJson } from '../../../components/text.ts';
  import { changePatchAndRun, diagnosisJob } from '../session.svelte.ts';

  const { cause, result, isFirst }: { cause: Cause; result: DiagnosisResult; isFirst: boolean } = $props();

  const phase = $derived(cause.phase === 'both' ? undefined : `In ${cause.phase} only`);
</script>

<Panel title="{cause.confirmed ? 'Cause' : 'Possible cause'}: {cause.id}" note={phase}>
  {#snippet actions()}
    <Badge tone={cause.confirmed ? 'good' : 'warn'}>{cause.confirmed ? 'Confirmed by replay' : 'Not confirmed'}</Badge>
  {/snippet}
  <p><Prose text={cause.explanation} /></p>
  <Facts
    facts={{
      'First seen': result.server ? null : describeWhere(cause, result),
      'Where to look': cause.livesIn,
      Fix: cause.fix,
      Proof: describeProof(cause, result),
      'Fits as well': cause.indistinguishableFrom.join(', '),
    }}
  />
  <div class="foot">
    <details class="grow">
      <summary class="muted">The patch that reproduces it</summary>
      <div class="patch">
        <pre class="grow">{prettyJson(cause.patch)}</pre>
        <CopyButton text={prettyJson(cause.patch)} label="Copy the patch" />
      </div>
    </details>
    {#if cause.fixPatch}
      <Button
        variant={isFirst ? 'primary' : 'default'}
        icon={Wrench}
        disabled={diagnosisJob.running}
        onclick={() => changePatchAndRun(cause.fixPatch)}
      >
        Apply the fix and run again
      </Button>
    {/if}
  </div>
</Panel>

<style>
  .foot,
  .patch {
    display: flex;
    align-items: flex-start;
    gap: var(--space-2);
  }

  summary {
    font-weight: 400;
    line-height: var(--control-height);
  }
</style>
