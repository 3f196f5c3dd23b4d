<script lang="ts">
  import FileText from '@lucide/svelte/icons/file-text';
  import SquareTerminal from '@lucide/svelte/icons/square-terminal';
  import Trash from '@lucide/svelte/icons/trash';
  import Button from '../../components/Button.svelte';
  import ErrorNotice from '../../components/ErrorNotice.svelte';
  import IconButton from '../../components/IconButton.svelte';
  import Page from '../../components/Page.svelte';
  import SplitPane from '../../components/SplitPane.svelte';
  import { api } from '../../host/api.ts';
  import { navigate } from '../../shell/navigation.svelte.ts';
  import { notifyError } from '../../shell/toasts.svelte.ts';
  import { Live } from '../../host/live-history.svelte.ts';
  import { openShell } from '../terminal/shells.svelte.ts';
  import { setInvestigationId } from './forms/form-draft.ts';
  import ReportDialog from './ReportDialog.svelte';
  import Steps from './Steps.svelte';
  import Timeline from './Timeline.svelte';
  import { onScreen } from './work.svelte.ts';
  import ConfirmDialog from '../../components/ConfirmDialog.svelte';

  const { id }: { id: string } = $props();

  // The view is made afresh for each investigation.
  // svelte-ignore state_referenced_locally
  setInvestigationId(id);
  const overview = new Live(() => api.investigations.overview(id));
  let dialog = $state<'report' | 'delete' | null>(null);

  $effect(() => {
    onScreen.investigation = overview.value?.investigation;
    return () => (onScreen.investigation = undefined);
  });

  function remove(): void {
    api.investigations.remove(id).then(() => navigate('investigations'), notifyError);
  }
</script>

{#if overview.value}
  {const current = $derived(overview.value)}
  {const { investigation } = $derived(current)}
  {const { title, folder, category, severity } = $derived(investigation)}
  <Page fill {title} subtitle="{category}, {severity} · {folder} · {investigation.id}">
    {#snippet actions()}
      <Button icon={SquareTerminal} onclick={() => openShell({ investigation: investigation.id, folder })}>
        Terminal
      </Button>
      <Button icon={FileText} onclick={() => (dialog = 'report')}>Report</Button>
      <IconButton icon={Trash} label="Delete the investigation" onclick={() => (dialog = 'delete')} />
    {/snippet}
    <SplitPane id="investigation" label="Timeline" side="right" initial={280} min={200}>
      {#snippet pane()}<Timeline overview={current} />{/snippet}
      <Steps overview={current} onreport={() => (dialog = 'report')} />
    </SplitPane>
  </Page>

  {#if dialog === 'report'}
    <ReportDialog {investigation} onclose={() => (dialog = null)} />
  {:else if dialog === 'delete'}
    <ConfirmDialog verb="Delete" onconfirm={remove} title="Delete the investigation?" onclose={() => (dialog = null)}>
      <p>Its timeline and hypotheses go for good. Its runs and its insight stay.</p>
    </ConfirmDialog>
  {/if}
{:else if overview.error}
  <Page title="Investigation"><ErrorNotice error={overview.error} /></Page>
{/if}
