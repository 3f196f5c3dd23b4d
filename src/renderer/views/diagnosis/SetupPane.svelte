<script lang="ts">
  import Tabs from '../../components/Tabs.svelte';
  import CodeEditor from '../../editor/CodeEditor.svelte';
  import { api } from '../../host/api.ts';
  import { shortcutLabel } from '../../shell/commands.ts';
  import { notifyError } from '../../shell/toasts.svelte.ts';
  import RequestForm from './RequestForm.svelte';
  import { session } from './session.svelte.ts';

  /** Beside a result, the form is here. Before the first run, it is the view itself. */
  const { showsInputs, onrun }: { showsInputs: boolean; onrun: () => void } = $props();

  const TABS = [
    { id: 'patch', title: 'Runtime patch' },
    { id: 'inputs', title: 'Inputs' },
  ] as const;

  let selected = $state<'patch' | 'inputs'>('patch');
  let schema = $state.raw<object>();

  $effect(() => void (showsInputs || (selected = 'patch')));
  api.diagnosis.patchSchema().then((loaded) => (schema = loaded), notifyError);
</script>

<div class="pane">
  <div class="tabs"><Tabs label="Set-up" tabs={showsInputs ? TABS : TABS.slice(0, 1)} bind:selected /></div>
  <div class="content" hidden={selected !== 'patch'}>
    <CodeEditor label="Runtime patch" bind:value={session.draft.patch} {schema} onsubmit={onrun} />
  </div>
  {#if selected === 'patch'}
    <p class="muted small">
      Changes how a candidate model runs.<br /><kbd>{shortcutLabel('Ctrl+Space')}</kbd> lists keys.
      <kbd>{shortcutLabel('Mod+Enter')}</kbd> runs.
    </p>
  {:else}
    <div class="content inputs">
      {#key session.place}<RequestForm onsubmit={onrun} />{/key}
    </div>
  {/if}
</div>

<style>
  .pane {
    display: flex;
    flex-direction: column;
    height: 100%;
    background: var(--surface-raised);
  }

  .tabs {
    padding: 0 var(--space-4);
    box-shadow: inset 0 -1px var(--border);
  }

  .content {
    flex: 1;
    min-height: 0;
  }

  .inputs {
    padding: var(--space-4);
    overflow-y: auto;
  }

  p {
    padding: var(--space-2) var(--space-4);
    border-top: 1px solid var(--border);
    line-height: 1.7;
  }
</style>
