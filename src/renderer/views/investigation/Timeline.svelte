<script lang="ts">
  import type { Overview } from '../../../core/investigation/overview.ts';
  import { timelineItem } from '../../../core/investigation/timeline.ts';
  import { shorten } from '../../../core/plain-text.ts';
  import Button from '../../components/Button.svelte';
  import { formatWhen } from '../../components/text.ts';
  import ScrollArea from '../../components/ScrollArea.svelte';
  import { toneOf } from '../../components/tone.ts';
  import ToneIcon from '../../components/ToneIcon.svelte';
  import { hrefOf } from '../../shell/navigation.svelte.ts';
  import { routeOfRun } from '../../shell/registry.ts';
  import ActionForm from './forms/ActionForm.svelte';
  import { formDraft } from './forms/form-draft.ts';

  const { overview }: { overview: Overview } = $props();

  const STEP = 200;

  const note = formDraft('note', () => ({ text: '' }));
  let shown = $state(STEP);
  const items = $derived(overview.investigation.entries.slice(-shown).map(timelineItem).reverse());
  const runs = $derived(new Map(overview.runs.map((run) => [run.id, run])));
  const baseline = $derived(overview.investigation.baseline?.runId);
</script>

<ScrollArea label="Timeline">
  <h2>Timeline</h2>
  <ActionForm inline label="Add" action={() => ({ type: 'note', ...note.value })} ondone={() => note.reset()}>
    <input required aria-label="Note" placeholder="A note" bind:value={note.value.text} />
  </ActionForm>
  <ol class="plain-list stack">
    {#each items as { id, at, text, tone, warning, runIds } (id)}
      <li>
        <span class="mark">
          {#if tone !== 'neutral'}<ToneIcon tone={toneOf(tone)} size={14} />{/if}
        </span>
        <div class="grow">
          <p>{shorten(text, 400)}</p>
          {#if warning}<p class="warning small"><ToneIcon tone="warn" size={12} label="Warning" /> {warning}</p>{/if}
          <p class="row muted small">
            {formatWhen(at)}
            {#each runIds.flatMap((runId) => runs.get(runId) ?? []) as run (run.id)}
              <a href={hrefOf(routeOfRun(run))}>{run.kind} {run.id.slice(0, 6)}</a>
            {/each}
            {#if baseline && runIds[0] !== baseline && runs.get(runIds[0])?.kind === 'loop'}
              <a href={hrefOf({ view: 'history', params: { run: baseline, against: runIds[0] } })}>compare with red</a>
            {/if}
          </p>
        </div>
      </li>
    {/each}
  </ol>
  {#if overview.investigation.entries.length > shown}<Button onclick={() => (shown += STEP)}>Show earlier</Button>{/if}
</ScrollArea>

<style>
  li {
    display: flex;
    gap: var(--space-2);
  }

  .mark {
    display: grid;
    flex: none;
    place-items: center;
    width: 14px;
    height: 20px;
  }

  .mark:not(:has(:global(svg)))::before {
    content: '';
    width: 5px;
    height: 5px;
    border-radius: 50%;
    background: var(--border-strong);
  }

  .warning {
    color: var(--warn);
  }

  .row {
    row-gap: 0;
  }
</style>
