<script lang="ts">
  import ChevronDown from '@lucide/svelte/icons/chevron-down';
  import ChevronRight from '@lucide/svelte/icons/chevron-right';
  import IconButton from '../components/IconButton.svelte';
  import { findCommand, runCommand } from './commands.ts';
  import type { SideBarList } from './registry.ts';
  import { Remembered } from './remembered.svelte.ts';

  const { section }: { section: SideBarList } = $props();

  const open = $derived(new Remembered(`section.${section.id}`, true));
  const action = $derived(findCommand(section.action ?? ''));
</script>

<section aria-label={section.title}>
  <header>
    <button class="grow" aria-expanded={open.value} onclick={() => (open.value = !open.value)}>
      {#if open.value}<ChevronDown size={14} />{:else}<ChevronRight size={14} />{/if}
      {section.title}
    </button>
    {#if action?.icon}<IconButton icon={action.icon} label={action.title} onclick={() => runCommand(action.id)} />{/if}
  </header>
  {#if open.value}<div class="items"><section.component /></div>{/if}
</section>

<style>
  header {
    display: flex;
    align-items: center;
    margin-top: var(--space-1);
  }

  button {
    display: flex;
    align-items: center;
    gap: var(--space-1);
    height: var(--control-height);
    padding-left: var(--space-1);
    border-radius: var(--radius);
    color: var(--text-muted);
    font-size: 11px;
    font-weight: 600;
    letter-spacing: 0.04em;
    text-transform: uppercase;
  }

  /* A section's empty state is a plain paragraph. */
  .items > :global(p) {
    padding: 0 var(--space-2) var(--space-1) 22px;
    color: var(--text-muted);
    font-size: var(--text-small);
  }
</style>
