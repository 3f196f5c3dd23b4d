<script lang="ts">
  import Play from '@lucide/svelte/icons/play';
  import Plus from '@lucide/svelte/icons/plus';
  import { untrack } from 'svelte';
  import type { DiagnosisRequest, DiagnosisResult } from '../../../core/diagnosis/result.ts';
  import Button from '../../components/Button.svelte';
  import ErrorNotice from '../../components/ErrorNotice.svelte';
  import ExportButton from '../../components/ExportButton.svelte';
  import Notice from '../../components/Notice.svelte';
  import Page from '../../components/Page.svelte';
  import Panel from '../../components/Panel.svelte';
  import RunState from '../../components/RunState.svelte';
  import ScrollArea from '../../components/ScrollArea.svelte';
  import SplitPane from '../../components/SplitPane.svelte';
  import { liveRun } from '../../host/live-history.svelte.ts';
  import { navigate } from '../../shell/navigation.svelte.ts';
  import InvestigateButton from '../investigation/InvestigateButton.svelte';
  import DiagnosisStatus from './DiagnosisStatus.svelte';
  import { differsFrom, takesPatch } from './draft.ts';
  import { beginUnsentForm, unsentForm } from './forms.ts';
  import NameMapEditor from './NameMapEditor.svelte';
  import ReduceButton from './ReduceButton.svelte';
  import RequestForm from './RequestForm.svelte';
  import Result from './result/Result.svelte';
  import { diagnosisJob, newDiagnosis, restartOnCpu, runDraft, session } from './session.svelte.ts';
  import SetupPane from './SetupPane.svelte';

  /** A saved run's ID, a form's ID, or the fields of a new form. */
  const { run: runId, form, ...fields }: { run?: string; form?: string } & Partial<DiagnosisRequest> = $props();

  const saved = liveRun<DiagnosisRequest, DiagnosisResult>(() => runId);
  const run = $derived(runId && saved.value?.id.startsWith(runId) ? saved.value : null);
  const isReady = $derived(Boolean(runId ? run : form));
  const hasFailed = $derived(session.showsOutcome && diagnosisJob.error !== null);
  const unsaved = $derived(session.showsOutcome ? session.unsaved : null);
  // An earlier verdict must not pass for that of the run that has just failed.
  const result = $derived(hasFailed ? null : (unsaved ?? run?.result));
  const showsInputs = $derived(Boolean(runId || unsaved));
  const showsPatch = $derived(takesPatch(session.draft, run));
  const canRun = $derived(isReady && !diagnosisJob.running && session.draft.candidate !== '');

  $effect.pre(() => {
    const [shownRun, shownForm, given, isLoading] = [run, form, { ...fields }, Boolean(runId)];
    untrack(() => {
      if (shownRun) session.show({ run: shownRun.id }, shownRun.request);
      else if (shownForm) session.show({ form: shownForm });
      else if (!isLoading) openForm(given);
    });
  });

  function openForm(given: Partial<DiagnosisRequest>): void {
    const place = Object.keys(given).length > 0 ? beginUnsentForm(given) : unsentForm();
    session.show(place);
    navigate('diagnosis', place, { replace: true });
  }
</script>

<Page
  fill
  title={run?.title ?? 'Diagnose'}
  subtitle={result
    ? `${result.candidate.runtime}${result.candidate.backend ? ` on ${result.candidate.backend}` : ''} against ${result.reference.runtime}`
    : 'Compare a model, a trace or a server with a reference that you trust, one boundary at a time.'}
>
  {#snippet actions()}
    {#if run && !hasFailed && !unsaved}
      {#if result}{#key run.id}<ExportButton runId={run.id} /><ReduceButton runId={run.id} {result} />{/key}{/if}
      <InvestigateButton runId={run.id} verdict={run.verdict} />
    {/if}
    {#if showsInputs}
      <Button icon={Plus} onclick={() => newDiagnosis()}>New</Button>
      <Button icon={Play} disabled={!canRun} onclick={runDraft}>Run again</Button>
    {/if}
  {/snippet}

  <SplitPane id="diagnosis" label="Set-up" side="right" initial={300} min={240} open={showsInputs || showsPatch}>
    {#snippet pane()}<SetupPane {run} {showsInputs} {showsPatch} onrun={() => canRun && runDraft()} />{/snippet}
    <div class="main">
      {#if diagnosisJob.running || hasFailed}
        <div class="job stack">
          <DiagnosisStatus />
          {#if session.crawling}
            {const slow = $derived(session.crawling)}
            <Notice>
              This window's WebGPU is a software adapter. The CPU engine is far quicker, and finds the same faults in a
              model's files and settings.
              {#snippet actions()}<Button onclick={() => restartOnCpu(slow)}>Run on the CPU</Button>{/snippet}
            </Notice>
          {/if}
        </div>
      {/if}
      {#key unsaved ?? run ?? form}
        <ScrollArea label="Diagnosis">
          {#if runId && saved.error}
            <ErrorNotice error={saved.error} />
          {:else if unsaved && result}
            <Result runId="" {result} />
          {:else if run && hasFailed}
            <Notice title="This attempt gave no verdict">
              Change its inputs if need be, and run it again.
              {#snippet actions()}
                <Button onclick={() => (diagnosisJob.error = null)}>Show the earlier run</Button>
              {/snippet}
            </Notice>
          {:else if run}
            <RunState {run}>
              {#snippet children(stale)}
                {#if result}
                  {#if differsFrom(session.draft, run.request)}
                    <Notice tone="warn">This result is from before your last change to the inputs or the patch.</Notice>
                  {/if}
                  <Result runId={run.id} {result} {stale} />
                {/if}
              {/snippet}
            </RunState>
          {:else if form}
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
