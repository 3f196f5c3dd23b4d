<script lang="ts">
  import Box from '@lucide/svelte/icons/box';
  import SideBarItem from '../../components/SideBarItem.svelte';
  import { runningJobs } from '../../shell/job.svelte.ts';
  import { models } from './models.svelte.ts';

  // Models also come from commands typed while this window was in the background.
  $effect(() => {
    void runningJobs.size;
    void models.refresh();
  });
</script>

<svelte:window onfocus={() => models.refresh()} />

{#each models.entries ?? [] as { id, lastCheck } (id)}
  <SideBarItem
    label={id}
    route={{ view: 'library', params: { id } }}
    icon={Box}
    verdict={lastCheck?.verdict}
    detail={lastCheck?.format}
  />
{:else}
  {#if models.entries}<p>Drop a model or a shard anywhere to check it.</p>{/if}
{/each}
