<!-- @component The grid, axes and legend of a plot of errors on a log scale. Its marks take their look from their class. -->
<script lang="ts" module>
  import { scaleLog } from 'd3-scale';

  const HEIGHT = 236;
  const MARGIN = { top: 8, right: 14, bottom: 38, left: 58 };
  const BOTTOM = HEIGHT - MARGIN.bottom;

  /** What follows a path's "Mx,y". */
  const SHAPES = { dot: 'h0', cross: 'm-3-3l6,6m0-6l-6,6', square: 'm-2.5-2.5h5v5h-5z', line: '', dashes: '' };

  export interface Series {
    look: keyof typeof SHAPES;
    /** In the legend. Empty to leave it out there. */
    label: string;
    /** x in pixels, and the error. */
    points: [x: number, error: number][];
    dotSize?: number;
  }

  /** Where x may lie, in pixels. */
  export function plotRange(width: number): [number, number] {
    return [MARGIN.left, width - MARGIN.right];
  }
</script>

<script lang="ts">
  import type { SVGAttributes } from 'svelte/elements';

  interface Props extends Omit<SVGAttributes<SVGSVGElement>, 'width'> {
    width: number;
    xTitle: string;
    yTitle: string;
    ticks: { x: number; label: number }[];
    /** The powers of ten that have a line, ascending. An error beyond them is drawn on the last. */
    exponents: number[];
    /** In the order they are drawn. */
    series: Series[];
    pointed?: { x: number; label: string } | null;
  }

  let { width = $bindable(), xTitle, yTitle, ticks, exponents, series, pointed, ...svg }: Props = $props();

  const [left, right] = $derived(plotRange(width));
  const y = $derived(
    scaleLog([10 ** exponents[0], 10 ** exponents[exponents.length - 1]], [BOTTOM, MARGIN.top]).clamp(true),
  );

  function pathOf({ look, points }: Series): string {
    const command = (index: number): string => (index === 0 || SHAPES[look] ? 'M' : 'L');
    return points
      .map(([x, error], index) => `${command(index)}${x.toFixed(1)},${y(error).toFixed(1)}${SHAPES[look]}`)
      .join('');
  }
</script>

<div bind:clientWidth={width}>
  <svg role="img" width="100%" height={HEIGHT} class={{ clickable: svg.onclick }} {...svg}>
    {#each exponents as exponent (exponent)}
      <line x1={left} x2={right} y1={y(10 ** exponent)} y2={y(10 ** exponent)} />
      <text x={left - 6} y={y(10 ** exponent)} dy="0.32em" text-anchor="end">
        {exponent === exponents[0] ? '≤' : ''}{exponent >= 0 && exponent <= 2 ? 10 ** exponent : `1e${exponent}`}
      </text>
    {/each}
    {#each ticks as { x, label }, index (index)}
      <line x1={x} x2={x} y1={MARGIN.top} y2={BOTTOM + 4} />
      <text {x} y={BOTTOM + 16} text-anchor="middle">{label}</text>
    {/each}
    <text x={(left + right) / 2} y={HEIGHT - 4} text-anchor="middle">{xTitle}</text>
    <text transform="translate(10, {BOTTOM / 2}) rotate(-90)" text-anchor="middle">{yTitle}</text>
    {#if pointed}<line class="cursor" x1={pointed.x} x2={pointed.x} y1={MARGIN.top} y2={BOTTOM} />{/if}
    {#each series as each, index (index)}
      <path class={each.look} style:stroke-width={each.dotSize} d={pathOf(each)} />
    {/each}
  </svg>
</div>
<ul class="row plain-list muted small">
  {#if pointed}<li class="mono">{pointed.label}</li>{/if}
  {#each series.filter(({ label }) => label).toReversed() as { look, label } (look)}
    <li><svg><path class={look} d={SHAPES[look] ? `M9,6${SHAPES[look]}` : 'M0,6h18'} /></svg>{label}</li>
  {/each}
</ul>

<style>
  svg {
    display: block;
    overflow: visible;
    fill: none;
    stroke-linecap: round;
    stroke-linejoin: round;
  }

  .clickable {
    cursor: pointer;
  }

  line {
    stroke: var(--border);
    shape-rendering: crispEdges;
  }

  text {
    fill: var(--text-muted);
    font-size: 11px;
  }

  .cursor {
    stroke: var(--text-muted);
  }

  .dashes {
    stroke: var(--text-muted);
    stroke-dasharray: 3 4;
    stroke-width: 1.25;
  }

  .line {
    stroke: var(--series-2);
    stroke-width: 1.5;
  }

  .dot {
    stroke: var(--series-1);
    stroke-width: 5;
  }

  .cross {
    stroke: var(--bad);
    stroke-width: 1.75;
  }

  .square {
    stroke: var(--series-3);
  }

  ul {
    gap: var(--space-1) var(--space-4);
  }

  li {
    display: flex;
    align-items: center;
    gap: 6px;
  }

  li svg {
    width: 18px;
    height: 12px;
  }
</style>
