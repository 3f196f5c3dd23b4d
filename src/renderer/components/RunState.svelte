<!-- @component When a saved run gave its verdict and whether its files have changed since, or why it has none. -->
<script lang="ts">
  import type { Snippet } from 'svelte';
  import { describeFileState } from '../../core/history/run-files.ts';
  import type { Run } from '../../core/history/run.ts';
  import { api } from '../host/api.ts';
  import { Live } from '../host/live-history.svelte.ts';
  import { watchFiles } from '../host/watch-files.ts';
  import ErrorNotice from './ErrorNotice.svelte';
  import Notice from './Notice.svelte';
  import { formatDateAndTime } from './text.ts';

  const { run, children }: { run: Run; children?: Snippet<[isStale: boolean]> } = $props();

  const state = new Live(() => {
    watchFiles();
    return api.history.getState(run.id);
  });
  const files = $derived(state.value?.id === run.id ? state.value : null);
  const when = $derived(formatDateAndTime(run.finishedAt ?? run.startedAt));
</script>

{#if run.status === 'running'}
  <Notice role="status" title="Still running">It began on {when}. Its result will appear here.</Notice>
{:else if run.status === 'interrupted'}
  <Notice tone="warn" title="Interrupted">Its process ended before it did, so it has no result. Run it again.</Notice>
{:else if run.status === 'cancelled'}
  <Notice tone="warn" title="Cancelled">It was stopped on {when}, so it has no result.</Notice>
{:else if run.status === 'failed'}
  <ErrorNotice error={run.error} title="It gave no result" />
{:else if files?.files === 'changed'}
  <Notice tone="warn" title="This result of {when} is out of date">{describeFileState(files)}</Notice>
{:else}
  <p class="muted small">Result of {when}. {files ? describeFileState(files) : ''}</p>
{/if}
{@render children?.(files?.files === 'changed')}
