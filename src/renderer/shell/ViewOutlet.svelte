<script lang="ts">
  import type { Component } from 'svelte';
  import EmptyState from '../components/EmptyState.svelte';
  import ErrorNotice from '../components/ErrorNotice.svelte';
  import Page from '../components/Page.svelte';
  import { currentRoute } from './navigation.svelte.ts';
  import { registry } from './registry.ts';

  const route = $derived(currentRoute());
  const view = $derived(registry.views.find(({ id }) => id === route.view));

  $effect(() => void (document.title = view && view.id !== 'home' ? `${view.title} – Faultline` : 'Faultline'));
</script>

{#snippet failed(error: unknown)}
  <Page title="This view could not be shown"><ErrorNotice {error} /></Page>
{/snippet}

<main>
  {#key view?.followsParams ? view : route}
    {#await view?.load() then loaded}
      {#if loaded}
        {const View = $derived(loaded.default as Component<Record<string, string>>)}
        <svelte:boundary {failed} onerror={(error) => console.error(error)}>
          <View {...route.params} />
        </svelte:boundary>
      {:else}
        <EmptyState title="There is no such view">Choose one in the side bar.</EmptyState>
      {/if}
    {:catch error}
      {@render failed(error)}
    {/await}
  {/key}
</main>

<style>
  main {
    display: flex;
    flex-direction: column;
    height: 100%;
  }
</style>
