<script lang="ts">
  import { latest } from '../../../../core/investigation/investigation.ts';
  import type { Overview } from '../../../../core/investigation/overview.ts';
  import { shapeBlocks } from '../../../../core/investigation/report/blocks.ts';
  import { followShapes, SHAPES_EXAMPLE } from '../../../../core/investigation/tools/shapes.ts';
  import Field from '../../../components/Field.svelte';
  import Panel from '../../../components/Panel.svelte';
  import Blocks from '../../../components/Blocks.svelte';
  import ActionForm from '../forms/ActionForm.svelte';
  import { formDraft } from '../forms/form-draft.ts';

  const { overview }: { overview: Overview } = $props();

  const draft = formDraft('shapes', () => ({ text: latest(overview.investigation, 'shapes')?.text ?? SHAPES_EXAMPLE }));
  const { text } = $derived(draft.value);
</script>

<Panel title="Shape calculator" note="The first step where flooring or divisibility bites is marked.">
  <ActionForm label="Keep for the report" action={() => ({ type: 'shapes', text })} ondone={() => draft.markSaved()}>
    <Field
      label="Steps"
      hint="One a line: input, conv, pool, reshape, flatten, upsample, or concat with a shape or with=@STEP."
    >
      <textarea class="mono" rows="5" spellcheck="false" bind:value={draft.value.text}></textarea>
    </Field>
    <Blocks blocks={shapeBlocks(followShapes(text))} />
  </ActionForm>
</Panel>
