<script lang="ts">
  import { untrack, type Snippet } from 'svelte';
  import { MATMUL_ROUNDINGS } from '../../../core/trace/trace.ts';
  import Button from '../../components/Button.svelte';
  import Field from '../../components/Field.svelte';
  import ModelField from '../../components/ModelField.svelte';
  import AnswerFields from './AnswerFields.svelte';
  import { isRecording, setCandidate, type DiagnosisRun } from './draft.ts';
  import PatchNotice from './PatchNotice.svelte';
  import RuntimeFields from './RuntimeFields.svelte';
  import { session } from './session.svelte.ts';
  import SuggestedReferences from './SuggestedReferences.svelte';

  /** `run` is the one on screen, and `children` are the form's buttons. */
  const { run, onsubmit, children }: { run?: DiagnosisRun | null; onsubmit: () => void; children?: Snippet } = $props();

  const { adapter, model, control, precision, weights, activations, nameMap, layers } = untrack(() => session.draft);
  // An inconclusive result asks for one of these fields by name.
  const isAskedForMore = untrack(() => run?.verdict === 'inconclusive');
  let showsMore = $state(
    isAskedForMore || Boolean(adapter || model || control || precision || weights || activations || nameMap || layers),
  );
  let referenceColumn = $state<HTMLElement>();

  /** The pressed suggestion goes away, so the keyboard carries on from the field. */
  function chooseReference(reference: string): void {
    session.draft.reference = reference;
    referenceColumn?.querySelector('input')?.focus();
  }

  function submit(event: SubmitEvent): void {
    event.preventDefault();
    onsubmit();
  }
</script>

<form class="stack" onsubmit={submit}>
  <div class="columns">
    <ModelField
      label="Candidate"
      hint="What answers wrongly: a model, a trace, log or dump, or a server's address or response. Type “text:” to paste an answer."
      required
      bind:value={() => session.draft.candidate, (candidate) => setCandidate(session.draft, candidate)}
    />
    <div bind:this={referenceColumn}>
      <ModelField
        label="Reference"
        hint="What you trust: usually the model that it was converted from. Without one, only a trace's first NaN is found."
        bind:value={session.draft.reference}
      />
      {#if session.draft.candidate.trim() && !session.draft.reference}
        <SuggestedReferences candidate={session.draft.candidate.trim()} onchoose={chooseReference} />
      {/if}
    </div>
  </div>
  <AnswerFields draft={session.draft} />
  {#if !isRecording(session.draft, run)}<RuntimeFields draft={session.draft} />{/if}
  <PatchNotice />
  <Field label="Prompt" hint="The exact text. Left empty, it is the trace's own, or one made to show faults.">
    <textarea rows="3" spellcheck="false" bind:value={session.draft.prompt}></textarea>
  </Field>
  <label><input type="checkbox" bind:checked={session.draft.chat} /> Put it through the chat template</label>

  <details bind:open={showsMore}>
    <summary>Control, traces and engine</summary>
    <div class="columns">
      <ModelField
        label="Control"
        hint="An F16 model or trace from the candidate's own converter and runtime."
        bind:value={session.draft.control}
      />
      <ModelField
        label="LoRA adapter"
        hint="A PEFT folder, to merge into the reference as its base."
        bind:value={session.draft.adapter}
      />
      <ModelField
        label="Weights that it loaded"
        hint="What the trace's runtime or the server loaded, if not the reference."
        bind:value={session.draft.model}
      />
      <Field label="Precision of the trace" hint="What its runtime computed in. It sets the tolerances.">
        <select bind:value={session.draft.precision}>
          <option value="">As the trace says</option>
          {#each ['f32', 'f16', 'bf16'] as name (name)}<option>{name}</option>{/each}
        </select>
      </Field>
      <Field label="Weight type of the trace" hint="How its runtime quantized them, where you lack their file.">
        <input placeholder="Such as Q4_K_M or int8" spellcheck="false" bind:value={session.draft.weights} />
      </Field>
      <Field label="Activations of the trace" hint="How its runtime rounds the input of a matrix product.">
        <select bind:value={session.draft.activations}>
          <option value="">As the trace says</option>
          {#each MATMUL_ROUNDINGS as name (name)}<option>{name}</option>{/each}
        </select>
      </Field>
      <Field label="Run the candidate on" hint="On a software adapter, the CPU is far quicker for a real model.">
        <select disabled={session.draft.runtime !== ''} bind:value={session.draft.engine}>
          <option value="auto">WebGPU where it can, else the CPU</option>
          <option value="webgpu">WebGPU</option>
          <option value="cpu">The CPU</option>
        </select>
      </Field>
      <Field label="Run the reference in" hint="Transformers runs any architecture, and Faultline names more causes.">
        <select bind:value={session.draft.referenceEngine}>
          <option value="auto">Faultline where it can, else Transformers</option>
          <option value="faultline">Faultline</option>
          <option value="transformers">Transformers</option>
        </select>
      </Field>
      <Field label="Prompt length" hint="Of the built-in prompt, in tokens. Some faults begin only at 257 or 2,048.">
        <input type="number" min="1" step="1" placeholder="Default" bind:value={session.draft.promptTokens} />
      </Field>
      <Field label="Decode steps" hint="Tokens after the prompt. Cache faults show only in these.">
        <input type="number" min="0" step="1" placeholder="Default" bind:value={session.draft.decodeSteps} />
      </Field>
      <Field label="Layers to judge" hint="An hf: model is then fetched a layer at a time, and not downloaded.">
        <input placeholder="Such as 0-3,10 or all" spellcheck="false" bind:value={session.draft.layers} />
      </Field>
      <Field label="Tensor names" hint="For a dump with names of your own.">
        <Button disabled={!session.draft.candidate} onclick={() => (session.isMappingNames = true)}>
          {session.draft.nameMap ? 'Edit the name map' : 'Map them to boundaries'}
        </Button>
      </Field>
    </div>
    <div class="switches stack">
      <label>
        <input type="checkbox" bind:checked={session.draft.greedy} /> The saved answer was made at temperature 0, with no
        penalty
      </label>
      <label>
        <input type="checkbox" bind:checked={session.draft.trustRemoteCode} /> Let Transformers run the Python code that comes
        with the reference
      </label>
    </div>
  </details>
  <!-- Without a submit button, Enter in a field would do nothing. -->
  {#if children}<div class="row">{@render children()}</div>{:else}<button type="submit" hidden>Run</button>{/if}
</form>

<style>
  .switches {
    margin-top: var(--space-3);
  }
</style>
