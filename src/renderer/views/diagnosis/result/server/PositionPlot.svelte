<!-- @component Each compared token's error, by its place in the sequence. A fault of RoPE or of a window grows along it. -->
<script lang="ts">
  import { scaleLog, scaleSqrt } from 'd3-scale';
  import { nats } from '../../../../../core/diagnosis/server/report/labels.ts';
  import type { ComparedAnswer, ComparedToken } from '../../../../../core/diagnosis/server/report/server-report.ts';
  import Panel from '../../../../components/Panel.svelte';

  const { answers, noise }: { answers: ComparedAnswer[]; noise: number } = $props();

  const HEIGHT = 236;
  const MARGIN = { top: 8, right: 14, bottom: 38, left: 58 };
  /** In nats. What is larger, or not finite, is drawn at the top. */
  const CEILING = 100;
  const SHAPES = { right: 'h0', wrong: 'm-3-3l6,6m0-6l-6,6', patched: 'm-2.5-2.5h5v5h-5z' };

  let width = $state(600);

  const tokens = $derived(answers.flatMap((answer) => answer.tokens));
  const hasPatched = $derived(tokens.some(({ patchedError }) => patchedError !== null));
  const last = $derived(Math.max(1, ...tokens.map(({ position }) => position)));
  // Most tokens are early ones, and a few follow a long prompt.
  const x = $derived(scaleSqrt([0, last], [MARGIN.left, width - MARGIN.right]));
  const positions = $derived([0, 4, 16, 32, 64, 128, 256, 512, 1024, 4096].filter((position) => position <= last));
  const exponents = $derived.by(() => {
    const largest = Math.min(CEILING, Math.max(noise, ...tokens.map(({ error }) => error)));
    const high = Math.ceil(Math.log10(largest));
    const low = Math.min(high, Math.floor(Math.log10(noise))) - 1;
    return Array.from({ length: high - low + 1 }, (_, index) => low + index);
  });
  const y = $derived(
    scaleLog([10 ** exponents[0], 10 ** exponents[exponents.length - 1]], [HEIGHT - MARGIN.bottom, MARGIN.top]).clamp(
      true,
    ),
  );

  function marks(shape: keyof typeof SHAPES, errorOf: (token: ComparedToken) => number | null): string {
    const points = tokens.flatMap((token) => {
      const error = errorOf(token);
      return error === null
        ? []
        : `M${x(token.position).toFixed(1)},${y(Math.max(error, y.domain()[0])).toFixed(1)}${SHAPES[shape]}`;
    });
    return points.join('');
  }
</script>

{#snippet key(shape: keyof typeof SHAPES, words: string)}
  <li><svg><path class={shape} d="M9,6{SHAPES[shape]}" /></svg>{words}</li>
{/snippet}

<Panel title="Error by position" note="One mark for each token of each answer.">
  <div bind:clientWidth={width}>
    <svg role="img" aria-label="Each token's error by its position, against the noise" width="100%" height={HEIGHT}>
      {#each exponents as exponent (exponent)}
        <line x1={MARGIN.left} x2={width - MARGIN.right} y1={y(10 ** exponent)} y2={y(10 ** exponent)} />
        <text x={MARGIN.left - 6} y={y(10 ** exponent)} dy="0.32em" text-anchor="end">
          {exponent === exponents[0] ? '≤' : ''}{exponent >= 0 ? 10 ** exponent : `1e${exponent}`}
        </text>
      {/each}
      {#each positions as position (position)}
        <line x1={x(position)} x2={x(position)} y1={MARGIN.top} y2={HEIGHT - MARGIN.bottom + 4} />
        <text x={x(position)} y={HEIGHT - MARGIN.bottom + 16} text-anchor="middle">{position}</text>
      {/each}
      <text x={(MARGIN.left + width) / 2} y={HEIGHT - 4} text-anchor="middle">Position in the sequence</text>
      <text transform="translate(10, {(HEIGHT - MARGIN.bottom) / 2}) rotate(-90)" text-anchor="middle">
        Error in nats
      </text>
      <path class="noise" d="M{MARGIN.left},{y(noise)}H{width - MARGIN.right}" />
      <path class="patched" d={marks('patched', ({ patchedError }) => patchedError)} />
      <path class="right" d={marks('right', ({ error, isWrong }) => (isWrong ? null : error))} />
      <path class="wrong" d={marks('wrong', ({ error, isWrong }) => (isWrong ? error : null))} />
    </svg>
  </div>
  <ul class="row plain-list muted small">
    {@render key('right', 'within the noise')}
    {@render key('wrong', 'beyond it')}
    {#if hasPatched}{@render key('patched', 'with the cause patched in')}{/if}
    <li><svg><path class="noise" d="M0,6h18" /></svg>typical noise {nats(noise)}</li>
  </ul>
</Panel>

<style>
  svg {
    display: block;
    overflow: visible;
    fill: none;
    stroke-linecap: round;
  }

  line {
    stroke: var(--border);
    shape-rendering: crispEdges;
  }

  text {
    fill: var(--text-muted);
    font-size: 11px;
  }

  .noise {
    stroke: var(--text-muted);
    stroke-dasharray: 3 4;
    stroke-width: 1.25;
  }

  .right {
    stroke: var(--series-1);
    stroke-width: 5;
  }

  .wrong {
    stroke: var(--bad);
    stroke-width: 1.5;
  }

  .patched {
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
