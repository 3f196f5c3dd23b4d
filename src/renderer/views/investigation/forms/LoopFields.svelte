<script lang="ts">
  import { LOOP_KIND_LABELS } from '../../../../core/investigation/loops/describe-loop.ts';
  import { FUZZ_GENERATORS } from '../../../../core/investigation/loops/loop.ts';
  import Field from '../../../components/Field.svelte';
  import PathField from '../../../components/PathField.svelte';
  import type { LoopDraft } from './loop-draft.ts';

  let { draft = $bindable() }: { draft: LoopDraft } = $props();

  const COMMAND_HINTS: Partial<Record<LoopDraft['kind'], string>> = {
    command: 'It fails for as long as the bug exists. Write ${env:NAME} for a secret.',
    differential: 'To compare two configs, write {input} where it takes one.',
    replay: 'It gets the capture at {input}, or on stdin. Leave it empty to send a HAR file.',
    fuzz: 'It gets each input at {input}, or on stdin, and its seed as $SEED.',
    faultline: 'Such as: faultline diagnose model.gguf --reference source',
  };
</script>

<div class="columns">
  <Field label="Kind of loop">
    <select bind:value={draft.kind}>
      {#each Object.entries(LOOP_KIND_LABELS) as [kind, label] (kind)}<option value={kind}>{label}</option>{/each}
    </select>
  </Field>
  <PathField label="Folder" kind="folder" required bind:value={draft.folder} />
</div>

{#if draft.kind === 'manual'}
  <Field label="Questions" hint="One a line. Yes is the right answer, unless the line ends in (no).">
    <textarea rows="3" required bind:value={draft.questions}></textarea>
  </Field>
{:else if draft.kind !== 'http'}
  {#key draft.kind}
    <Field label="Command" hint={COMMAND_HINTS[draft.kind]}>
      <input class="mono" spellcheck="false" required={draft.kind !== 'replay'} bind:value={draft.command} />
    </Field>
  {/key}
{/if}

<div class="columns" style:--column="200px">
  {#if draft.kind === 'http'}
    <Field label="URL"><input required spellcheck="false" bind:value={draft.url} /></Field>
    <Field label="Method"><input required bind:value={draft.method} /></Field>
    <Field label="Expected status">
      <input type="number" placeholder="Any below 400" bind:value={draft.expectStatus} />
    </Field>
    <Field label="Headers" hint={'One a line. Write ${env:NAME} for a secret.'}>
      <textarea class="mono" bind:value={draft.headers}></textarea>
    </Field>
    <Field label="Body"><textarea class="mono" bind:value={draft.body}></textarea></Field>
    <Field label="Expected in the response" hint="A regular expression.">
      <input class="mono" bind:value={draft.expectBody} />
    </Field>
  {:else if draft.kind === 'snapshot'}
    <PathField label="File with the right output" kind="file" required bind:value={draft.file} />
  {:else if draft.kind === 'differential'}
    <Field label="Second command"><input class="mono" spellcheck="false" bind:value={draft.other} /></Field>
    <PathField label="Or a first config" kind="file" bind:value={draft.file} />
    <PathField label="And a second config" kind="file" bind:value={draft.otherFile} />
  {:else if draft.kind === 'replay'}
    <PathField label="Capture" kind="file" required bind:value={draft.file} />
    <Field label="Base URL, for a HAR file"><input spellcheck="false" bind:value={draft.url} /></Field>
  {:else if draft.kind === 'fuzz'}
    <Field label="Inputs">
      <select bind:value={draft.generator}>
        {#each FUZZ_GENERATORS as name (name)}<option>{name}</option>{/each}
      </select>
    </Field>
    <Field label="First seed"><input type="number" min="0" required bind:value={draft.seed} /></Field>
    <Field label="Tries"><input type="number" min="1" required bind:value={draft.tries} /></Field>
    {#if draft.generator === 'mutate'}<PathField label="Sample" kind="file" required bind:value={draft.file} />{/if}
  {:else if draft.kind === 'timing'}
    <Field label="Baseline, in ms"><input type="number" min="1" bind:value={draft.baselineMs} /></Field>
    <Field label="Or a baseline command"><input class="mono" spellcheck="false" bind:value={draft.other} /></Field>
    <Field label="Tolerance, in %"><input type="number" min="0" required bind:value={draft.tolerancePercent} /></Field>
  {/if}
</div>

{#if draft.kind !== 'manual'}
  <details open={Boolean(draft.symptom || draft.env)}>
    <summary>Symptom pattern, variables and time limit</summary>
    <div class="columns" style:--column="200px">
      <Field label="Symptom pattern" hint="Output that matches is red.">
        <input class="mono" bind:value={draft.symptom} />
      </Field>
      <Field label="Variables" hint="NAME=value, one a line.">
        <textarea class="mono" rows="1" bind:value={draft.env}></textarea>
      </Field>
      <Field label="Time limit, in seconds">
        <input type="number" min="1" placeholder="600" bind:value={draft.timeoutSeconds} />
      </Field>
    </div>
  </details>
{/if}

<style>
  .columns:not(:has(:global(*))) {
    display: none;
  }
</style>
