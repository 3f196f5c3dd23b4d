<script lang="ts">
  import Play from '@lucide/svelte/icons/play';
  import Save from '@lucide/svelte/icons/save';
  import SquareTerminal from '@lucide/svelte/icons/square-terminal';
  import { onMount, untrack } from 'svelte';
  import { INTENTS, type ProfileSummary } from '../../../core/config/profile.ts';
  import type { HarnessInput } from '../../../core/config/request.ts';
  import type { HarnessResult } from '../../../core/harness/result.ts';
  import { commandLine } from '../../../core/harness/command-line.ts';
  import Button from '../../components/Button.svelte';
  import EmptyState from '../../components/EmptyState.svelte';
  import ErrorNotice from '../../components/ErrorNotice.svelte';
  import JobStatus from '../../components/JobStatus.svelte';
  import Page from '../../components/Page.svelte';
  import RunState from '../../components/RunState.svelte';
  import ScrollArea from '../../components/ScrollArea.svelte';
  import SplitPane from '../../components/SplitPane.svelte';
  import Tabs from '../../components/Tabs.svelte';
  import { api } from '../../host/api.ts';
  import { liveRun } from '../../host/live-history.svelte.ts';
  import { navigate } from '../../shell/navigation.svelte.ts';
  import { notify, notifyError } from '../../shell/toasts.svelte.ts';
  import ConfigView from './ConfigView.svelte';
  import { draft } from './draft.svelte.ts';
  import Editors from './Editors.svelte';
  import { Preview } from './preview.svelte.ts';
  import Result from './Result.svelte';
  import SaveProfile from './SaveProfile.svelte';
  import { session } from './session.svelte.ts';
  import { shortcutLabel } from '../../shell/commands.ts';

  /** A run from history to open, or what to start the editors from. */
  const route: { run?: string; command?: string; model?: string } = $props();

  const TABS = [
    { id: 'result', title: 'Result' },
    { id: 'resolved', title: 'Resolved config' },
    { id: 'diff', title: 'Diff against the profile' },
    { id: 'origins', title: 'Origins' },
  ] as const;

  const preview = new Preview();
  let tab = $state<(typeof TABS)[number]['id']>('result');
  let profiles = $state.raw<ProfileSummary[]>([]);
  let isSaving = $state(false);

  const saved = liveRun<HarnessInput, HarnessResult>(() => route.run);
  const isOwnJob = $derived(session.startedFrom === route.run);
  const hasOwnOutcome = $derived(isOwnJob && Boolean(session.job.running || session.job.error || session.result));

  $effect(() => {
    const past = saved.value;
    if (past) untrack(() => draft.showRun(past.id, past.request));
    return () => draft.showOwn();
  });

  onMount(() => {
    void loadProfiles();
    if (route.run) return;
    draft.command.value = INTENTS.find((intent) => intent === route.command) ?? draft.command.value;
    if (route.model) draft.model = route.model;
    // These are applied once: a reload must not undo later edits.
    if (route.command ?? route.model) navigate('harness', {}, { replace: true });
  });

  async function loadProfiles(): Promise<void> {
    profiles = (await api.harness.listProfiles().catch(notifyError)) ?? [];
  }

  function run(): void {
    tab = 'result';
    if (!session.job.running) void session.run(route.run);
  }

  async function copyCommand(): Promise<void> {
    try {
      await navigator.clipboard.writeText(commandLine(draft.input()));
      notify('Copied the command.');
    } catch (error) {
      notifyError(error);
    }
  }
</script>

<Page title="Harness" subtitle="Run a model on WebGPU from a config, to trace it, verify it or time it." fill>
  {#snippet actions()}
    {#if route.run}<Button variant="quiet" onclick={() => navigate('harness')}>Back to my own request</Button>{/if}
    <Button icon={SquareTerminal} onclick={copyCommand}>Copy as command</Button>
    <Button icon={Save} onclick={() => (isSaving = true)}>Save as profile</Button>
    <Button variant="primary" icon={Play} disabled={session.job.running} onclick={run}>
      Run {draft.command.value}
    </Button>
  {/snippet}

  <SplitPane id="harness" label="Request and patch" side="left" initial={420} min={300}>
    {#snippet pane()}
      <Editors {profiles} error={preview.error} onsubmit={run} />
    {/snippet}

    <div class="output">
      <div class="tabs"><Tabs label="Output" tabs={TABS} bind:selected={tab} /></div>
      {#if tab === 'result'}
        <ScrollArea label="Result">
          {#if isOwnJob || session.job.running}<JobStatus job={session.job} />{/if}
          {#if hasOwnOutcome}
            {#if session.result}{#key session.result}<Result result={session.result} />{/key}{/if}
          {:else if route.run}
            <ErrorNotice error={saved.error} />
            {#if saved.value}<RunState run={saved.value} />{/if}
            {#if saved.value?.result}<Result result={saved.value.result} />{/if}
          {:else if !session.job.running}
            <EmptyState icon={Play} title="Nothing has run yet">
              Choose a model and a profile, then run. In the editors, {shortcutLabel('Ctrl+Space')} completes a key and {shortcutLabel(
                'Mod+Enter',
              )} runs.
            </EmptyState>
          {/if}
        </ScrollArea>
      {:else}
        <ConfigView {preview} view={tab} />
      {/if}
    </div>
  </SplitPane>
</Page>

{#if isSaving}<SaveProfile {profiles} onsaved={loadProfiles} onclose={() => (isSaving = false)} />{/if}

<style>
  .output {
    display: grid;
    grid-template: auto minmax(0, 1fr) / minmax(0, 1fr);
    height: 100%;
  }

  .tabs {
    padding: 0 var(--space-5);
    box-shadow: inset 0 -1px var(--border);
  }
</style>
