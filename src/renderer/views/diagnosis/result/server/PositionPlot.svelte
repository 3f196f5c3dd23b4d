<!-- @component Each compared token's error, by its place in the sequence. A fault of RoPE or of a window grows along it. -->
<script lang="ts">
  import { scaleSqrt } from 'd3-scale';
  import { nats } from '../../../../../core/diagnosis/server/report/labels.ts';
  import type { ComparedAnswer, ComparedToken } from '../../../../../core/diagnosis/server/report/server-report.ts';
  import Panel from '../../../../components/Panel.svelte';
  import PlotFrame, { plotRange, type Series } from '../PlotFrame.svelte';

  const { answers, noise }: { answers: ComparedAnswer[]; noise: number } = $props();

  /** In nats. What is larger, or not finite, is drawn at the top. */
  const CEILING = 100;
  const POSITIONS = [0, 4, 16, 32, 64, 128, 256, 512, 1024, 4096];

  let width = $state(600);

  const tokens = $derived(answers.flatMap((answer) => answer.tokens));
  const last = $derived(Math.max(1, ...tokens.map(({ position }) => position)));
  // Most tokens are early ones, and a few follow a long prompt.
  const x = $derived(scaleSqrt([0, last], plotRange(width)));
  const ticks = $derived(POSITIONS.filter((position) => position <= last).map((label) => ({ label, x: x(label) })));
  const exponents = $derived.by(() => {
    const largest = Math.min(CEILING, Math.max(noise, ...tokens.map(({ error }) => error)));
    const high = Math.ceil(Math.log10(largest));
    const low = Math.min(high, Math.floor(Math.log10(noise))) - 1;
    return Array.from({ length: high - low + 1 }, (_, index) => low + index);
  });
  const patched = $derived(pointsOf(({ patchedError }) => patchedError));
  const series: Series[] = $derived([
    { look: 'dashes', label: `typical noise ${nats(noise)}`, points: plotRange(width).map((end) => [end, noise]) },
    { look: 'square', label: patched.length > 0 ? 'with the cause patched in' : '', points: patched },
    { look: 'cross', label: 'wrong even alone', points: pointsOf(({ error, isWrong }) => (isWrong ? error : null)) },
    { look: 'dot', label: "a token's error", points: pointsOf(({ error, isWrong }) => (isWrong ? null : error)) },
  ]);

  function pointsOf(errorOf: (token: ComparedToken) => number | null): Series['points'] {
    return tokens.flatMap((token): Series['points'] => {
      const error = errorOf(token);
      return error === null ? [] : [[x(token.position), error]];
    });
  }
</script>

<Panel title="Error by position" note="Tokens are judged together: many above the noise are a fault.">
  <PlotFrame
    aria-label="Each token's error by its position, against the noise"
    xTitle="Position in the sequence"
    yTitle="Error in nats"
    {ticks}
    {exponents}
    {series}
    bind:width
  />
</Panel>
