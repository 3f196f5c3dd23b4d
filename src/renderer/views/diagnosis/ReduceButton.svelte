<!-- @component Writes a reproducer of a saved run. Shows nothing for a run that has no wrong operation. -->
<script lang="ts">
  import Package from '@lucide/svelte/icons/package';
  import type { DiagnosisResult } from '../../../core/diagnosis/result.ts';
  import { describeReduction, reducibleStage, type ReduceResult } from '../../../core/reduce/request.ts';
  import { formatBytes } from '../../../core/wording.ts';
  import Button from '../../components/Button.svelte';
  import Dialog from '../../components/Dialog.svelte';
  import JobStatus from '../../components/JobStatus.svelte';
  import Notice from '../../components/Notice.svelte';
  import PathField from '../../components/PathField.svelte';
  import { api } from '../../host/api.ts';
  import { Job } from '../../shell/job.svelte.ts';

  const { runId, result }: { runId: string; result: DiagnosisResult } = $props();

  const formId = $props.id();
  const job = new Job();
  const canRunAgain = $derived(result.candidate.kind === 'model' || result.candidate.command !== undefined);
  let isOpen = $state(false);
  let out = $state('');
  let model = $state(false);
  let overwrite = $state(false);
  let written = $state.raw<ReduceResult | undefined>();

  async function onsubmit(event: SubmitEvent): Promise<void> {
    event.preventDefault();
    written = undefined;
    const request = { run: runId, out, model, overwrite };
    written = await job.run('Writing a reproducer', (task) => api.diagnosis.reduce(request, task));
  }
</script>

{#if reducibleStage(result)}
  <Button icon={Package} onclick={() => (isOpen = true)}>Write a reproducer</Button>
{/if}

{#if isOpen}
  <Dialog title="Write a reproducer" width={600} onclose={() => (isOpen = false)}>
    <form id={formId} class="stack" {onsubmit}>
      <p>The failing operation's tensors, a script that checks an output, and a README to paste into an issue.</p>
      <PathField label="Folder" kind="save" hint="It is made if it does not exist." required bind:value={out} />
      <label>
        <input type="checkbox" disabled={!canRunAgain} bind:checked={model} />
        Add a cut-down model that still fails{canRunAgain ? '' : ' (only for a run that Faultline can repeat)'}
      </label>
      <label><input type="checkbox" bind:checked={overwrite} /> Replace files of the same names</label>
    </form>
    <JobStatus {job} />
    {#if written}
      <Notice title="Wrote {written.out}">
        <p>{describeReduction(written).join(' ')}</p>
        <ul>
          {#each written.files as { name, bytes } (name)}<li>{name}, {formatBytes(bytes)}</li>{/each}
        </ul>
      </Notice>
    {/if}
    {#snippet actions()}
      <Button onclick={() => (isOpen = false)}>Done</Button>
      <Button variant="primary" type="submit" form={formId} disabled={job.running}>Write</Button>
    {/snippet}
  </Dialog>
{/if}
