<script lang="ts">
  import ChevronRight from '@lucide/svelte/icons/chevron-right';
  import Search from '@lucide/svelte/icons/search';
  import { tick } from 'svelte';
  import Modal from '../components/Modal.svelte';
  import { allCommands, runCommand, shortcutLabel } from './commands.ts';
  import { palette } from './layout.svelte.ts';
  import { matchesSearch } from '../components/text.ts';

  let query = $state('');
  let active = $state(0);

  const matches = $derived(
    allCommands().filter(({ id, title }) => id !== 'shell.palette' && matchesSearch(title, query)),
  );

  async function choose(id: string): Promise<void> {
    palette.open = false;
    // The palette hands focus back as it closes, which must not take it from what the command opens.
    await tick();
    await runCommand(id);
  }

  function onkeydown(event: KeyboardEvent): void {
    if (matches.length === 0) return;
    if (event.key === 'ArrowDown') active = (active + 1) % matches.length;
    else if (event.key === 'ArrowUp') active = (active + matches.length - 1) % matches.length;
    else if (event.key === 'Enter') void choose(matches[active].id);
    else return;
    event.preventDefault();
  }
</script>

<Modal label="Commands" width={560} closedby="any" onclose={() => (palette.open = false)}>
  <div class="query">
    <Search size={16} />
    <input
      class="grow"
      role="combobox"
      aria-label="Command"
      aria-expanded="true"
      aria-controls="palette-matches"
      aria-activedescendant={matches.length > 0 ? `palette-match-${active}` : undefined}
      placeholder="Type a command"
      bind:value={query}
      oninput={() => (active = 0)}
      {onkeydown}
    />
  </div>
  <div id="palette-matches" role="listbox" aria-label="Commands" hidden={matches.length === 0}>
    {#each matches as command, index (command.id)}
      {const Icon = $derived(command.icon ?? ChevronRight)}
      <button
        id="palette-match-{index}"
        role="option"
        tabindex="-1"
        aria-selected={index === active}
        onpointermove={() => (active = index)}
        onclick={() => choose(command.id)}
        {@attach (option) => void (index === active && option.scrollIntoView({ block: 'nearest' }))}
      >
        <Icon size={15} /><span class="grow truncate">{command.title}</span>
        {#if command.shortcut}<kbd>{shortcutLabel(command.shortcut)}</kbd>{/if}
      </button>
    {/each}
  </div>
  {#if matches.length === 0}<p class="muted">No command matches. Try fewer words.</p>{/if}
</Modal>

<style>
  .query {
    display: flex;
    align-items: center;
    gap: var(--space-1);
    padding: var(--space-2) var(--space-4);
    border-bottom: 1px solid var(--border);
  }

  input {
    border: 0;
    outline: 0;
    font-size: 14px;
  }

  [role='listbox'] {
    max-height: 372px;
    padding: var(--space-2);
    overflow-y: auto;
  }

  button {
    display: flex;
    align-items: center;
    gap: var(--space-3);
    width: 100%;
    height: 32px;
    padding: 0 var(--space-2);
    border-radius: var(--radius);
  }

  [aria-selected='true'] {
    background: var(--accent-tint);
    color: var(--accent);
  }

  p {
    padding: var(--space-4);
  }
</style>
