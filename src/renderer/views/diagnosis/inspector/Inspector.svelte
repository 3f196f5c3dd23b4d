<script lang="ts">
  import { relativeError } from '../../../../core/diagnosis/labels.ts';
  import ChevronLeft from '@lucide/svelte/icons/chevron-left';
  import ChevronRight from '@lucide/svelte/icons/chevron-right';
  import { untrack } from 'svelte';
  import type { InspectionRequest, StageInspection } from '../../../../core/api/diagnosis.ts';
  import type { DiagnosisResult, StageResult } from '../../../../core/diagnosis/result.ts';
  import Badge from '../../../components/Badge.svelte';
  import Dialog from '../../../components/Dialog.svelte';
  import EmptyState from '../../../components/EmptyState.svelte';
  import IconButton from '../../../components/IconButton.svelte';
  import JobStatus from '../../../components/JobStatus.svelte';
  import Tabs from '../../../components/Tabs.svelte';
  import { toneOf } from '../../../components/tone.ts';
  import { api } from '../../../host/api.ts';
  import { Job } from '../../../shell/job.svelte.ts';
  import { STATUS_WORDS, tokenLabel } from '../result/words.ts';
  import { runInWindow } from '../run-in-window.ts';
  import ExpertTable from './ExpertTable.svelte';
  import HeatMaps from './HeatMaps.svelte';
  import TopLogitsTable from './TopLogitsTable.svelte';
  import WorstValues from './WorstValues.svelte';

  let {
    runId,
    result,
    stage = $bindable(),
    onclose,
  }: { runId: string; result: DiagnosisResult; stage: StageResult; onclose: () => void } = $props();

  const job = new Job();
  let shown = $state.raw<StageInspection>();
  // What the next token would be is a question about the whole run; elsewhere it is what this stage adds.
  let against = $derived<InspectionRequest['against']>(
    stage.error === null || (stage.step === 'logits' && stage.status === 'match') ? 'reference' : 'expected',
  );

  const position = $derived(result.stages.indexOf(stage));
  const tabs = $derived([
    ...(shown?.topLogits ? [{ id: 'logits', title: 'Top logits' }] : []),
    ...(shown?.experts ? [{ id: 'experts', title: 'Chosen experts' }] : []),
    { id: 'values', title: 'Values' },
    ...(shown?.inspection.heads ? [{ id: 'heads', title: 'By head' }] : []),
  ]);
  let chosenTab = $state('logits');
  const tab = $derived(tabs.some(({ id }) => id === chosenTab) ? chosenTab : tabs[0].id);
  const allTokens = $derived([...result.tokens.candidate, ...result.tokens.generated]);

  $effect(() => {
    const request = { runId, name: stage.name, against };
    shown = undefined;
    if (stage.status === 'not-recorded') return;
    untrack(() => job.run('Reading the tensor', (task) => api.diagnosis.inspect(request, runInWindow, task))).then(
      (loaded) => {
        if (request.name === stage?.name && request.against === against) shown = loaded;
      },
    );
    return () => job.cancel();
  });

  function nameToken(token: number): string {
    return allTokens[token] ? `${token} ${tokenLabel(allTokens[token])}` : String(token);
  }

  function step(by: number): void {
    stage = result.stages[position + by] ?? stage;
  }
</script>

<Dialog title={stage.name} width={1120} {onclose}>
  <div class="row">
    <IconButton icon={ChevronLeft} label="Previous stage" onclick={() => step(-1)} />
    <IconButton icon={ChevronRight} label="Next stage" onclick={() => step(1)} />
    <Badge tone={['faulty-probe', 'unverified'].includes(stage.status) ? 'warn' : toneOf(stage.status)}>
      {STATUS_WORDS[stage.status]}
    </Badge>
    <span class="grow muted">
      {#if stage.error !== null}Adds {relativeError(stage.error)}, and {relativeError(stage.allowance)} is allowed.{/if}
      {#if stage.totalError !== null}With what it inherits: {relativeError(stage.totalError)}.{/if}
    </span>
    <label class="row">
      Reference
      <select bind:value={against}>
        <option value="expected">Replayed from the candidate's input</option>
        <option value="reference">Its own run</option>
      </select>
    </label>
  </div>
  <div class="content stack">
    {#if stage.status === 'not-recorded'}
      <EmptyState title="The candidate did not record this tensor">
        Add {stage.name} to its trace to see it here.
      </EmptyState>
    {:else if shown}
      {#if tabs.length > 1}<Tabs
          label="Views of the tensor"
          {tabs}
          bind:selected={() => tab, (id) => (chosenTab = id)}
        />{/if}
      {#if shown.topLogits && tab === 'logits'}
        <TopLogitsTable rows={shown.topLogits} {nameToken} />
      {:else if shown.experts && tab === 'experts'}
        <ExpertTable rows={shown.experts} {nameToken} />
      {:else}
        <HeatMaps inspection={shown.inspection} byHead={tab === 'heads'} {nameToken} />
        <WorstValues inspection={shown.inspection} {nameToken} />
      {/if}
    {:else}
      <JobStatus {job} />
    {/if}
  </div>
</Dialog>

<style>
  /* The dialog keeps its size from stage to stage. */
  .content {
    flex: none;
    min-height: 560px;
  }
</style>
