<!-- @component The rest of the ladder: why it is classified so, the control, and what was and was not compared. -->
<script lang="ts">
  import type { DiagnosisResult, Side } from '../../../../core/diagnosis/result.ts';
  import Badge from '../../../components/Badge.svelte';
  import Facts from '../../../components/Facts.svelte';
  import Panel from '../../../components/Panel.svelte';

  const { result }: { result: DiagnosisResult } = $props();
  const { classification, evidence, control, coverage } = $derived(result);

  function describeSide({ name, runtime, precision, weights }: Side): string {
    return `${name}: ${runtime}, in ${precision}${weights ? `, ${weights} weights` : ''}`;
  }
</script>

{#snippet list(lines: string[])}
  <ul>
    {#each lines as line, index (index)}<li>{line}</li>{/each}
  </ul>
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
    <p>{control.explanation}</p>
  </Panel>
{/if}

<Panel title="Coverage">
  <p>{coverage.summary}</p>
  <Facts
    facts={{
      Candidate: describeSide(result.candidate),
      Reference: describeSide(result.reference),
      'Untested causes': coverage.untestedCauses.join(', '),
    }}
  />
  {#if coverage.skipped.length > 0}
    <h3>Skipped</h3>
    {@render list(coverage.skipped)}
  {/if}
</Panel>

<style>
  ul {
    display: grid;
    gap: var(--space-1);
    padding-left: var(--space-4);
  }
</style>
