<!-- @component Asks what the user has, takes a drop or a paste of it, and runs. -->
<script lang="ts">
  import FileCheck from '@lucide/svelte/icons/file-check';
  import Stethoscope from '@lucide/svelte/icons/stethoscope';
  import { tick } from 'svelte';
  import type { DiagnosisRequest } from '../../../core/diagnosis/result.ts';
  import { TEXT_PREFIX } from '../../../core/diagnosis/server/address.ts';
  import type { Way } from '../../../core/drop/given.ts';
  import type { Task } from '../../../core/task.ts';
  import Button from '../../components/Button.svelte';
  import DropZone from '../../components/DropZone.svelte';
  import Field from '../../components/Field.svelte';
  import JobStatus from '../../components/JobStatus.svelte';
  import ModelField from '../../components/ModelField.svelte';
  import Notice from '../../components/Notice.svelte';
  import Tabs from '../../components/Tabs.svelte';
  import { droppedPaths, isTaken } from '../../host/drop.ts';
  import { Job } from '../../shell/job.svelte.ts';
  import { notifyError } from '../../shell/toasts.svelte.ts';
  import AnswerFields from '../diagnosis/AnswerFields.svelte';
  import { requestOf } from '../diagnosis/draft.ts';
  import RuntimeFields from '../diagnosis/RuntimeFields.svelte';
  import { newDiagnosis, runRequest } from '../diagnosis/session.svelte.ts';
  import SuggestedReferences from '../diagnosis/SuggestedReferences.svelte';
  import { addAndCheck } from '../library/adding.ts';
  import { chooseWay, followModel, start, take } from './start.svelte.ts';

  const TABS: { id: Way; title: string }[] = [
    { id: 'file', title: 'A model file' },
    { id: 'server', title: "A server's address" },
    { id: 'runtime', title: 'A runtime' },
    { id: 'dumps', title: 'Dumps or a log' },
  ];
  const CANDIDATE_FIELDS = {
    file: { label: 'Your model', hint: 'The GGUF, safetensors or RDRR model that answers wrongly.' },
    server: {
      label: 'Its address',
      hint: 'Or a response that you saved. Nothing is sent until you press Diagnose.',
      placeholder: 'http://localhost:8080',
    },
    runtime: { label: 'Your model', hint: 'The model that answers wrongly in this runtime.' },
    dumps: {
      label: 'Your dumps',
      hint: 'A folder of .npy or .pt files, an .npz, safetensors, or a llama.cpp log.',
      placeholder: 'A file or a folder',
    },
  };

  const PASTED_FIELD = { label: 'What you pasted', hint: 'It is taken as an answer. Clear this to give an address.' };
  const TYPING_PAUSE_MS = 300;

  const job = new Job();
  let candidateColumn: HTMLElement;
  let referenceColumn: HTMLElement;

  const draft = $derived(start[start.way]);
  const isPastedAnswer = $derived(start.way === 'server' && draft.candidate.startsWith(TEXT_PREFIX));
  const weights = $derived(draft.model.trim() || draft.candidate.trim());

  $effect(() => {
    if (start.way !== 'runtime' || !draft.candidate) return;
    const timer = setTimeout(followModel, TYPING_PAUSE_MS);
    return () => clearTimeout(timer);
  });

  /** Enter may come before the runtime has followed the model. */
  async function askedRequest(): Promise<DiagnosisRequest> {
    if (start.way === 'runtime') await followModel();
    return requestOf($state.snapshot(draft));
  }

  async function open(input: string | string[], task?: Task): Promise<void> {
    job.error = null;
    if (!(await take(input, task))) return;
    await tick();
    (draft.candidate ? referenceColumn : candidateColumn)?.querySelector('input')?.focus();
  }

  function openFiles(transfer: DataTransfer): void {
    void job.run('Opening the files', async (task) => open(await droppedPaths(transfer, task), task));
  }

  /** Whatever is pasted outside a field, or into the empty first one, may be any of the four. */
  function onpaste(event: ClipboardEvent): void {
    const { clipboardData, target } = event;
    if (!clipboardData || !(target instanceof Element) || target.closest('[role=dialog]')) return;
    if (target.closest('input, textarea') && (draft.candidate || !candidateColumn.contains(target))) return;
    event.preventDefault();
    const text = clipboardData.getData('text');
    if (clipboardData.files.length > 0) openFiles(clipboardData);
    else if (text.trim()) void job.run('Reading what was pasted', (task) => open(text, task));
  }

  function ondrop(event: DragEvent): void {
    const { dataTransfer, target } = event;
    if (!dataTransfer || isTaken(dataTransfer)) return;
    const text = dataTransfer.getData('text');
    if (dataTransfer.files.length > 0) {
      openFiles(dataTransfer);
    } else if (text.trim() && !(target as Element).closest('input, textarea')) {
      event.preventDefault();
      void job.run('Reading what was dropped', (task) => open(text, task));
    }
  }

  function chooseReference(reference: string): void {
    draft.reference = reference;
    referenceColumn.querySelector('input')?.focus();
  }

  function onsubmit(event: SubmitEvent): void {
    event.preventDefault();
    askedRequest().then(runRequest, notifyError);
  }
