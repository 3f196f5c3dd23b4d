<script lang="ts">
  import GitCompare from '@lucide/svelte/icons/git-compare';
  import EmptyState from '../../components/EmptyState.svelte';
  import Page from '../../components/Page.svelte';
  import ScrollArea from '../../components/ScrollArea.svelte';
  import SplitPane from '../../components/SplitPane.svelte';
  import Comparison from './Comparison.svelte';
  import DiskUse from './DiskUse.svelte';
  import RunDetails from './RunDetails.svelte';
  import RunList from './RunList.svelte';

  const { run, against }: { run?: string; against?: string } = $props();
</script>

<Page fill title="History" subtitle="Every run, from this window and from the command line.">
  {#snippet actions()}<DiskUse />{/snippet}
  <SplitPane id="history" label="Runs" side="left" initial={400} min={280}>
    {#snippet pane()}<RunList shown={[run, against]} />{/snippet}
    {#key [run, against].join()}
      <ScrollArea label="The chosen run">
        {#if run && against}
          <Comparison left={run} right={against} />
        {:else if run}
          <RunDetails id={run} />
        {:else}
          <EmptyState icon={GitCompare} title="Choose a run">Or tick any two, to see how they differ.</EmptyState>
        {/if}
      </ScrollArea>
    {/key}
  </SplitPane>
</Page>
