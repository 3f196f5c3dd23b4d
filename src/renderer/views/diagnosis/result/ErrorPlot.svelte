<script lang="ts">
  import { relativeError } from '../../../../core/diagnosis/labels.ts';
  import { scaleLinear, scaleLog } from 'd3-scale';
  import { NON_FINITE_ERROR, type StageResult } from '../../../../core/diagnosis/result.ts';
  import Panel from '../../../components/Panel.svelte';

  const { stages, onopen }: { stages: StageResult[]; onopen: (stage: StageResult) => void } = $props();

  const HEIGHT = 236;
  const MARGIN = { top: 8, right: 10, bottom: 38, left: 58 };
  /** A log axis has no zero: what is exact, or nearly, is drawn on its floor. */
  const FLOOR = 1e-9;

  type Series = 'error' | 'totalError' | 'allowance';

  let width = $state(600);
  let hovered = $state<number | null>(null);

  const plotted = $derived(stages.filter(({ error, totalError }) => error !== null || totalError !== null));
  const x = $derived(scaleLinear([-0.5, plotted.length - 0.5], [MARGIN.left, width - MARGIN.right]));
  const exponents = $derived.by(() => {
    const values = plotted.flatMap(({ error, totalError, allowance }) => [error, totalError, allowance]);
    const logs = values.flatMap((value) =>
      value && value < NON_FINITE_ERROR ? Math.log10(Math.max(value, FLOOR)) : [],
    );
    const [low, high] = [Math.floor(Math.min(-4, ...logs)), Math.ceil(Math.max(-3, ...logs))];
    const step = Math.ceil((high - low) / 6);
    return Array.from({ length: Math.ceil((high - low) / step) + 1 }, (_, index) => low + index * step);
  });
  const y = $derived(
    scaleLog([10 ** exponents[0], 10 ** exponents[exponents.length - 1]], [HEIGHT - MARGIN.bottom, MARGIN.top]),
  );
  const layerStarts = $derived.by(() => {
    const starts = plotted.flatMap(({ layer }, index) =>
      layer !== null && layer !== plotted[index - 1]?.layer ? { layer, index } : [],
    );
    const every = Math.ceil(starts.length / (width / 44));
    return starts.filter((_, index) => index % every === 0);
  });
  const dotSize = $derived(Math.max(2.5, Math.min(6, x(1) - x(0))));

  /** "x,y" for each stage that has a value in the series. */
  function points(series: Series, wanted: (stage: StageResult) => boolean = () => true): string[] {
    const [low, high] = y.domain();
    return plotted.flatMap((stage, index) => {
      const value = stage[series];
      if (value === null || !wanted(stage)) return [];
      return `${x(index).toFixed(1)},${y(Math.min(high, Math.max(low, value))).toFixed(1)}`;
    });
  }

  function marks(at: string[], shape: string): string {
    return at.map((point) => `M${point}${shape}`).join('');
  }

  function stageAt(event: MouseEvent & { currentTarget: Element }): number {
    const index = Math.round(x.invert(event.clientX - event.currentTarget.getBoundingClientRect().left));
    return Math.max(0, Math.min(plotted.length - 1, index));
  }

  const DOT = 'h0';
  const CROSS = 'm-3.5-3.5l7,7m0-7l-7,7';
</script>

{#if plotted.length > 0}
  <Panel title="Error by depth" note="A stage diverges where the error it adds passes its tolerance.">
    <div bind:clientWidth={width}>
      <!-- The map above offers the same by keyboard. -->
      <!-- svelte-ignore a11y_click_events_have_key_events, a11y_no_noninteractive_element_interactions -->
      <svg
        role="img"
        aria-label="Added and inherited relative error of each stage, against its tolerance"
        width="100%"
        height={HEIGHT}
        onpointermove={(event) => (hovered = stageAt(event))}
        onpointerleave={() => (hovered = null)}
        onclick={(event) => onopen(plotted[stageAt(event)])}
      >
        {#each exponents as exponent (exponent)}
          <line x1={MARGIN.left} x2={width - MARGIN.right} y1={y(10 ** exponent)} y2={y(10 ** exponent)} />
          <text x={MARGIN.left - 6} y={y(10 ** exponent)} dy="0.32em" text-anchor="end">
            {exponent === exponents[0] ? '≤' : ''}{exponent === 0 ? 1 : `1e${exponent}`}
          </text>
        {/each}
        {#each layerStarts as { layer, index } (index)}
          <line x1={x(index - 0.5)} x2={x(index - 0.5)} y1={MARGIN.top} y2={HEIGHT - MARGIN.bottom + 4} />
          <text x={x(index - 0.5)} y={HEIGHT - MARGIN.bottom + 16} text-anchor="middle">{layer}</text>
        {/each}
        <text x={(MARGIN.left + width) / 2} y={HEIGHT - 4} text-anchor="middle">Layer, with its stages in order</text>
        <text transform="translate(10, {(HEIGHT - MARGIN.bottom) / 2}) rotate(-90)" text-anchor="middle">
          Relative error (1 is 100%)
        </text>
        {#if hovered !== null}
          <line class="cursor" x1={x(hovered)} x2={x(hovered)} y1={MARGIN.top} y2={HEIGHT - MARGIN.bottom} />
        {/if}
        <polyline class="allowance" points={points('allowance').join(' ')} />
        <polyline class="total" points={points('totalError').join(' ')} />
        <path
          class="added"
          stroke-width={dotSize}
          d={marks(
            points('error', ({ status }) => status !== 'diverged'),
            DOT,
          )}
        />
        <path
          class="diverged"
          d={marks(
            points('error', ({ status }) => status === 'diverged'),
            CROSS,
          )}
        />
      </svg>
    </div>
    {const stage = $derived(hovered === null ? null : plotted[hovered])}
    <ul class="row plain-list muted small">
      {#if stage}<li class="mono">{stage.name}</li>{/if}
      <li>
        <svg><path class="added" stroke-width="6" d="M9,6{DOT}" /></svg>added {stage && relativeError(stage.error)}
      </li>
      {#if !stage}<li><svg><path class="diverged" d="M9,6{CROSS}" /></svg>added, past its tolerance</li>{/if}
      <li><svg><path class="total" d="M0,6h18" /></svg>with inherited {stage && relativeError(stage.totalError)}</li>
      <li><svg><path class="allowance" d="M0,6h18" /></svg>tolerance {stage && relativeError(stage.allowance)}</li>
    </ul>
  </Panel>
{/if}

<style>
  svg {
    display: block;
    overflow: visible;
    fill: none;
    stroke-linecap: round;
    stroke-linejoin: round;
  }

  svg[role] {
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

  .allowance {
    stroke: var(--text-muted);
    stroke-dasharray: 3 4;
    stroke-width: 1.25;
  }

  .total {
    stroke: var(--series-2);
    stroke-width: 1.5;
  }

  .added {
    stroke: var(--series-1);
  }

  .diverged {
    stroke: var(--bad);
    stroke-width: 2;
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
