<!-- @component How a kernel did on a layer's real activations, and how long it took. -->
<script lang="ts">
  import type { LabResult, LabTime } from '../../../core/gpu/lab/run-lab.ts';
  import Badge from '../../components/Badge.svelte';
  import { formatNumber } from '../../../core/wording.ts';
  import Notice from '../../components/Notice.svelte';
  import Panel from '../../components/Panel.svelte';
  import Prose from '../../components/Prose.svelte';

  /** `stale`: whether the kernel or its inputs have changed since. */
  const { result, stale }: { result: LabResult; stale: boolean } = $props();

  const firstFailure = $derived(result.steps.find((step) => !step.passed));
</script>

{#snippet time({ median, min, max }: LabTime)}
  <td class="number">
    {formatNumber(median, 2)}
    <div class="muted small">{formatNumber(min, 2)}–{formatNumber(max, 2)}</div>
  </td>
{/snippet}

{#if firstFailure}
  <Notice prominent role="status" tone="bad" title="It differs from the CPU at {firstFailure.name}">
    <Prose text={firstFailure.problem ?? ''} />
  </Notice>
{:else}
  <Notice prominent role="status" tone={stale ? 'neutral' : 'good'} title="It agrees with the CPU">
    On the activations of {result.tokens} tokens. Run the checks to try awkward sizes and extreme values too.
  </Notice>
{/if}

<Panel title="Error" note="Of the worst row. The tolerance is {formatNumber(result.steps[0].allowance)}." flush>
  <table>
    <thead><tr><th>Step</th><th class="number">Relative error</th><th>Result</th></tr></thead>
    <tbody>
      {#each result.steps as { name, dtype, error, passed, problem } (name)}
        <tr title={problem}>
          <td><span class="mono">{name}</span> <span class="muted small">{dtype}</span></td>
          <td class="number">{error === null ? 'not finite' : formatNumber(error, 2)}</td>
          <td><Badge tone={passed ? 'good' : 'bad'}>{passed ? 'agrees' : 'differs'}</Badge></td>
        </tr>
      {/each}
    </tbody>
  </table>
</Panel>

<Panel
  title="Time"
  note="Median and range in ms on {result.adapter}, beside the built-in “{result.builtInVariant}” variant."
  flush
>
  <table>
    <thead>
      <tr><th>Step</th><th class="number">Yours</th><th class="number">Built-in</th><th class="number">CPU</th></tr>
    </thead>
    <tbody>
      {#each result.steps as { name, milliseconds } (name)}
        <tr>
          <td class="mono">{name.split('.').at(-1)}</td>
          {@render time(milliseconds.kernel)}
          {@render time(milliseconds.builtIn)}
          {@render time(milliseconds.cpu)}
        </tr>
      {/each}
    </tbody>
  </table>
</Panel>
