<script lang="ts">
  import { formatNumber } from '../../../core/wording.ts';
  import { TIMING_LABELS, TIMING_NAMES } from '../../../core/harness/metrics.ts';
  import type { Benchmark, Metrics } from '../../../core/harness/result.ts';
  import Badge from '../../components/Badge.svelte';
  import Panel from '../../components/Panel.svelte';

  const { metrics, benchmark }: { metrics: Metrics; benchmark: Benchmark | null } = $props();

  const TONES = { slower: 'bad', same: 'neutral', faster: 'good' } as const;
  const note = $derived(
    benchmark
      ? `${benchmark.timedRuns} runs after ${benchmark.warmupRuns} to warm up. Spread: the middle half of them, over the median.`
      : 'One run, with shader compilation and any tracing. Use bench to measure.',
  );
</script>

<Panel title="Timings" {note} flush>
  <table>
    <thead>
      <tr>
        <th>Measure</th>
        <th class="number">{benchmark ? 'Median' : 'Value'}</th>
        <th>Unit</th>
        {#if benchmark}<th class="number">Range</th><th class="number">Spread</th>{/if}
        {#if benchmark?.comparison}<th>Against {benchmark.comparison.baseline}</th>{/if}
      </tr>
    </thead>
    <tbody>
      {#each TIMING_NAMES as name (name)}
        {const value = $derived(metrics[name])}
        {const runs = $derived(benchmark?.timings[name])}
        {const compared = $derived(benchmark?.comparison?.timings.find((timing) => timing.name === name))}
        {#if value !== null}
          <tr>
            <td>{TIMING_LABELS[name].label}</td>
            <td class="number">{formatNumber(value)}</td>
            <td class="muted">{TIMING_LABELS[name].unit}</td>
            {#if runs}
              <td class="number">{formatNumber(runs.min)} to {formatNumber(runs.max)}</td>
              <td class="number">{formatNumber(100 * runs.spread, 2)}%</td>
            {/if}
            {#if benchmark?.comparison}
              <td>
                {#if compared}<Badge tone={TONES[compared.change]}>
                    {compared.change}, {compared.ratio.toFixed(2)}×
                  </Badge>{/if}
              </td>
            {/if}
          </tr>
        {/if}
      {/each}
    </tbody>
  </table>
</Panel>
