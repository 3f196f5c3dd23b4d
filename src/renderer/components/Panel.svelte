<!-- @component A titled part of a page. Its children are stacked. -->
<script lang="ts">
  import type { Snippet } from 'svelte';

  interface Props {
    title: string;
    /** A few words after the title. */
    note?: string;
    /** No padding: for a table or an editor that reaches the panel's edges. */
    flush?: boolean;
    actions?: Snippet;
    children: Snippet;
  }

  const { title, note, flush = false, actions, children }: Props = $props();
</script>

<section aria-label={title}>
  <header>
    <h2>{title}</h2>
    <span class="grow muted small">{note}</span>
    {@render actions?.()}
  </header>
  <div class={['body stack', { flush }]}>{@render children()}</div>
</section>

<style>
  section {
    min-width: 0;
    overflow: clip;
    border: 1px solid var(--border);
    border-radius: var(--radius-large);
    background: var(--surface-raised);
  }

  header {
    display: flex;
    flex-wrap: wrap;
    align-items: center;
    gap: 0 var(--space-2);
    min-height: 40px;
    padding: var(--space-1) var(--space-2) var(--space-1) var(--space-4);
    border-bottom: 1px solid var(--border);
  }

  /* A note that has no room beside the title goes under it. */
  header > span:not(:empty) {
    flex-basis: 120px;
  }

  .body {
    padding: var(--space-3) var(--space-4) var(--space-4);
  }

  .flush {
    gap: 0;
    padding: 0;
  }

  @media (width < 1100px) {
    .flush {
      overflow-x: auto;
    }
  }

  .flush :global(:is(th, td):first-child) {
    padding-left: var(--space-4);
  }

  .flush :global(:is(th, td):last-child) {
    padding-right: var(--space-4);
  }
</style>
