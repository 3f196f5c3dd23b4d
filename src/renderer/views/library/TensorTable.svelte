<script lang="ts">
  import { formatShape, valueCount } from '../../../core/formats/shape.ts';
  import type { TensorSummary } from '../../../core/integrity/check-result.ts';
  import type { Finding } from '../../../core/formats/finding.ts';
  import { formatNumber, percent } from '../../../core/wording.ts';
  import Button from '../../components/Button.svelte';
  import Panel from '../../components/Panel.svelte';
  import { toneOf } from '../../components/tone.ts';
  import ToneIcon from '../../components/ToneIcon.svelte';
  import Histogram from './Histogram.svelte';
  import { matchesSearch } from '../../components/text.ts';

  type Row = Pick<TensorSummary, 'name' | 'dtype' | 'shape' | 'error' | 'allowance'> &
    Partial<Pick<TensorSummary, 'statistics'>>;

  interface Column {
    title: string;
    /** What it is sorted by: text upwards, numbers downwards. */
    key: (row: Row) => string | number | undefined;
    isNumber?: boolean;
  }

  const { tensors, findings }: { tensors: Row[]; findings: Finding[] } = $props();

  const PAGE_ROWS = 50;
  const STATISTICS = [
    ['Min', 'min'],
    ['Max', 'max'],
    ['Mean', 'mean'],
    ['RMS', 'rms'],
  ] as const;
  const collator = new Intl.Collator('en', { numeric: true });

  let search = $state('');
  let order = $state<{ title: string; isReversed: boolean } | null>(null);
  let limit = $state(PAGE_ROWS);

  const hasStatistics = $derived(tensors.some(({ statistics }) => statistics));
  const hasErrors = $derived(tensors.some(({ error }) => error !== undefined));
  const columns: Column[] = $derived([
    { title: 'Name', key: ({ name }) => name },
    { title: 'Type', key: ({ dtype }) => dtype },
    { title: 'Shape', key: ({ shape }) => valueCount(shape) },
    ...(hasStatistics ? STATISTICS : []).map(([title, field]): Column => ({
      title,
      key: (row) => row.statistics?.[field],
      isNumber: true,
    })),
    ...(hasErrors ? [{ title: 'Error / tolerance', key: ({ error }: Row) => error, isNumber: true }] : []),
  ]);
  /** The gravest finding of each tensor: they come gravest first. */
  const worst = $derived(new Map(findings.toReversed().map((finding) => [finding.tensor, finding])));

  const matching = $derived(
    tensors.filter(({ name, dtype }) => matchesSearch(`${name} ${dtype} ${worst.get(name)?.code ?? ''}`, search)),
  );
  const rows = $derived.by(() => {
    const column = columns.find(({ title }) => title === order?.title);
    const isFlagged = ({ name }: Row): number => Number(worst.get(name)?.severity === 'error');
    if (!column) return matching.toSorted((a, b) => isFlagged(b) - isFlagged(a));
    const sorted = matching.toSorted((a, b) => compare(column.key(a), column.key(b)));
    return order?.isReversed ? sorted.reverse() : sorted;
  });

  function compare(one: string | number = -Number.MAX_VALUE, other: string | number = -Number.MAX_VALUE): number {
    return typeof one === 'string' ? collator.compare(one, String(other)) : Number(other) - one;
  }

  function direction({ title, key }: Column): 'ascending' | 'descending' | undefined {
    if (order?.title !== title) return undefined;
    return (typeof key(tensors[0]) === 'string') !== order.isReversed ? 'ascending' : 'descending';
  }
</script>

<Panel title="Tensors" note={search ? `${rows.length} of ${tensors.length}` : String(tensors.length)} flush>
  {#snippet actions()}
    <input type="search" aria-label="Search tensors" placeholder="Name, type or finding" bind:value={search} />
  {/snippet}
  <table>
    <thead>
      <tr>
        {#each columns as column (column.title)}
          {const { title, isNumber } = $derived(column)}
          <th class={{ number: isNumber }} aria-sort={direction(column)}>
            <button
              type="button"
              onclick={() => (order = { title, isReversed: order?.title === title && !order.isReversed })}
            >
              {title}{#if direction(column)}<span aria-hidden="true">
                  {direction(column) === 'ascending' ? ' ↑' : ' ↓'}
                </span>{/if}
            </button>
          </th>
        {/each}
        {#if hasStatistics}<th>Values</th>{/if}
      </tr>
    </thead>
    <tbody>
      {#each rows.slice(0, limit) as row (row)}
        {const finding = $derived(worst.get(row.name))}
        <tr>
          <td class="name" title={finding?.message}>
            {#if finding}<ToneIcon tone={toneOf(finding.severity)} size={13} label={finding.code} />{/if}
            <span class="mono">{row.name}</span>
          </td>
          <td>{row.dtype}</td>
          <td class="shape">{formatShape(row.shape)}</td>
          {#each hasStatistics ? STATISTICS : [] as [, field] (field)}
            <td class="number">{row.statistics ? formatNumber(row.statistics[field]) : '–'}</td>
          {/each}
          {#if hasErrors}
            <td class="number">
              {#if row.error === undefined}–{:else}{percent(row.error)}
                <span class="muted">/ {percent(row.allowance ?? 0)}</span>{/if}
            </td>
          {/if}
          {#if hasStatistics}<td>
              {#if row.statistics}<Histogram {...row.statistics.histogram} />{/if}
            </td>{/if}
        </tr>
      {:else}
        <tr><td colspan="9" class="muted">No tensor matches. Try a part of a name, such as “attn”.</td></tr>
      {/each}
    </tbody>
  </table>
  {#if rows.length > limit}
    <div class="more">
      <Button onclick={() => (limit += 2 * PAGE_ROWS)}>Show more ({rows.length - limit} left)</Button>
    </div>
  {/if}
</Panel>

<style>
  input {
    width: 220px;
  }

  .name {
    overflow-wrap: anywhere;
  }

  .name :global(svg) {
    vertical-align: -2px;
  }

  .shape {
    white-space: nowrap;
  }

  .more {
    padding: 0 var(--space-3) var(--space-3);
  }
</style>
