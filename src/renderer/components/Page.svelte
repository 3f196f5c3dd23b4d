<!-- @component The frame of a view: its heading and actions, and a body that scrolls. -->
<script lang="ts">
  import type { Snippet } from 'svelte';
  import ScrollArea from './ScrollArea.svelte';

  interface Props {
    title: string;
    subtitle?: string;
    /** The body is handed the whole area, without padding or scrolling: for a `SplitPane` or an editor. */
    fill?: boolean;
    actions?: Snippet;
    children: Snippet;
  }

  const { title, subtitle, fill = false, actions, children }: Props = $props();
</script>

<div class="page">
  <header>
    <div class="grow">
      <h1 class="truncate" {title}>{title}</h1>
      {#if subtitle}<p class="muted small truncate" title={subtitle}>{subtitle}</p>{/if}
    </div>
    {#if actions}<div class="row">{@render actions()}</div>{/if}
  </header>
  {#if fill}
    <div class="body">{@render children()}</div>
  {:else}
    <div class="body"><ScrollArea label={title}>{@render children()}</ScrollArea></div>
  {/if}
</div>

<style>
  .page {
    display: flex;
    flex-direction: column;
    height: 100%;
  }

  header {
    display: flex;
    flex: none;
    flex-wrap: wrap;
    align-items: center;
    gap: var(--space-1) var(--space-4);
    min-height: 56px;
    padding: 6px var(--space-5);
    border-bottom: 1px solid var(--border);
  }

  /* Actions that would leave the title less than this go below it. */
  .grow {
    flex-basis: 140px;
  }

  h1 {
    font-size: var(--text-large);
  }

  .body {
    flex: 1;
    min-height: 0;
  }
</style>
