<!-- @component Why it is classified so, the control, and what was and was not compared. -->
<script lang="ts">
  import { describeHeadroom, describeSide, turnsOnHeadroom } from '../../../../core/diagnosis/report/phrases.ts';
  import type { DiagnosisResult } from '../../../../core/diagnosis/result.ts';
  import Badge from '../../../components/Badge.svelte';
  import Facts from '../../../components/Facts.svelte';
  import Panel from '../../../components/Panel.svelte';
  import Prose from '../../../components/Prose.svelte';

  const { result }: { result: DiagnosisResult } = $props();
  const { classification, evidence, control, coverage, headroom } = $derived(result);
  const untested = $derived(
    coverage.untestedCauses.length > 0 ? [`The causes ${coverage.untestedCauses.join(', ')}.`] : [],
  );
</script>

{#snippet list(lines: string[])}
  <ul>
    {#each lines as line, index (index)}<li><Prose text={line} /></li>{/each}
  </ul>
{/snippet}

{#snippet folded(title: string, lines: string[])}
  {#if lines.length > 0}
    <details>
      <summary class="muted">{title}</summary>
      {@render list(lines)}
    </details>
  {/if}
{/snippet}

{#if classification || evidence.length > 0}
  <Panel title="Classification">
    {#snippet actions()}<Badge>{classification ?? 'none'}</Badge>{/snippet}
    {@render list(evidence)}
  </Panel>
{/if}

{#if control.explanation}
  <Panel title="Control">
    {#snippet actions()}<Badge>{control.verdict ?? 'no verdict'}</Badge>{/snippet}
    <p><Prose text={control.explanation} /></p>
  </Panel>
{/if}

<Panel title="Coverage">
  <p>{coverage.summary}</p>
  <Facts
    facts={{
      Candidate: describeSide(result.candidate),
      Reference: describeSide(result.reference),
    }}
  />
  {@render folded('What was not checked', [...coverage.skipped, ...untested])}
  {@render folded('F16 headroom', turnsOnHeadroom(result) ? [] : headroom.map(describeHeadroom))}
</Panel>

<style>
  ul {
    display: grid;
    gap: var(--space-1);
    padding-left: var(--space-4);
  }
</style>
