<script lang="ts">
  import { scaleLinear } from 'd3-scale';
  import { relativeError } from '../../../../core/diagnosis/labels.ts';
  import { NON_FINITE_ERROR, type StageResult } from '../../../../core/diagnosis/result.ts';
  import Panel from '../../../components/Panel.svelte';
  import PlotFrame, { plotRange, type Series } from './PlotFrame.svelte';

  const { stages, onopen }: { stages: StageResult[]; onopen: (stage: StageResult) => void } = $props();

  /** A log axis has no zero: what is exact, or nearly, is drawn on its floor. */
  const FLOOR = 1e-9;

  type Measure = 'error' | 'totalError' | 'allowance';

  let width = $state(600);
  let hovered = $state<number | null>(null);

  const plotted = $derived(stages.filter(({ error, totalError }) => error !== null || totalError !== null));
  // Without a replay, the two errors are one.
  const note = $derived(
    plotted.some(({ error, totalError }) => error !== null && error !== totalError)
      ? "Only a stage's own error is held to the tolerance, not the accumulated one."
      : 'A stage diverges where its error passes its tolerance.',
  );
  const x = $derived(scaleLinear([-0.5, plotted.length - 0.5], plotRange(width)));
  const exponents = $derived.by(() => {
    const values = plotted.flatMap(({ error, totalError, allowance }) => [error, totalError, allowance]);
    const logs = values.flatMap((value) =>
      value && value < NON_FINITE_ERROR ? Math.log10(Math.max(value, FLOOR)) : [],
    );
    const [low, high] = [Math.floor(Math.min(-4, ...logs)), Math.ceil(Math.max(-3, ...logs))];
    const step = Math.ceil((high - low) / 6);
    return Array.from({ length: Math.ceil((high - low) / step) + 1 }, (_, index) => low + index * step);
  });
  const ticks = $derived.by(() => {
    const starts = plotted.flatMap(({ layer }, index) =>
      layer !== null && layer !== plotted[index - 1]?.layer ? { label: layer, x: x(index - 0.5) } : [],
    );
    const every = Math.ceil(starts.length / (width / 44));
    return starts.filter((_, index) => index % every === 0);
  });
  const series: Series[] = $derived([
    { look: 'dashes', label: labelOf('allowance', 'tolerance'), points: pointsOf('allowance') },
    { look: 'line', label: labelOf('totalError', 'accumulated'), points: pointsOf('totalError') },
    {
      look: 'cross',
      label: hovered === null ? 'past its tolerance' : '',
      points: pointsOf('error', ({ status }) => status === 'diverged'),
    },
    {
      look: 'dot',
      label: labelOf('error', 'own error'),
      points: pointsOf('error', ({ status }) => status !== 'diverged'),
      dotSize: Math.max(2.5, Math.min(6, x(1) - x(0))),
    },
  ]);

  function labelOf(measure: Measure, words: string): string {
    return hovered === null ? words : `${words} ${relativeError(plotted[hovered][measure])}`;
  }

  function pointsOf(measure: Measure, wanted: (stage: StageResult) => boolean = () => true): Series['points'] {
    return plotted.flatMap((stage, index): Series['points'] => {
      const error = stage[measure];
      return error !== null && wanted(stage) ? [[x(index), error]] : [];
    });
  }

  function stageAt(event: MouseEvent & { currentTarget: Element }): number {
    const index = Math.round(x.invert(event.clientX - event.currentTarget.getBoundingClientRect().left));
    return Math.max(0, Math.min(plotted.length - 1, index));
  }
</script>

{#if plotted.length > 0}
  <Panel title="Error by depth" {note}>
    <!-- The map offers the same by keyboard. -->
    <PlotFrame
      aria-label="Each stage's own error and its distance from the reference's run, against its tolerance"
      xTitle="Layer, with its stages in order"
      yTitle="Relative error (1 is 100%)"
      {ticks}
      {exponents}
      {series}
      pointed={hovered === null ? null : { x: x(hovered), label: plotted[hovered].name }}
      onpointermove={(event) => (hovered = stageAt(event))}
      onpointerleave={() => (hovered = null)}
      onclick={(event) => onopen(plotted[stageAt(event)])}
      bind:width
    />
  </Panel>
{/if}