</script>

<svelte:document {onpaste} />

<form class="stack" aria-labelledby="question" {onsubmit} {ondrop}>
  <div class="question row">
    <h2 id="question">What do you have?</h2>
    <div class="grow"><Tabs label="What you have" tabs={TABS} bind:selected={() => start.way, chooseWay} /></div>
  </div>
  <DropZone
    compact
    title="Drop a model, dumps or a log"
    hint="Or paste a path, an address, or a command of llama.cpp or MLX. Or press to browse."
    onpaths={open}
  />
  <JobStatus {job} />
  {#if start.notes[start.way]}<Notice tone="warn">{start.notes[start.way]}</Notice>{/if}
  <div class="columns">
    <div bind:this={candidateColumn}>
      <ModelField
        {...isPastedAnswer ? PASTED_FIELD : CANDIDATE_FIELDS[start.way]}
        required
        bind:value={draft.candidate}
      />
    </div>
    <div bind:this={referenceColumn}>
      <ModelField
        label="Reference"
        hint="The model that you trust: usually the one that it was made from."
        required={start.way !== 'dumps'}
        bind:value={draft.reference}
      />
      {#if weights && !draft.reference}<SuggestedReferences candidate={weights} onchoose={chooseReference} />{/if}
    </div>
  </div>
  {#if start.way === 'runtime'}<RuntimeFields bind:draft={start.runtime} />{/if}
  {#if isPastedAnswer}<AnswerFields bind:draft={start.server} />{/if}
  {#if start.way !== 'file'}
    <div class="columns">
      <Field
        label="Prompt"
        hint={isPastedAnswer
          ? 'The exact text that it answered.'
          : "The exact text. Left empty, it is the run's own, or one made to show faults."}
      >
        <textarea rows="1" spellcheck="false" bind:value={draft.prompt}></textarea>
      </Field>
      {#if start.way !== 'runtime'}
        <ModelField
          label="Weights that it loaded"
          hint="Only where they are not the reference, as with a quantized file."
          bind:value={draft.model}
        />
      {/if}
    </div>
  {/if}
  <div class="row">
    <Button type="submit" variant="primary" icon={Stethoscope}>Diagnose</Button>
    {#if start.way === 'file'}
      <Button
        icon={FileCheck}
        disabled={!draft.candidate.trim() || job.running}
        onclick={() => job.run('Adding to the library', (task) => addAndCheck(draft.candidate.trim(), task))}
      >
        Only check its files
      </Button>
    {/if}
    <Button variant="quiet" onclick={() => askedRequest().then(newDiagnosis, notifyError)}>More options</Button>
  </div>
</form>

<style>
  form {
    padding: var(--space-2) var(--space-4) var(--space-4);
    border: 1px solid var(--border);
    border-radius: var(--radius-large);
    background: var(--surface-raised);
  }

  .question {
    column-gap: var(--space-5);
  }

  h2 {
    font-size: var(--text-large);
  }

  .question .grow {
    flex-basis: 420px;
  }
</style>
