<script lang="ts">
  import { latest } from '../../../../core/investigation/investigation.ts';
  import type { Overview } from '../../../../core/investigation/overview.ts';
  import ErrorNotice from '../../../components/ErrorNotice.svelte';
  import Field from '../../../components/Field.svelte';
  import Panel from '../../../components/Panel.svelte';
  import CodeEditor from '../../../editor/CodeEditor.svelte';
  import { api } from '../../../host/api.ts';
  import ActionForm from '../forms/ActionForm.svelte';
  import { formDraft } from '../forms/form-draft.ts';

  const { overview }: { overview: Overview } = $props();

  const id = $derived(overview.investigation.id);
  const traceback = $derived(latest(overview.investigation, 'traceback')?.traceback);
  const firstOwn = $derived(Math.max(0, traceback?.frames.findIndex(({ isLibrary }) => !isLibrary) ?? 0));
  let chosen = $derived(firstOwn);
  const frame = $derived(traceback?.frames[chosen]);
  const file = $derived(frame?.file);
  const draft = formDraft('traceback', () => ({ text: '' }));
</script>

{#if traceback}
  <Panel title="Frames" note="From the failure back through its callers.">
    <p>{traceback.message}</p>
    <ol class="plain-list">
      {#each traceback.frames as { file: path, line, name, isLibrary }, index (index)}
        <li>
          <button
            type="button"
            class={{ muted: isLibrary }}
            aria-pressed={index === chosen}
            onclick={() => (chosen = index)}
          >
            {path}:{line} <strong>{name}</strong>
          </button>
        </li>
      {/each}
    </ol>
    {#if file}
      {#await api.investigations.source(id, file) then source}
        <CodeEditor
          label="Source of {source.path}"
          readonly
          language="plaintext"
          height="260px"
          value={source.text}
          line={frame?.line}
        />
      {:catch error}
        <ErrorNotice {error} />
      {/await}
    {/if}
  </Panel>
{/if}

<Panel title="Paste a traceback">
  <ActionForm label="Read it" action={() => ({ type: 'traceback', ...draft.value })} ondone={() => draft.reset()}>
    <Field label="From Python, Node or Go">
      <textarea class="mono" rows="5" required spellcheck="false" bind:value={draft.value.text}></textarea>
    </Field>
  </ActionForm>
</Panel>

<style>
  ol {
    max-height: 140px;
    overflow: auto;
  }

  button {
    width: 100%;
    padding: 3px var(--space-2);
    border-radius: var(--radius);
    outline-offset: -2px;
    font-family: var(--font-mono);
    font-size: var(--text-small);
  }

  button:hover {
    background: var(--surface-hover);
  }

  button[aria-pressed='true'] {
    background: var(--accent-tint);
    box-shadow: inset 2px 0 var(--accent);
  }
</style>
