<script lang="ts">
  import X from '@lucide/svelte/icons/x';
  import { SvelteSet } from 'svelte/reactivity';
  import ErrorNotice from '../components/ErrorNotice.svelte';
  import IconButton from '../components/IconButton.svelte';
  import Tabs from '../components/Tabs.svelte';
  import { openPane } from './layout.svelte.ts';
  import { registry } from './registry.ts';

  const visited = new SvelteSet<string>();
  $effect(() => void visited.add(openPane.value));
</script>

<section aria-label="Bottom pane">
  <header>
    <div class="grow"><Tabs label="Panes" tabs={registry.panes} bind:selected={openPane.value} /></div>
    <IconButton icon={X} label="Close the pane" onclick={() => (openPane.value = '')} />
  </header>
  {#each registry.panes.filter(({ id }) => visited.has(id)) as pane (pane.id)}
    <div class="content" hidden={openPane.value !== pane.id}>
      {#await pane.load() then { default: Content }}<Content />{:catch error}<ErrorNotice {error} />{/await}
    </div>
  {/each}
</section>

<style>
  section {
    display: flex;
    flex-direction: column;
    height: 100%;
  }

  header {
    display: flex;
    align-items: center;
    padding: 0 var(--space-2) 0 var(--space-4);
    box-shadow: inset 0 -1px var(--border);
  }

  .content {
    flex: 1;
    min-height: 0;
  }
</style>
