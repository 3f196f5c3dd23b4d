<!-- @component What the draft resolves to: whole, against its profile, or value by value with each one's origin. -->
<script lang="ts">
  import EmptyState from '../../components/EmptyState.svelte';
  import Notice from '../../components/Notice.svelte';
  import ScrollArea from '../../components/ScrollArea.svelte';
  import CodeEditor from '../../editor/CodeEditor.svelte';
  import DiffEditor from '../../editor/DiffEditor.svelte';
  import { prettyJson } from '../../components/text.ts';
  import Origins from './Origins.svelte';
  import type { Preview } from './preview.svelte.ts';

  const { preview, view }: { preview: Preview; view: 'resolved' | 'diff' | 'origins' } = $props();

  const STALE = 'The request or patch has an error, so this is the last config that resolved.';
</script>

{#if preview.value}
  {const { config, profileConfig, origins, warnings } = $derived(preview.value)}
  <div class="config">
    <div class="notes stack">
      {#each preview.error ? [STALE] : warnings as note (note)}<Notice tone="warn">{note}</Notice>{/each}
    </div>
    {#if view === 'resolved'}
      <CodeEditor label="Resolved config" value={prettyJson(config)} readonly />
    {:else if view === 'origins'}
      <ScrollArea label="Origins"><Origins {origins} /></ScrollArea>
    {:else if prettyJson(config) === prettyJson(profileConfig)}
      <EmptyState title="The same as the profile">Write a runtime patch, and what it changes shows here.</EmptyState>
    {:else}
      <DiffEditor
        label="The profile and the resolved config"
        language="json"
        original={prettyJson(profileConfig)}
        modified={prettyJson(config)}
      />
    {/if}
  </div>
{:else if preview.error}
  <EmptyState title="Nothing resolves yet">Fix the error under the editors.</EmptyState>
{:else}
  <EmptyState title="Resolving…" />
{/if}

<style>
  .config {
    display: grid;
    grid-template: auto minmax(0, 1fr) / minmax(0, 1fr);
  }

  .notes:has(> :global(*)) {
    padding: var(--space-3) var(--space-5);
  }
</style>
