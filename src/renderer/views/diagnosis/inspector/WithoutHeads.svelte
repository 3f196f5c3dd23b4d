<!-- @component The view by head of attention_output, whose projection has already mixed the heads. -->
<script lang="ts">
  import type { DiagnosisResult, StageResult } from '../../../../core/diagnosis/result.ts';
  import { probing } from '../../../../core/diagnosis/report/next-probe.ts';
  import Button from '../../../components/Button.svelte';
  import Notice from '../../../components/Notice.svelte';
  import { changePatchAndRun, diagnosisJob } from '../session.svelte.ts';

  interface Props {
    result: DiagnosisResult;
    stage: StageResult;
    onopen: (stage: StageResult) => void;
  }

  const { result, stage, onopen }: Props = $props();

  const HEADS = 'attention_core';
  const heads = $derived(result.stages.find(({ step, layer }) => step === HEADS && layer === stage.layer));
</script>

<Notice title="The output projection has mixed the heads">
  They are still apart in its input, <code>{HEADS}</code>{heads ? '.' : ', which this run did not record.'}
  {#if !heads && result.candidate.kind !== 'model'}
    Add <code>layers.{stage.layer}.{HEADS}</code> to the trace, and diagnose it again.
  {/if}
  {#snippet actions()}
    {#if heads}
      <Button onclick={() => onopen(heads)}>Show it by head</Button>
    {:else if result.candidate.kind === 'model'}
      <Button
        disabled={diagnosisJob.running}
        onclick={() => changePatchAndRun(probing([HEADS], [stage.layer ?? 0], stage.token))}
      >
        Record it and run again
      </Button>
    {/if}
  {/snippet}
</Notice>
