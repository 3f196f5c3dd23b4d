<script lang="ts">
  import { runFacts } from '../../../core/harness/describe.ts';
  import type { HarnessResult } from '../../../core/harness/result.ts';
  import Badge from '../../components/Badge.svelte';
  import Button from '../../components/Button.svelte';
  import CopyButton from '../../components/CopyButton.svelte';
  import Facts from '../../components/Facts.svelte';
  import Notice from '../../components/Notice.svelte';
  import Panel from '../../components/Panel.svelte';
  import { toneOf } from '../../components/tone.ts';
  import { navigate } from '../../shell/navigation.svelte.ts';
  import Probes from './Probes.svelte';
  import Timings from './Timings.svelte';
  import TraceEvents from './TraceEvents.svelte';
  import InvestigateButton from '../investigation/InvestigateButton.svelte';

  const { result }: { result: HarnessResult } = $props();

  const VERDICTS = { complete: 'Complete', passed: 'Passed', failed: 'Failed' };
  const title = $derived([VERDICTS[result.verdict], result.classification].filter(Boolean).join(': '));
  // A run that gates nothing has no verdict on the model, so it is not green.
  const tone = $derived(result.verdict === 'complete' ? 'info' : toneOf(result.verdict));
  const reports = $derived(result.surfaces ? Object.values(result.surfaces) : [result]);
  const on = (surface: string | null): string => (result.surfaces ? ` on ${surface}` : '');
  function diagnose(): void {
    navigate('diagnosis', { candidate: result.tracePath ?? '', reference: result.model?.path ?? '' });
  }
</script>

{#snippet actions()}
  {#if result.tracePath}<Button onclick={diagnose}>Diagnose its trace</Button>{/if}
  {#if result.runId}<InvestigateButton runId={result.runId} verdict={result.verdict} />{/if}
{/snippet}

<Notice prominent role="status" {tone} {title} {actions}>
  {result.summary}
</Notice>
{#each result.causes.filter(({ confirmed }) => confirmed) as cause, index (index)}
  <Notice title="Confirmed cause: {cause.id}">{cause.explanation} {cause.fix}</Notice>
{/each}
{#each result.warnings as warning, index (index)}<Notice tone="warn">{warning}</Notice>{/each}

{#if result.checks.length > 0}
  <Panel title="Checks" note="{result.passed} passed, {result.failed} failed, {result.skipped} skipped" flush>
    <table>
      <thead><tr><th>Status</th><th>Check</th><th>What it found</th></tr></thead>
      <tbody>
        {#each result.checks as { name, status, message } (name)}
          <tr>
            <td><Badge tone={toneOf(status)}>{status}</Badge></td>
            <td class="mono">{name}</td>
            <td><p>{message}</p></td>
          </tr>
        {/each}
      </tbody>
    </table>
  </Panel>
{/if}

{#each reports as { surface, metrics, output, probes, trace } (surface)}
  {#if metrics}
    <Panel title="Output{on(surface)}" note="The prompt, then what the model wrote">
      <pre><span class="muted">{metrics.prompt}</span><mark>{output}</mark></pre>
    </Panel>
  {/if}
  {#if probes.length > 0}<Probes title="Probes{on(surface)}" {probes} />{/if}
  {#if trace.length > 0}<TraceEvents title="Trace{on(surface)}" events={trace} />{/if}
{/each}

{#if result.metrics && !result.surfaces}<Timings metrics={result.metrics} benchmark={result.benchmark} />{/if}

{#each reports as report (report.surface)}
  <Panel title="Run{on(report.surface)}">
    {#snippet actions()}<CopyButton text={result.reportInfo.path} label="Copy the report's path" />{/snippet}
    <Facts facts={{ ...runFacts(report), Baseline: result.benchmark?.savedBaseline, Report: result.reportInfo.path }} />
  </Panel>
{/each}

<style>
  mark {
    background: var(--accent-tint);
    color: var(--text);
    font-weight: 600;
  }
</style>
