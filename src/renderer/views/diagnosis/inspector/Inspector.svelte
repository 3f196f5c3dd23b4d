<script lang="ts">
  import ChevronLeft from '@lucide/svelte/icons/chevron-left';
  import ChevronRight from '@lucide/svelte/icons/chevron-right';
  import { untrack } from 'svelte';
  import type { InspectionRequest, StageInspection } from '../../../../core/api/diagnosis.ts';
  import type { DiagnosisResult, StageResult } from '../../../../core/diagnosis/result.ts';
  import { describeStageErrors, STATUS_WORDS } from '../../../../core/diagnosis/report/phrases.ts';
  import { hasHeads } from '../../../../core/trace/boundaries.ts';
  import Badge from '../../../components/Badge.svelte';
  import Dialog from '../../../components/Dialog.svelte';
  import EmptyState from '../../../components/EmptyState.svelte';
  import IconButton from '../../../components/IconButton.svelte';
  import JobStatus from '../../../components/JobStatus.svelte';
  import Tabs from '../../../components/Tabs.svelte';
  import { toneOf } from '../../../components/tone.ts';
  import { api } from '../../../host/api.ts';
  import { Job } from '../../../shell/job.svelte.ts';
  import { tokenLabel } from '../result/words.ts';
  import { runInWindow } from '../run-in-window.ts';
  import ExpertTable from './ExpertTable.svelte';
  import HeatMaps from './HeatMaps.svelte';
  import TopLogitsTable from './TopLogitsTable.svelte';
  import WithoutHeads from './WithoutHeads.svelte';
  import WorstValues from './WorstValues.svelte';

  let {
    runId,
    result,
    stage = $bindable(),
    onclose,
  }: { runId: string; result: DiagnosisResult; stage: StageResult; onclose: () => void } = $props();

  const HEAD_SIZES = [8, 16, 32, 48, 64, 72, 80, 96, 112, 128, 160, 192, 256, 512];

  const job = new Job();
  /** Without a model, only the user knows it. */
  let headDim = $state<number>();
  let shown = $state.raw<StageInspection>();
  // What the next token would be is a question about the whole run; elsewhere it is what this stage adds.
  let against = $derived<InspectionRequest['against']>(
    stage.error === null || (stage.step === 'logits' && stage.status === 'match' && stage.totalError !== null)
      ? 'reference'
      : 'expected',
  );

  const position = $derived(result.stages.indexOf(stage));
  const asksHeadSize = $derived(hasHeads(stage.step) && !stage.headDim && !result.shape?.headDim);
  const mixesHeads = $derived(stage.step === 'attention_output');
  const tabs = $derived([
    ...(shown?.topLogits ? [{ id: 'logits', title: 'Top logits' }] : []),
    ...(shown?.experts ? [{ id: 'experts', title: 'Chosen experts' }] : []),
    { id: 'values', title: 'Values' },
    ...(shown?.inspection.heads || asksHeadSize || mixesHeads ? [{ id: 'heads', title: 'By head' }] : []),
  ]);
  let chosenTab = $state('logits');
  const tab = $derived(tabs.some(({ id }) => id === chosenTab) ? chosenTab : tabs[0].id);
  const allTokens = $derived([...result.tokens.candidate, ...result.tokens.generated]);

  $effect(() => {
    const request = { runId, name: stage.name, against, headDim: asksHeadSize ? headDim : undefined };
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

<Dialog title={stage.module ? `${stage.name}, in ${stage.module}` : stage.name} width={1120} {onclose}>
  <div class="row">
    <IconButton icon={ChevronLeft} label="Previous stage" onclick={() => step(-1)} />
    <IconButton icon={ChevronRight} label="Next stage" onclick={() => step(1)} />
    <Badge tone={['faulty-probe', 'unverified'].includes(stage.status) ? 'warn' : toneOf(stage.status)}>
      {STATUS_WORDS[stage.status]}
    </Badge>
    <span class="grow muted">
      {describeStageErrors(stage)}
    </span>
    <!-- Where neither side has a model, nothing is replayed. -->
    {#if result.shape}<label class="row">
        Reference
        <select bind:value={against}>
          <option value="expected">Replayed from the candidate's input</option>
          <option value="reference">Its own run</option>
        </select>
      </label>{/if}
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
      {:else if mixesHeads && tab === 'heads'}
        <WithoutHeads {result} {stage} onopen={(heads) => (stage = heads)} />
      {:else}
        {const inspection = $derived(shown.inspection)}
        {#if asksHeadSize && tab === 'heads'}
          <label class="row">
            Without a model, the heads' size is not known. Head size
            <select bind:value={headDim}>
              <option value={undefined}>Choose</option>
              {#each HEAD_SIZES.filter((size) => inspection.width % size === 0) as size (size)}
                <option value={size}>{size}</option>
              {/each}
            </select>
          </label>
        {/if}
        {#if tab !== 'heads' || inspection.heads}
          <HeatMaps {inspection} byHead={tab === 'heads'} {nameToken} />
          <WorstValues {inspection} {nameToken} />
        {/if}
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
