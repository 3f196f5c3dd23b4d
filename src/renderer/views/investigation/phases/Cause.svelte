<script lang="ts">
  import type { CauseRecord } from '../../../../core/investigation/entries.ts';
  import Field from '../../../components/Field.svelte';
  import Panel from '../../../components/Panel.svelte';
  import ActionForm from '../forms/ActionForm.svelte';
  import { formDraft } from '../forms/form-draft.ts';

  const { cause }: { cause: CauseRecord } = $props();

  const draft = formDraft('cause', () => ({ ...cause }));
</script>

<Panel title="The cause" note="A fix that works fills in its place.">
  <ActionForm
    label="Save the cause"
    action={() => ({ type: 'cause', cause: { ...draft.value, line: draft.value.line ?? undefined } })}
    ondone={() => draft.markSaved()}
  >
    <div class="columns" style:--column="160px">
      <Field label="File"><input class="mono" bind:value={draft.value.file} /></Field>
      <Field label="Line"><input type="number" min="1" bind:value={draft.value.line} /></Field>
      <Field label="Workaround"><input bind:value={draft.value.workaround} /></Field>
    </div>
    <Field label="Why does it fail?"><textarea rows="2" bind:value={draft.value.whyFails}></textarea></Field>
    <div class="columns">
      <Field label="Why does that cause exist?"><input bind:value={draft.value.whyExists} /></Field>
      <Field label="Why did no test catch it?"><input bind:value={draft.value.whyUntested} /></Field>
    </div>
  </ActionForm>
</Panel>
