<script lang="ts">
  import { untrack } from 'svelte';
  import type { LibraryEntry } from '../../../core/integrity/library-entry.ts';
  import Button from '../../components/Button.svelte';
  import Dialog from '../../components/Dialog.svelte';
  import ModelField from '../../components/ModelField.svelte';
  import PathField from '../../components/PathField.svelte';
  import { checkOf } from './models.svelte.ts';

  const { entry, onclose }: { entry: LibraryEntry; onclose: () => void } = $props();

  const formId = $props.id();
  let against = $state(untrack(() => entry.against ?? ''));
  let adapter = $state(untrack(() => entry.adapter ?? ''));
  let report = $state(untrack(() => entry.report ?? ''));

  function onsubmit(event: SubmitEvent): void {
    event.preventDefault();
    void checkOf(entry).run(entry, {
      against: against.trim() || undefined,
      adapter: adapter.trim() || undefined,
      report: report.trim() || undefined,
    });
    onclose();
  }
</script>

<Dialog title="Compare {entry.id} with its source" width={560} {onclose}>
  <form id={formId} class="stack" {onsubmit}>
    <ModelField
      label="Source"
      hint="The model it was converted from. Weights, settings and tokenizer are compared."
      bind:value={against}
    />
    <ModelField
      label="LoRA adapter"
      hint="Optional: a PEFT folder, to merge into that model as its base."
      bind:value={adapter}
    />
    <PathField
      label="Conversion report"
      kind="file"
      hint="Optional: one that is kept elsewhere, as Doppler's are."
      bind:value={report}
    />
  </form>
  {#snippet actions()}
    <Button onclick={onclose}>Cancel</Button>
    <Button variant="primary" type="submit" form={formId}>Check</Button>
  {/snippet}
</Dialog>
