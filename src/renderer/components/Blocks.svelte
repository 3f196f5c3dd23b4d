<!-- @component The parts of a report, as the window shows them. -->
<script lang="ts">
  import type { ReportBlock } from '../../core/document/document.ts';
  import { diffLineClass } from '../../core/document/html.ts';
  import { layOutPlot, PLOT_LEGEND } from '../../core/document/plot.ts';
  import Facts from './Facts.svelte';

  const { blocks }: { blocks: ReportBlock[] } = $props();
</script>

{#each blocks as block, index (index)}
  {#if block.kind === 'heading'}
    <h3>{block.text}</h3>
  {:else if block.kind === 'text'}
    <p>{block.text}</p>
  {:else if block.kind === 'code' && block.language === 'diff'}
    <pre>{#each block.text.split('\n') as line, row (row)}<span class={diffLineClass(line)}>{`${line}\n`}</span
        >{/each}</pre>
  {:else if block.kind === 'code'}
    <pre>{block.text}</pre>
  {:else if block.kind === 'list'}
    <ul>
      {#each block.items as item, row (row)}<li>{item}</li>{/each}
    </ul>
  {:else if block.kind === 'facts'}
    <Facts verbatim facts={Object.fromEntries(block.facts)} />
  {:else if block.kind === 'table'}
    <table>
      <thead>
        <tr>
          {#each block.columns as name, column (column)}<th>{name}</th>{/each}
        </tr>
      </thead>
      <tbody>
        {#each block.rows as cells, row (row)}
          <tr aria-current={row === block.marked ? 'true' : undefined}>
            {#each cells as cell, column (column)}<td class={{ long: /\S{24}/.test(cell) }}>{cell}</td>{/each}
          </tr>
        {/each}
      </tbody>
    </table>
  {:else}
    {const plot = $derived(layOutPlot(block.points))}
    <figure>
      <svg viewBox="0 0 {plot.width} {plot.height}" role="img" aria-label={block.title}>
        {#each plot.grid as { y, label } (label)}
          <path stroke="var(--border)" d="M{plot.left} {y}H{plot.right}" />
          <text x={plot.left - 6} y={y + 4} text-anchor="end">{label}</text>
        {/each}
        {#each plot.ticks as { x, y, label } (x)}<text {x} {y} text-anchor="middle">{label}</text>{/each}
        <path stroke="var(--text-muted)" stroke-dasharray="4 3" d={plot.allowancePath} />
        {#each plot.marks as { path, isWrong }, mark (mark)}<path
            class={isWrong ? 'wrong' : 'correct'}
            d={path}
          />{/each}
      </svg>
      <figcaption class="muted small">{block.title}. {PLOT_LEGEND}</figcaption>
    </figure>
  {/if}
{/each}

<style>
  h3 {
    margin-top: var(--space-1);
  }

  p,
  td {
    white-space: pre-wrap;
  }

  td {
    vertical-align: top;
  }

  .long {
    overflow-wrap: anywhere;
  }

  tr[aria-current] {
    background: var(--bad-tint);
    font-weight: 600;
  }

  .added {
    color: var(--good);
  }

  .removed {
    color: var(--bad);
  }

  svg {
    width: 100%;
    fill: none;
  }

  text {
    fill: var(--text-muted);
    font-size: 11px;
  }

  .correct {
    fill: var(--series-1);
  }

  .wrong {
    stroke: var(--bad);
    stroke-width: 2;
  }
</style>
