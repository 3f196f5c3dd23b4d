<script lang="ts">
  import { isExportable } from '../../../core/export/formats.ts';
  import { inWindowWords } from '../../../core/flag-words.ts';
  import { mapStrings } from '../../../core/formats/json-leaves.ts';
  import { runBlocks } from '../../../core/investigation/report/blocks.ts';
  import { facts, headed } from '../../../core/document/document.ts';
  import Button from '../../components/Button.svelte';
  import ErrorNotice from '../../components/ErrorNotice.svelte';
  import ExportButton from '../../components/ExportButton.svelte';
  import { formatBytes } from '../../../core/wording.ts';
  import RunState from '../../components/RunState.svelte';
  import { api } from '../../host/api.ts';
  import { navigate } from '../../shell/navigation.svelte.ts';
  import { routeOfRun } from '../../shell/registry.ts';
  import Blocks from '../../components/Blocks.svelte';
  import InvestigateButton from '../investigation/InvestigateButton.svelte';
  import { Live } from '../../host/live-history.svelte.ts';
  import RunBadge from '../../components/RunBadge.svelte';
  import DeleteRun from './DeleteRun.svelte';

  const { id }: { id: string } = $props();
  const saved = new Live(() => api.history.getRun(id));
  const summary = new Live(() => api.history.getState(id));
</script>

<ErrorNotice error={saved.error} />
{#if saved.value}
  {const run = $derived(saved.value)}
  {const route = $derived(routeOfRun(run))}
  {const traces = $derived(
    run.traces.map(({ role, size, present }) => [role, present ? formatBytes(size) : 'reclaimed']),
  )}
  <div class="row">
    {#if summary.value}<RunBadge run={summary.value} />{/if}
    <h2 class="grow truncate" title={run.title}>{run.title}</h2>
    {#if route.view !== 'history'}<Button onclick={() => navigate(route.view, route.params)}>
        Show in its view
      </Button>{/if}
    {#if isExportable(run)}{#key run.id}<ExportButton runId={run.id} />{/key}{/if}
    <InvestigateButton runId={run.id} verdict={run.verdict} />
    <DeleteRun {run} />
  </div>
  <RunState {run} />
  {const blocks = $derived(
    runBlocks(run).map((block) =>
      block.kind === 'facts' && isExportable(run) ? mapStrings(block, inWindowWords) : block,
    ),
  )}
  <Blocks blocks={[...blocks, ...headed('Traces', facts(Object.fromEntries(traces)))]} />
{/if}
