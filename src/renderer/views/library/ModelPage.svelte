<script lang="ts">
  import ArrowRightLeft from '@lucide/svelte/icons/arrow-right-left';
  import GitCompare from '@lucide/svelte/icons/git-compare';
  import Stethoscope from '@lucide/svelte/icons/stethoscope';
  import Trash from '@lucide/svelte/icons/trash-2';
  import { untrack } from 'svelte';
  import { isBareList, type ListedEntry } from '../../../core/integrity/library-entry.ts';
  import Button from '../../components/Button.svelte';
  import EmptyState from '../../components/EmptyState.svelte';
  import ExportButton from '../../components/ExportButton.svelte';
  import IconButton from '../../components/IconButton.svelte';
  import JobStatus from '../../components/JobStatus.svelte';
  import Notice from '../../components/Notice.svelte';
  import Page from '../../components/Page.svelte';
  import Prose from '../../components/Prose.svelte';
  import { formatDateAndTime } from '../../components/text.ts';
  import { hrefOf, navigate } from '../../shell/navigation.svelte.ts';
  import { notifyError } from '../../shell/toasts.svelte.ts';
  import BareList from './BareList.svelte';
  import CheckAgain from './CheckAgain.svelte';
  import CheckReport from './CheckReport.svelte';
  import CleanButton from './CleanButton.svelte';
  import CompareDialog from './CompareDialog.svelte';
  import DownloadAgainButton from './DownloadAgainButton.svelte';
  import { checkOf, removeModel } from './models.svelte.ts';
  import ShardMap from './ShardMap.svelte';
  import ConfirmDialog from '../../components/ConfirmDialog.svelte';
  import InvestigateButton from '../investigation/InvestigateButton.svelte';

  const { entry }: { entry: ListedEntry } = $props();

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

  const runId = $derived(entry.lastCheck?.runId);
  const isStale = $derived(entry.change !== null && !check.job.running && (!result || result.runId === runId));
  const subtitle = $derived(
    entry.copiedAt ? `A copy of what was dropped on ${formatDateAndTime(entry.copiedAt)}` : entry.path,
  );

  $effect(() => {
    void runId;
    untrack(() => isBareList(entry) || check.show(entry));
  });

  function forget(): void {
    const removed = entry;
    navigate('library');
    removeModel(removed).catch(notifyError);
  }

  function diagnose(): void {
    navigate('diagnosis', {
      candidate: entry.id,
      ...(entry.against && { reference: entry.against }),
      ...(entry.adapter && { adapter: entry.adapter }),
    });
  }
</script>

<Page title={entry.id} {subtitle}>
  {#snippet actions()}
    {#if !isBareList(entry)}
      <CheckAgain {entry} />
      <Button icon={GitCompare} onclick={() => (dialog = 'compare')}>Compare with source</Button>
    {/if}
    {#if isWholeModel && result?.format === 'safetensors'}
      <Button icon={ArrowRightLeft} onclick={() => navigate('convert', { source: entry.id })}>Convert</Button>
    {/if}
    {#if isWholeModel}<Button icon={Stethoscope} onclick={diagnose}>Diagnose</Button>{/if}
    {#if result?.runId && !isStale}{#key result.runId}<ExportButton runId={result.runId} />{/key}{/if}
    <IconButton icon={Trash} label="Remove from the library" onclick={() => (dialog = 'remove')} />
  {/snippet}

  <JobStatus job={check.job} />
  {#if isBareList(entry)}
    <BareList {entry} />
  {:else if isStale && entry.lastCheck}
    <Notice prominent role="status" tone="warn" title="Out of date">
      Since <a href={hrefOf({ view: 'library', params: { run: entry.lastCheck.runId } })}>
        the check of {formatDateAndTime(entry.lastCheck.at)}
      </a>, {entry.change}. Check again for a verdict that holds now.
    </Notice>
  {:else if result}
    {#if entry.lastCheck && result.runId === runId}<p class="muted small">
        Checked {formatDateAndTime(entry.lastCheck.at)}
      </p>{/if}
    {#if check.comparisonError}
      <Notice tone="warn" title="Checked alone, since the comparison could not be repeated">
        <Prose text={check.comparisonError.message} />
      </Notice>
    {/if}
    <CheckReport {result}>
      {#snippet actions()}
        {#if result.verdict === 'damaged'}
          <DownloadAgainButton path={entry.path} job={check.job} ondownloaded={() => check.repeat(entry)} />
        {/if}
        {#if isUnfinished}
          <Button
            onclick={() => navigate('convert', { source: entry.against ?? '', out: entry.path, to: result.format })}
          >
            Convert again
          </Button>
          {#if result.conversion.exited === false}<CleanButton path={entry.path} oncleaned={forget} />{/if}
        {:else if result.runId}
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
      {entry.isCopy
        ? "The library's copy of its files is deleted, unless a diagnosis or an investigation uses it."
        : 'Its files stay where they are.'}
      Its checks stay in the history.
    </p>
  </ConfirmDialog>
{/if}
