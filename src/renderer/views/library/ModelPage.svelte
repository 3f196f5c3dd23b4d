<script lang="ts">
  import ArrowRightLeft from '@lucide/svelte/icons/arrow-right-left';
  import GitCompare from '@lucide/svelte/icons/git-compare';
  import RefreshCw from '@lucide/svelte/icons/refresh-cw';
  import Stethoscope from '@lucide/svelte/icons/stethoscope';
  import Trash from '@lucide/svelte/icons/trash-2';
  import { onMount } from 'svelte';
  import type { LibraryEntry } from '../../../core/integrity/library-entry.ts';
  import Button from '../../components/Button.svelte';
  import EmptyState from '../../components/EmptyState.svelte';
  import IconButton from '../../components/IconButton.svelte';
  import JobStatus from '../../components/JobStatus.svelte';
  import Page from '../../components/Page.svelte';
  import { navigate } from '../../shell/navigation.svelte.ts';
  import { notifyError } from '../../shell/toasts.svelte.ts';
  import CheckReport from './CheckReport.svelte';
  import CleanButton from './CleanButton.svelte';
  import CompareDialog from './CompareDialog.svelte';
  import { checkOf, removeModel } from './models.svelte.ts';
  import ShardMap from './ShardMap.svelte';
  import ConfirmDialog from '../../components/ConfirmDialog.svelte';
  import InvestigateButton from '../investigation/InvestigateButton.svelte';

  const { entry }: { entry: LibraryEntry } = $props();

  const check = $derived(checkOf(entry));
  const result = $derived(check.result);
  const isWholeModel = $derived(result !== null && !result.isLooseShard);
  const isUnfinished = $derived(
    isWholeModel &&
      result?.format !== 'safetensors' &&
      (result?.conversion.exited === false || result?.conversion.manifest === false) &&
      result.findings.some(({ code }) => code === 'interrupted-conversion'),
  );
  let dialog = $state<'compare' | 'remove' | null>(null);

  onMount(() => void check.show(entry));

  function forget(): void {
    const removed = entry;
    navigate('library');
    removeModel(removed).catch(notifyError);
  }

  function diagnose(): void {
    navigate('diagnosis', { candidate: entry.id, ...(entry.against && { reference: entry.against }) });
  }
</script>

<Page title={entry.id} subtitle={entry.isCopy ? 'A copy, streamed into the library' : entry.path}>
  {#snippet actions()}
    <Button icon={RefreshCw} disabled={check.job.running} onclick={() => check.repeat(entry)}>Check again</Button>
    <Button icon={GitCompare} onclick={() => (dialog = 'compare')}>Compare with source</Button>
    {#if isWholeModel && result?.format === 'safetensors'}
      <Button icon={ArrowRightLeft} onclick={() => navigate('convert', { source: entry.id })}>Convert</Button>
    {/if}
    {#if isWholeModel}<Button icon={Stethoscope} onclick={diagnose}>Diagnose</Button>{/if}
    <IconButton icon={Trash} label="Remove from the library" onclick={() => (dialog = 'remove')} />
  {/snippet}

  <JobStatus job={check.job} />
  {#if result}
    <CheckReport {result}>
      {#snippet actions()}
        {#if isUnfinished}
          <Button
            onclick={() => navigate('convert', { source: entry.against ?? '', out: entry.path, to: result.format })}
          >
            Convert again
          </Button>
          <CleanButton path={entry.path} oncleaned={forget} />
        {:else}
          <InvestigateButton runId={result.runId} verdict={result.verdict} />
        {/if}
      {/snippet}
    </CheckReport>
  {:else if check.job.running}
    {#if check.shards.length > 0}<ShardMap shards={check.shards} />{/if}
  {:else if check.job.cancelling}
    <EmptyState title="The check was cancelled">Check again to get a verdict.</EmptyState>
  {/if}
</Page>

{#if dialog === 'compare'}
  <CompareDialog {entry} onclose={() => (dialog = null)} />
{:else if dialog === 'remove'}
  <ConfirmDialog verb="Remove" onconfirm={forget} title="Remove {entry.id}?" onclose={() => (dialog = null)}>
    <p>
      {entry.isCopy ? "The library's copy of its files is deleted." : 'Its files stay where they are.'}
      Its checks stay in the history.
    </p>
  </ConfirmDialog>
{/if}
