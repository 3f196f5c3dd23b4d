<!-- @component One thing of a drop: its name, what it is, and the files that make it. -->
<script lang="ts">
  import type { Dropped } from '../../core/drop/dropped.ts';
  import { listSome } from '../../core/wording.ts';

  const { thing }: { thing: Pick<Dropped, 'name' | 'description' | 'files'> } = $props();
</script>

<span class="thing">
  <strong>{thing.name}</strong>
  <span class="muted small">{thing.description}</span>
  {#if thing.files.length > 1}
    <span class="muted small" title={thing.files.join('\n')}>{listSome(thing.files)}</span>
  {/if}
</span>

<style>
  .thing {
    display: flex;
    flex-direction: column;
    min-width: 0;
    overflow-wrap: anywhere;
    text-align: left;
  }
</style>
