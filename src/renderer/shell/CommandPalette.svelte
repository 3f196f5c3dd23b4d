<script lang="ts">
  import ChevronRight from '@lucide/svelte/icons/chevron-right';
  import Search from '@lucide/svelte/icons/search';
  import { Command } from 'bits-ui';
  import { tick } from 'svelte';
  import Modal from '../components/Modal.svelte';
  import { matchesSearch } from '../components/text.ts';
  import { allCommands, runCommand, shortcutLabel } from './commands.ts';
  import { palette } from './layout.svelte.ts';

  const commands = allCommands().filter(({ id }) => id !== 'shell.palette');
  let input = $state<HTMLElement | null>(null);

  async function choose(id: string): Promise<void> {
    palette.open = false;
    // The palette hands focus back as it closes, which must not take it from what the command opens.
    await tick();
    await runCommand(id);
  }
</script>

<Modal
  label="Commands"
  width={560}
  interactOutsideBehavior="close"
  onOpenAutoFocus={() => input?.focus()}
  onclose={() => (palette.open = false)}
>
  <Command.Root label="Command" loop vimBindings={false} filter={(title, query) => Number(matchesSearch(title, query))}>
    <div class="query">
      <Search size={16} />
      <Command.Input class="grow" placeholder="Type a command" bind:ref={input} />
    </div>
    <div class="matches">
      <Command.List aria-label="Commands" tabindex={0}>
        <Command.Viewport>
          {#each commands as { id, title, icon, shortcut } (id)}
            {const Icon = $derived(icon ?? ChevronRight)}
            <Command.Item value={title} onSelect={() => choose(id)}>
              <Icon size={15} /><span class="grow truncate">{title}</span>
              {#if shortcut}<kbd>{shortcutLabel(shortcut)}</kbd>{/if}
            </Command.Item>
          {/each}
        </Command.Viewport>
      </Command.List>
      <Command.Empty><p class="muted">No command matches. Try fewer words.</p></Command.Empty>
    </div>
  </Command.Root>
</Modal>

<style>
  .query {
    display: flex;
    align-items: center;
    gap: var(--space-1);
    padding: var(--space-2) var(--space-4);
    border-bottom: 1px solid var(--border);
  }

  .query :global(input) {
    border: 0;
    outline: 0;
    font-size: 14px;
  }

  .matches :global {
    [role='listbox'] {
      max-height: min(372px, 70vh);
      padding: var(--space-2);
      overflow-y: auto;
      outline-offset: -2px;
    }

    [role='option'] {
      display: flex;
      align-items: center;
      gap: var(--space-3);
      height: 32px;
      padding: 0 var(--space-2);
      border-radius: var(--radius);
      cursor: pointer;
    }

    [aria-selected='true'] {
      background: var(--accent-tint);
      color: var(--accent);
    }
  }

  p {
    padding: 0 var(--space-4) var(--space-4);
  }
</style>
