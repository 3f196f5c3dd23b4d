<script lang="ts">
  import { formatNumber } from '../../../../core/wording.ts';
  import { paintGrid } from './heat-colors.ts';

  interface Props {
    title: string;
    /** [rowTokens, columns] */
    grid: Float32Array;
    columns: number;
    rowTokens: number[][];
    /** What the columns count, and how many of those there are. */
    axis: { name: string; size: number };
    /** How many heads to rule off. */
    heads: number;
    limit: number;
    isSigned: boolean;
    /** The cell under the pointer, shared by the maps. */
    hovered: number | null;
  }

  let { title, grid, columns, rowTokens, axis, heads, limit, isSigned, hovered = $bindable() }: Props = $props();

  const MOST_TICKS = 8;

  /** Evenly spaced indexes below `count`. */
  function ticks(count: number): number[] {
    const step = 2 ** Math.max(0, Math.ceil(Math.log2(count / (count > 1000 ? MOST_TICKS / 2 : MOST_TICKS))));
    return Array.from({ length: Math.ceil(count / step) }, (_, index) => index * step);
  }

  function paint(canvas: HTMLCanvasElement): void {
    const image = paintGrid(grid, columns, limit);
    Object.assign(canvas, { width: image.width, height: image.height });
    canvas.getContext('2d')?.putImageData(image, 0, 0);
  }

  function point(event: PointerEvent & { currentTarget: HTMLElement }): void {
    const { width, height } = event.currentTarget.getBoundingClientRect();
    const index = (share: number, count: number): number => Math.max(0, Math.min(count - 1, Math.floor(share * count)));
    hovered = index(event.offsetY / height, rowTokens.length) * columns + index(event.offsetX / width, columns);
  }

  function formatCell(value: number): string {
    if (Number.isNaN(value)) return 'not recorded';
    return value === Infinity ? 'not finite' : formatNumber(value, 4);
  }
</script>

<figure>
  <figcaption>
    <strong>{title}</strong><span class="mono">{hovered === null ? '' : formatCell(grid[hovered])}</span>
  </figcaption>
  <div class="tokens" aria-hidden="true">
    <span class="name">Token</span>
    {#each ticks(rowTokens.length) as row (row)}
      <span style:top="{(100 * (row + 0.5)) / rowTokens.length}%">{rowTokens[row][0]}</span>
    {/each}
  </div>
  <div class="frame" role="img" aria-label="{title}, by token and {axis.name.toLowerCase()}">
    <canvas {@attach paint} onpointermove={point} onpointerleave={() => (hovered = null)}></canvas>
    {#each { length: heads - 1 }, head (head)}<i style:left="{(100 * (head + 1)) / heads}%"></i>{/each}
  </div>
  <div class="dims" aria-hidden="true">
    {#each ticks(axis.size) as tick (tick)}<span style:left="{(100 * (tick + 0.5)) / axis.size}%">{tick}</span>{/each}
    <span class="name">{axis.name}</span>
  </div>
  <div class="scale">
    {isSigned ? formatNumber(-limit || 0, 2) : 0}<span class={{ isSigned }}></span>{formatNumber(limit, 2)}
  </div>
</figure>

<style>
  figure {
    display: grid;
    grid-template-columns: 38px minmax(0, 1fr);
    min-width: 0;
  }

  figure > :not(.tokens) {
    grid-column: 2;
  }

  figcaption {
    display: flex;
    align-items: baseline;
    justify-content: space-between;
    margin-bottom: var(--space-1);
  }

  .frame {
    position: relative;
    height: 200px;
    outline: 1px solid var(--border-strong);
    background: repeating-linear-gradient(45deg, var(--border) 0 1px, transparent 1px 6px);
  }

  canvas {
    display: block;
    width: 100%;
    height: 100%;
    cursor: crosshair;
    image-rendering: pixelated;
  }

  i {
    position: absolute;
    inset-block: 0;
    border-left: 1px solid var(--text-muted);
    pointer-events: none;
  }

  .tokens,
  .dims,
  .scale {
    position: relative;
    color: var(--text-muted);
    font-size: 11px;
  }

  .tokens {
    grid-area: 2 / 1;
  }

  .tokens span {
    position: absolute;
    right: 5px;
    translate: 0 -50%;
  }

  .tokens .name {
    top: 50%;
    right: 16px;
    rotate: -90deg;
  }

  .dims {
    height: 36px;
  }

  .dims span {
    position: absolute;
    top: 2px;
    translate: -50%;
  }

  .dims .name {
    top: 16px;
    left: 50%;
    white-space: nowrap;
  }

  .scale {
    display: flex;
    align-items: center;
    justify-content: center;
    gap: var(--space-2);
  }

  .scale span {
    width: 120px;
    height: 8px;
    border-radius: 2px;
    /* The middle stops follow the square root: a quarter of the limit has half its colour. */
    --half-negative: color-mix(in srgb, var(--series-1), var(--surface-sunken));
    --half-positive: color-mix(in srgb, var(--series-2), var(--surface-sunken));
    background: linear-gradient(90deg, var(--surface-sunken), var(--half-positive) 25%, var(--series-2));
  }

  .scale .isSigned {
    background: linear-gradient(
      90deg,
      var(--series-1),
      var(--half-negative) 37.5%,
      var(--surface-sunken),
      var(--half-positive) 62.5%,
      var(--series-2)
    );
  }
</style>
