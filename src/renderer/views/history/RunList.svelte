<script lang="ts">
  import Button from '../../components/Button.svelte';
  import ErrorNotice from '../../components/ErrorNotice.svelte';
  import { formatWhen } from '../../components/text.ts';
  import { outcomeOf } from '../../components/tone.ts';
  import ToneIcon from '../../components/ToneIcon.svelte';
  import { api } from '../../host/api.ts';
  import { hrefOf, navigate } from '../../shell/navigation.svelte.ts';
  import { Live } from '../../host/live-history.svelte.ts';

  const { shown }: { shown: (string | undefined)[] } = $props();

  const PAGE = 100;

  let text = $state('');
  /** The last run of each page that was turned. */
  let turned = $state<string[]>([]);
  let ticked = $state<string[]>([]);

  const runs = new Live(() => api.history.listRuns({ text, limit: PAGE + 1, before: turned.at(-1) }));
  const page = $derived(runs.value?.slice(0, PAGE) ?? []);

  function tick(id: string, isTicked: boolean): void {
    ticked = isTicked ? [...ticked, id].slice(-2) : ticked.filter((other) => other !== id);
    if (ticked.length === 2) navigate('history', { run: ticked[0], against: ticked[1] });
  }
</script>

<div class="list">
  <div class="bar row">
    <input
      class="grow"
      type="search"
      aria-label="Filter runs"
      placeholder="Filter by title or verdict"
      bind:value={text}
      oninput={() => (turned = [])}
    />
    <Button disabled={turned.length === 0} onclick={() => turned.pop()}>Newer</Button>
    <Button disabled={(runs.value?.length ?? 0) <= PAGE} onclick={() => turned.push(page[PAGE - 1].id)}>Older</Button>
  </div>
  <ErrorNotice error={runs.error} />
  {#key turned.length}
    <ul class="plain-list" aria-label="Saved runs">
      {#each page as run (run.id)}
        {const { word, tone } = $derived(outcomeOf(run))}
        <li class={{ current: shown.includes(run.id) }}>
          <input
            type="checkbox"
            aria-label="Compare {run.title}"
            checked={ticked.includes(run.id)}
            onchange={(event) => tick(run.id, event.currentTarget.checked)}
          />
          <ToneIcon {tone} size={15} />
          <a class="grow" href={hrefOf({ view: 'history', params: { run: run.id } })}>
            <span class="truncate">{run.title}</span>
            <span class="muted small">{run.kind} · {word} · {formatWhen(run.startedAt)}</span>
          </a>
        </li>
      {:else}
        {#if runs.value}<li class="muted">
            {text ? 'No run matches.' : 'No runs yet. Diagnose a model, or run a loop.'}
          </li>{/if}
      {/each}
    </ul>
  {/key}
</div>

<style>
  .list {
    display: flex;
    flex-direction: column;
    height: 100%;
  }

  .bar {
    padding: var(--space-3) var(--space-4);
  }

  ul {
    overflow: auto;
  }

  li {
    display: flex;
    align-items: center;
    gap: var(--space-2);
    padding: var(--space-1) var(--space-4);
  }

  li:hover {
    background: var(--surface-hover);
  }

  li.current {
    background: var(--accent-tint);
  }

  a {
    display: grid;
    color: inherit;
    text-decoration: none;
  }
</style>
