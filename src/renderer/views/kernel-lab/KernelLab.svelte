<script lang="ts">
  import FlaskConical from '@lucide/svelte/icons/flask-conical';
  import ListChecks from '@lucide/svelte/icons/list-checks';
  import Play from '@lucide/svelte/icons/play';
  import Stethoscope from '@lucide/svelte/icons/stethoscope';
  import { OPERATION_SUMMARIES } from '../../../core/config/kernels.ts';
  import Button from '../../components/Button.svelte';
  import CopyButton from '../../components/CopyButton.svelte';
  import EmptyState from '../../components/EmptyState.svelte';
  import Field from '../../components/Field.svelte';
  import JobStatus from '../../components/JobStatus.svelte';
  import ModelField from '../../components/ModelField.svelte';
  import Notice from '../../components/Notice.svelte';
  import Page from '../../components/Page.svelte';
  import ScrollArea from '../../components/ScrollArea.svelte';
  import SplitPane from '../../components/SplitPane.svelte';
  import ChecksResult from './ChecksResult.svelte';
  import KernelEditor from './KernelEditor.svelte';
  import { lab } from './lab.svelte.ts';
  import TestResult from './TestResult.svelte';

  const outcome = $derived(lab.outcome?.operation === lab.operation ? lab.outcome : null);
  // A diagnosis samples on the CPU, so it would pass any `sample` kernel without running it.
  const canDiagnose = $derived(lab.operation !== 'sample');
</script>

<Page title="Kernel lab" subtitle="{lab.operation}: {OPERATION_SUMMARIES[lab.operation]}" fill>
  {#snippet actions()}
    <CopyButton label="Copy as a runtime patch" text={JSON.stringify({ kernels: lab.kernels }, null, 2)} />
    <Button icon={ListChecks} onclick={() => lab.check()}>Run the checks</Button>
    {#if canDiagnose}<Button icon={Stethoscope} onclick={() => lab.diagnose()}>Diagnose with it</Button>{/if}
    <Button variant="primary" icon={Play} onclick={() => lab.test()}>Test and time</Button>
  {/snippet}

  <SplitPane id="kernel-lab" label="Results" side="right" initial={420} min={320}>
    <KernelEditor />
    {#snippet pane()}
      <ScrollArea label="Inputs and results">
        <ModelField label="Model" bind:value={lab.inputs.model} />
        <Field label="Prompt"><input bind:value={lab.inputs.prompt} /></Field>
        {#if lab.hasLayers}
          <div class="row layer">
            <Field label="Layer"><input type="number" min="0" step="1" bind:value={lab.inputs.layer} /></Field>
            <label>
              <input type="checkbox" bind:checked={lab.inputs.onlyThisLayer} /> Diagnose with it in this layer only
            </label>
          </div>
        {/if}

        <JobStatus job={lab.job} />
        {#if outcome}
          {#if lab.isStale}
            <Notice tone="warn">This result is from before your last change.</Notice>
          {/if}
          {#if outcome.kind === 'test'}
            <TestResult result={outcome.result} stale={lab.isStale} />
          {:else}
            <ChecksResult result={outcome.result} stale={lab.isStale} />
          {/if}
        {:else if !lab.job.running && !lab.job.error}
          <EmptyState icon={FlaskConical} title="Not tested yet">
            Edit the kernel, then test it against the CPU on this model's real activations.
          </EmptyState>
        {/if}
      </ScrollArea>
    {/snippet}
  </SplitPane>
</Page>

<style>
  .layer {
    align-items: end;
    gap: var(--space-3);
  }

  .layer label {
    min-height: var(--control-height);
  }

  input[type='number'] {
    width: 5em;
  }
</style>
