<script lang="ts">
  import Bug from '@lucide/svelte/icons/bug';
  import { describePhase } from '../../../core/investigation/gates.ts';
  import SideBarItem from '../../components/SideBarItem.svelte';
  import { api } from '../../host/api.ts';
  import { Live } from '../../host/live-history.svelte.ts';

  const SHOWN = 10;
  const investigations = new Live(() => api.investigations.list());
</script>

{#each investigations.value?.slice(0, SHOWN) ?? [] as { id, title, phase, solved } (id)}
  <SideBarItem
    label={title}
    route={{ view: 'investigation', params: { id } }}
    icon={Bug}
    verdict={solved ? phase : null}
    tone="good"
    detail={describePhase({ phase, solved })}
  />
{:else}
  {#if investigations.value}<p>Open one from a diagnosis, or from a failing command.</p>{/if}
{/each}
