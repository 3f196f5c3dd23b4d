<script lang="ts">
  import Play from '@lucide/svelte/icons/play';
  import Plus from '@lucide/svelte/icons/plus';
  import { untrack } from 'svelte';
  import type { DiagnosisRequest, DiagnosisResult } from '../../../core/diagnosis/result.ts';
  import type { Run } from '../../../core/history/run.ts';
  import Button from '../../components/Button.svelte';
  import ErrorNotice from '../../components/ErrorNotice.svelte';
  import JobStatus from '../../components/JobStatus.svelte';
  import Notice from '../../components/Notice.svelte';
  import Page from '../../components/Page.svelte';
  import Panel from '../../components/Panel.svelte';
  import ScrollArea from '../../components/ScrollArea.svelte';
  import SplitPane from '../../components/SplitPane.svelte';
  import { api } from '../../host/api.ts';
  import { navigate } from '../../shell/navigation.svelte.ts';
  import InvestigateButton from '../investigation/InvestigateButton.svelte';
  import NameMapEditor from './NameMapEditor.svelte';
  import RequestForm from './RequestForm.svelte';
  import Result from './result/Result.svelte';
  import { diagnosisJob, loadDraft, newDiagnosis, restartOnCpu, runDraft, session } from './session.svelte.ts';
  import SetupPane from './SetupPane.svelte';

  /** Either a saved run's ID, or fields for a new form. */
  const {
    run: runId,
    ...fields
  }: { run?: string; candidate?: string; reference?: string; model?: string; prompt?: string } = $props();

  let run = $state.raw<Run<DiagnosisRequest, DiagnosisResult> | null>(null);
  let loadError = $state<unknown>(null);

  const result = $derived(run?.result);
  const canRun = $derived(!diagnosisJob.running && session.draft.candidate !== '' && session.draft.reference !== '');

  $effect(() => {
    if (Object.keys(fields).length === 0) return;
    loadDraft({ ...fields });
    untrack(() => navigate('diagnosis', {}, { replace: true }));
  });

  $effect(() => {
    loadError = null;
    if (runId) void show(runId);
    else showForm();
  });

  function showForm(): void {
    run = null;
    // A new diagnosis must not inherit the last one's patch unasked.
    if (untrack(() => session.runId)) loadDraft({});
  }

  async function show(id: string): Promise<void> {
    try {
      const saved = (await api.history.getRun(id)) as Run<DiagnosisRequest, DiagnosisResult>;
      if (id !== runId) return;
      run = saved;
      if (session.runId !== saved.id) loadDraft(saved.request, saved.id);
    } catch (error) {
      run = null;
      loadError = error;
    }
  }
</script>

<Page
  fill
  title={run?.title ?? 'Diagnose'}
  subtitle={result
    ? `${result.candidate.runtime} against ${result.reference.runtime}`
    : 'Compare a model or a trace with a reference that you trust, one boundary at a time.'}
>
  {#snippet actions()}
    {#if run}<InvestigateButton runId={run.id} verdict={run.verdict} />{/if}
    {#if runId}
      <Button icon={Plus} onclick={() => newDiagnosis()}>New</Button>
      <Button icon={Play} disabled={!canRun} onclick={runDraft}>Run again</Button>
    {/if}
  {/snippet}

  <SplitPane id="diagnosis" label="Runtime patch" side="right" initial={300} min={240}>
    {#snippet pane()}<SetupPane showsInputs={Boolean(runId)} onrun={() => canRun && runDraft()} />{/snippet}
    <div class="main">
      {#if diagnosisJob.running || diagnosisJob.error}
        <div class="job stack">
          <JobStatus job={diagnosisJob} />
          {#if session.isCrawling}
            <Notice>
              This window's WebGPU is a software adapter. The CPU engine is far quicker, and finds the same faults in a
              model's files and settings.
              {#snippet actions()}<Button onclick={restartOnCpu}>Run on the CPU</Button>{/snippet}
            </Notice>
          {/if}
        </div>
      {/if}
      {#key run}
        <ScrollArea label="Diagnosis">
          {#if loadError}
            <ErrorNotice error={loadError} />
          {:else if run && result}
            <Result runId={run.id} {result} />
          {:else if run}
            <Notice
              tone={run.status === 'failed' ? 'bad' : 'warn'}
              title="This run has no result: its status is {run.status}."
            >
              {run.error?.message ?? ''} Change its inputs if need be, and run it again.
            </Notice>
          {:else if !runId}
            <Panel title="What to compare">
              <RequestForm onsubmit={runDraft}>
                <Button type="submit" variant="primary" icon={Play} disabled={diagnosisJob.running}>Diagnose</Button>
              </RequestForm>
            </Panel>
          {/if}
        </ScrollArea>
      {/key}
    </div>
  </SplitPane>
</Page>

{#if session.isMappingNames}<NameMapEditor />{/if}

<style>
  .main {
    display: flex;
    flex-direction: column;
    height: 100%;
  }

  .job {
    width: 100%;
    max-width: 1400px;
    margin: 0 auto;
    padding: var(--space-4) var(--space-5) 0;
  }
</style>
