<script lang="ts">
  import type { Inspection } from '../../../../core/inspection/inspection.ts';
  import { colorLimit } from './heat-colors.ts';
  import HeatMap from './HeatMap.svelte';

  const {
    inspection,
    byHead,
    nameToken,
  }: { inspection: Inspection; byHead: boolean; nameToken: (token: number) => string } = $props();

  let hovered = $state<number | null>(null);

  const { rowTokens, width } = $derived(inspection);
  const grids = $derived((byHead && inspection.heads) || inspection.values);
  const heads = $derived(inspection.heads?.columns ?? 1);
  const valueLimit = $derived(colorLimit(grids.reference, grids.candidate));
  const common = $derived({
    columns: grids.columns,
    rowTokens,
    heads,
    isSigned: !byHead,
    axis: byHead
      ? { name: 'Head', size: heads }
      : { name: heads > 1 ? 'Dimension; lines divide the heads' : 'Dimension', size: width },
  });

  const caption = $derived.by(() => {
    const { columns, dimsPerColumn, candidate } = grids;
    if (hovered === null) {
      return [
        rowTokens[0]?.length > 1 && `Each row shows the largest of ${rowTokens[0].length} tokens.`,
        !byHead && dimsPerColumn > 1 && `Each column shows the largest of ${dimsPerColumn} dimensions.`,
        candidate.includes(NaN) && 'Hatched cells were not recorded.',
        candidate.includes(Infinity) && 'Cells in the colour of this text are NaN or infinite.',
        'Point at a cell to read it.',
      ]
        .filter(Boolean)
        .join(' ');
    }
    const first = (hovered % columns) * dimsPerColumn;
    const dims =
      dimsPerColumn > 1 ? `dimensions ${first} to ${Math.min(width, first + dimsPerColumn) - 1}` : `dimension ${first}`;
    const head = heads > 1 ? `head ${Math.floor((first * heads) / width)}, ` : '';
    const tokens = rowTokens[Math.floor(hovered / columns)];
    if (tokens.length === 1) return `Token ${nameToken(tokens[0])}, ${head}${dims}`;
    const worst = grids.difference[hovered]
      ? `. Token ${nameToken(grids.differenceTokens[hovered])} differs most.`
      : '';
    return `Tokens ${tokens[0]} to ${tokens.at(-1)}, ${head}${dims}${worst}`;
  });
</script>

<div class="columns">
  <HeatMap
    title={byHead ? 'Reference, RMS' : 'Reference'}
    grid={grids.reference}
    limit={valueLimit}
    {...common}
    bind:hovered
  />
  <HeatMap
    title={byHead ? 'Candidate, RMS' : 'Candidate'}
    grid={grids.candidate}
    limit={valueLimit}
    {...common}
    bind:hovered
  />
  <HeatMap
    title={byHead ? 'Relative error' : 'Difference'}
    grid={grids.difference}
    limit={colorLimit(grids.difference)}
    {...common}
    bind:hovered
  />
</div>
<p class="small">{caption}</p>
