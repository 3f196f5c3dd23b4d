<!-- @component A row of tabs. The caller shows whatever `selected` names. -->
<script lang="ts" generics="Id extends string">
  interface Props {
    label: string;
    tabs: readonly { id: Id; title: string; count?: number }[];
    selected: Id;
  }

  let { label, tabs, selected = $bindable() }: Props = $props();
  const buttons: HTMLElement[] = $state([]);

  function move(event: KeyboardEvent, from: number): void {
    const target = { ArrowLeft: from - 1, ArrowRight: from + 1, Home: 0, End: -1 }[event.key];
    if (target === undefined) return;
    event.preventDefault();
    const index = (target + tabs.length) % tabs.length;
    selected = tabs[index].id;
    buttons[index].focus();
  }
</script>

<div role="tablist" aria-label={label}>
  {#each tabs as tab, index (tab.id)}
    <button
      type="button"
      role="tab"
      aria-selected={tab.id === selected}
      tabindex={tab.id === selected ? 0 : -1}
      bind:this={buttons[index]}
      onclick={() => (selected = tab.id)}
      onkeydown={(event) => move(event, index)}
    >
      {tab.title}
      {#if tab.count}<span class="count">{tab.count}</span>{/if}
    </button>
  {/each}
</div>

<style>
  div {
    display: flex;
    flex-wrap: wrap;
    gap: 0 var(--space-4);
    box-shadow: inset 0 -1px var(--border);
  }

  button {
    height: 34px;
    border-block: 2px solid transparent;
    outline-offset: -2px;
    color: var(--text-muted);
    font-weight: 500;
  }

  button:hover {
    color: var(--text);
  }

  button[aria-selected='true'] {
    border-bottom-color: var(--accent);
    color: var(--text);
  }

  .count {
    padding: 0 6px;
    border-radius: 8px;
    background: var(--surface-hover);
    font-size: 11px;
  }
</style>
