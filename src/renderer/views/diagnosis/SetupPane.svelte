<script lang="ts">
  import { DEMO_SERVER } from '../../../core/diagnosis/server/address.ts';
  import Tabs from '../../components/Tabs.svelte';
  import CodeEditor from '../../editor/CodeEditor.svelte';
  import { api } from '../../host/api.ts';
  import { shortcutLabel } from '../../shell/commands.ts';
  import { notifyError } from '../../shell/toasts.svelte.ts';
  import type { DiagnosisRun } from './draft.ts';
  import RequestForm from './RequestForm.svelte';
  import { session } from './session.svelte.ts';

  interface Props {
    run: DiagnosisRun | null;
    /** Beside a result, the form is here. Before the first run, it is the view itself. */
    showsInputs: boolean;
    showsPatch: boolean;
    onrun: () => void;
  }

  const { run, showsInputs, showsPatch, onrun }: Props = $props();

  const TABS = [
    { id: 'patch', title: 'Runtime patch' },
    { id: 'inputs', title: 'Inputs' },
  ] as const;

  let chosen = $state<'patch' | 'inputs'>('patch');
  let schema = $state.raw<object>();

  const tabs = $derived(TABS.filter(({ id }) => (id === 'patch' ? showsPatch : showsInputs)));
  const selected = $derived(tabs.length === 1 ? tabs[0].id : chosen);

  $effect(() => void (showsInputs || (chosen = 'patch')));
  api.diagnosis.patchSchema().then((loaded) => (schema = loaded), notifyError);
</script>

<div class="pane">
  <div class="tabs"><Tabs label="Set-up" {tabs} bind:selected={() => selected, (id) => (chosen = id)} /></div>
  <div class="content" hidden={selected !== 'patch'}>
    <CodeEditor label="Runtime patch" bind:value={session.draft.patch} {schema} onsubmit={onrun} />
  </div>
  {#if selected === 'patch'}
    <p class="muted small">
      {session.draft.candidate === DEMO_SERVER
        ? "Plants the demo server's fault."
        : 'Changes how a candidate model runs.'}
      <br /><kbd>{shortcutLabel('Ctrl+Space')}</kbd> lists keys.
      <kbd>{shortcutLabel('Mod+Enter')}</kbd> runs.
    </p>
  {:else}
    <!-- Typing a model in place of a server brings the patch's tab back, which must not take the form away. -->
    <div class="content inputs" onfocusin={() => (chosen = 'inputs')}>
      {#key session.place}<RequestForm {run} onsubmit={onrun} />{/key}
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
