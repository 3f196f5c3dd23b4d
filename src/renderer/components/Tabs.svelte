<!-- @component A row of tabs. The caller shows whatever `selected` names. -->
<script lang="ts" generics="Id extends string">
  import { Tabs } from 'bits-ui';

  interface Props {
    label: string;
    tabs: readonly { id: Id; title: string; count?: number }[];
    selected: Id;
  }

  let { label, tabs, selected = $bindable() }: Props = $props();
</script>

<Tabs.Root bind:value={() => selected, (id) => (selected = id as Id)}>
  <Tabs.List aria-label={label}>
    {#snippet child({ props })}
      <div {...props}>
        {#each tabs as tab (tab.id)}
          <Tabs.Trigger value={tab.id}>
            {tab.title}
            {#if tab.count}<span class="count">{tab.count}</span>{/if}
          </Tabs.Trigger>
        {/each}
      </div>
    {/snippet}
  </Tabs.List>
</Tabs.Root>

<style>
  div {
    display: flex;
    flex-wrap: wrap;
    gap: 0 var(--space-4);
    box-shadow: inset 0 -1px var(--border);
  }

  div > :global(button) {
    height: 34px;
    border-block: 2px solid transparent;
    outline-offset: -2px;
    color: var(--text-muted);
    font-weight: 500;
  }

  div > :global(button:hover) {
    color: var(--text);
  }

  div > :global(button[aria-selected='true']) {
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
