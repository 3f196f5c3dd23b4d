<!-- @component One tile for each shard, which fills as it is read. -->
<script lang="ts">
  import type { ShardStatus } from '../../../core/integrity/check-result.ts';
  import { SHARD_STATE_WORDS } from '../../../core/integrity/checked-files.ts';
  import { formatBytes } from '../../../core/wording.ts';
  import Panel from '../../components/Panel.svelte';
  import type { Tone } from '../../components/tone.ts';
  import ToneIcon from '../../components/ToneIcon.svelte';

  const { shards }: { shards: ShardStatus[] } = $props();

  /** Past the first, only shards that need attention get a named tile; past the second, only they get one at all. */
  const MOST_NAMED = 32;
  const MOST_DRAWN = 1000;

  const TONES: Record<ShardStatus['state'], Tone> = {
    waiting: 'neutral',
    reading: 'info',
    verified: 'good',
    sound: 'good',
    unchecked: 'warn',
    damaged: 'bad',
    missing: 'bad',
  };

  const isBad = ({ state }: ShardStatus): boolean => TONES[state] === 'bad';
  const named = $derived(shards.length <= MOST_NAMED ? shards : shards.filter(isBad).slice(0, MOST_NAMED));
  const tally = $derived(
    [...Map.groupBy(shards, ({ state }) => SHARD_STATE_WORDS[state])]
      .map(([words, group]) => `${words}: ${group.length}`)
      .join('; '),
  );
</script>

<Panel title="Shards" note={tally}>
  {#if shards.length > MOST_NAMED}
    <div class="cells" role="img" aria-label={tally}>
      {#each shards.slice(0, MOST_DRAWN) as { name, state, done }, index (index)}
        <span class={state} data-tone={TONES[state]} style:--done={done} title="{name}: {SHARD_STATE_WORDS[state]}"
        ></span>
      {/each}
    </div>
  {/if}
  {#if named.length > 0}
    <ul class="plain-list">
      {#each named as { name, size, state, done }, index (index)}
        <li class={state} data-tone={TONES[state]} style:--done={done}>
          <span class="mono truncate" title={name}>{name}</span>
          <span class="state small">
            <ToneIcon tone={TONES[state]} size={13} />
            <span class="grow">{state === 'reading' ? `${Math.floor(100 * done)}%` : SHARD_STATE_WORDS[state]}</span>
            {#if size > 0}<span class="muted">{formatBytes(size)}</span>{/if}
          </span>
        </li>
      {/each}
    </ul>
  {/if}
</Panel>

<style>
  ul {
    display: grid;
    grid-template-columns: repeat(auto-fill, minmax(min(100%, 260px), 1fr));
    gap: var(--space-2);
  }

  li {
    display: grid;
    padding: var(--space-2) var(--space-3);
    border: 1px solid var(--border);
    border-radius: var(--radius);
    background: linear-gradient(to right, var(--tone-tint) calc(var(--done) * 100%), transparent 0);
  }

  .state {
    display: flex;
    align-items: center;
    gap: var(--space-1);
    color: var(--tone);
  }

  .cells {
    display: flex;
    flex-wrap: wrap;
    gap: 3px;
  }

  .cells span {
    width: 14px;
    height: 14px;
    border: 1px solid var(--tone);
    border-radius: 3px;
    background: linear-gradient(to top, var(--tone) calc(var(--done) * 100%), transparent 0);
  }

  li.damaged {
    border-color: var(--tone);
  }

  li.missing {
    border: 1px dashed var(--tone);
  }
</style>
