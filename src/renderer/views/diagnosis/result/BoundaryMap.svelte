<script lang="ts">
  import type { DiagnosisResult, StageStatus } from '../../../../core/diagnosis/result.ts';
  import { place, relativeError } from '../../../../core/diagnosis/labels.ts';
  import { STATUS_WORDS } from '../../../../core/diagnosis/report/phrases.ts';
  import Panel from '../../../components/Panel.svelte';
  import { mapRows, type Cell } from './map-cells.ts';

  const { result, onopen }: { result: DiagnosisResult; onopen: (cell: Cell) => void } = $props();

  const MARKS: Record<StageStatus, string> = {
    match: '✓',
    unverified: '?',
    diverged: '✕',
    'faulty-probe': '!',
    inherited: '↓',
    'not-recorded': '–',
  };
  /** With more layers than this, cells have room only for their mark, and fewer layers are numbered. */
  const ROOMY_LAYERS = 6;
  const MOST_NUMBERS = 16;

  const { layers, rows } = $derived(mapRows(result));
  const firstWords = $derived(`first divergence${result.firstDivergence?.atOrBefore ? ', here or before' : ''}`);
  const numberEvery = $derived(Math.ceil(layers / MOST_NUMBERS));
  const statuses = $derived(new Set(rows.flatMap(({ cells }) => cells.flatMap((cell) => cell?.status ?? []))));

  /** The one cell that Tab stops at; the arrow keys move it. */
  let current = $derived(
    rows.flatMap(({ cells }) => cells).find((cell) => cell?.isFirstDivergence) ?? rows[0].cells[0],
  );
  let table: HTMLTableElement;

  function describe(cell: Cell): string {
    if (cell.boundary === 'tokens' && cell.status === 'not-recorded') return 'tokens: not compared';
    const status = cell.isFirstDivergence ? firstWords : STATUS_WORDS[cell.status];
    const { error = null, allowance = null } = cell.stage ?? {};
    const figures = error === null ? '' : `; error ${relativeError(error)}, tolerance ${relativeError(allowance)}`;
    return `${place(cell)}: ${status}${figures}`;
  }

  /** A deep model's map scrolls sideways. */
  function revealFirstDivergence(scroller: HTMLElement): void {
    const layer = result.firstDivergence?.layer;
    if (layer) scroller.scrollLeft = (scroller.scrollWidth * layer) / layers - scroller.clientWidth / 2;
  }

  function move(event: KeyboardEvent, row: number, column: number): void {
    const step = { ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1] }[event.key];
    if (!step) return;
    event.preventDefault();
    const cells = table.tBodies[0].rows[row + step[0]]?.querySelectorAll('td');
    cells?.[Math.min(column + step[1], cells.length - 1)]?.querySelector('button')?.focus();
  }
</script>

<Panel title="Boundaries" note="Each stage's own error. Open a cell to see its tensor.">
  <div class="scroller" {@attach revealFirstDivergence}>
    <table role="grid" aria-label="Boundaries by layer" style:min-width="{120 + 10 * layers}px" bind:this={table}>
      <thead>
        <tr>
          <th scope="col" class="name">Layer</th>
          {#each { length: layers }, layer (layer)}
            <th scope="col"><span class={{ 'visually-hidden': layer % numberEvery !== 0 }}>{layer}</span></th>
          {/each}
        </tr>
      </thead>
      <tbody>
        {#each rows as { boundary, cells }, row (boundary)}
          <tr>
            <th scope="row" class="name mono">{boundary}</th>
            {#each cells as cell, column (column)}
              <td colspan={cells.length === 1 ? layers || 1 : 1}>
                {#if cell}
                  <button
                    class={[cell.status, { first: cell.isFirstDivergence }]}
                    tabindex={cell === current ? 0 : -1}
                    title={describe(cell)}
                    aria-label={describe(cell)}
                    onfocus={() => (current = cell)}
                    onkeydown={(event) => move(event, row, column)}
                    onclick={() => onopen(cell)}
                  >
                    {MARKS[cell.status]}
                    {#if (layers <= ROOMY_LAYERS || cells.length === 1) && typeof cell.stage?.error === 'number'}
                      {relativeError(cell.stage.error)}
                    {/if}
                  </button>
                {/if}
              </td>
            {/each}
          </tr>
        {/each}
      </tbody>
    </table>
  </div>
  <ul class="legend row plain-list muted small">
    {#if result.firstDivergence}<li><span class="first">✕</span> {firstWords}</li>{/if}
    {#each statuses as status (status)}
      <li><span class={status}>{MARKS[status]}</span> {STATUS_WORDS[status]}</li>
    {/each}
  </ul>
</Panel>

<style>
  .scroller {
    position: relative;
    margin: -4px -3px;
    padding: 0 3px 3px;
    overflow-x: auto;
  }

  table {
    table-layout: fixed;
  }

  th,
  td {
    padding: 1px;
    border: 0;
    font-size: 11px;
    font-weight: 400;
    text-align: center;
  }

  .name {
    width: 120px;
    text-align: left;
  }

  button,
  .legend span {
    display: block;
    width: 100%;
    overflow: hidden;
    border-radius: 3px;
    font-size: 11px;
    line-height: 19px;
    text-align: center;
    white-space: nowrap;
  }

  button:hover {
    box-shadow: inset 0 0 0 1px currentColor;
  }

  .match {
    background: var(--good-tint);
    color: var(--good);
  }

  .diverged {
    background: var(--bad-tint);
    box-shadow: inset 0 0 0 1px color-mix(in srgb, var(--bad) 45%, transparent);
    color: var(--bad);
  }

  .unverified,
  .faulty-probe {
    background: var(--warn-tint);
    color: var(--warn);
  }

  .inherited {
    background: var(--surface-hover);
    color: var(--text-muted);
  }

  .not-recorded {
    box-shadow: inset 0 0 0 1px var(--border);
    color: var(--text-muted);
  }

  .first {
    background: var(--bad-fill);
    color: var(--on-fill);
    font-weight: 700;
  }

  .legend {
    gap: var(--space-1) var(--space-4);
  }

  .legend li {
    display: flex;
    align-items: center;
    gap: 6px;
  }

  .legend span {
    width: 19px;
  }
</style>
