<script lang="ts">
  import type { TensorStatistics } from '../../../core/integrity/check-result.ts';
  import { formatNumber } from '../../../core/wording.ts';

  const { from, to, counts }: TensorStatistics['histogram'] = $props();

  const label = $derived(`Histogram of a sample, from ${formatNumber(from)} to ${formatNumber(to)}`);
  const tallest = $derived(Math.max(1, ...counts));
  const outline = $derived(counts.map((amount, bin) => `V${(1 - amount / tallest).toFixed(3)}H${bin + 1}`).join(''));
</script>

<svg role="img" aria-label={label} viewBox="0 0 {counts.length} 1" preserveAspectRatio="none">
  <title>{label}</title>
  <path d="M0 1{outline}V1Z" />
</svg>

<style>
  svg {
    display: block;
    width: 72px;
    height: 18px;
    border-bottom: 1px solid var(--border-strong);
    fill: var(--series-1);
  }
</style>
