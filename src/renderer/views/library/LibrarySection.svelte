<script lang="ts">
  import Box from '@lucide/svelte/icons/box';
  import { verdictNow } from '../../../core/integrity/library-entry.ts';
  import SideBarItem from '../../components/SideBarItem.svelte';
  import { runningJobs } from '../../shell/job.svelte.ts';
  import { models, toneNow } from './models.svelte.ts';

  $effect(() => {
    void runningJobs.size;
    void models.refresh();
  });
  $effect(() => models.follow());
</script>

{#each models.entries ?? [] as entry (entry.id)}
  {const { id, lastCheck, change } = $derived(entry)}
  <SideBarItem
    label={id}
    route={{ view: 'library', params: { id } }}
    icon={Box}
    verdict={lastCheck && verdictNow(entry)}
    tone={toneNow(entry)}
    detail={change ? 'out of date' : lastCheck?.format}
  />
{:else}
  {#if models.entries}<p>Drop a model or a shard anywhere to check it.</p>{/if}
{/each}
