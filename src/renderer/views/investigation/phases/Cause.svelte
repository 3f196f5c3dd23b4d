<script lang="ts">
  import type { CauseRecord } from '../../../../core/investigation/entries.ts';
  import Field from '../../../components/Field.svelte';
  import Panel from '../../../components/Panel.svelte';
  import ActionForm from '../forms/ActionForm.svelte';

  const { cause }: { cause: CauseRecord } = $props();

  // svelte-ignore state_referenced_locally
  const draft = $state({ ...cause });
</script>

<Panel title="The cause" note="A fix that works fills in its place.">
  <ActionForm
    label="Save the cause"
    action={() => ({ type: 'cause', cause: { ...draft, line: draft.line ?? undefined } })}
  >
    <div class="columns" style:--column="160px">
      <Field label="File"><input class="mono" bind:value={draft.file} /></Field>
      <Field label="Line"><input type="number" min="1" bind:value={draft.line} /></Field>
      <Field label="Workaround"><input bind:value={draft.workaround} /></Field>
    </div>
    <Field label="Why does it fail?"><textarea rows="2" bind:value={draft.whyFails}></textarea></Field>
    <div class="columns">
      <Field label="Why does that cause exist?"><input bind:value={draft.whyExists} /></Field>
      <Field label="Why did no test catch it?"><input bind:value={draft.whyUntested} /></Field>
    </div>
  </ActionForm>
</Panel>
