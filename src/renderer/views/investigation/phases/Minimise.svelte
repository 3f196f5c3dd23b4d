<script lang="ts">
  import type { CutTarget } from '../../../../core/investigation/actions.ts';
  import { entriesOf } from '../../../../core/investigation/investigation.ts';
  import type { Overview } from '../../../../core/investigation/overview.ts';
  import { timelineItem } from '../../../../core/investigation/timeline.ts';
  import { CUT_UNITS, type CutUnit } from '../../../../core/investigation/tools/minimise.ts';
  import { excerpt } from '../../../../core/plain-text.ts';
  import Field from '../../../components/Field.svelte';
  import Panel from '../../../components/Panel.svelte';
  import PathField from '../../../components/PathField.svelte';
  import ActionForm from '../forms/ActionForm.svelte';
  import { formDraft } from '../forms/form-draft.ts';

  const { overview }: { overview: Overview } = $props();

  const other = formDraft('minimise', () => ({ name: '', unit: 'lines' as CutUnit }));

  function labelOf({ kind, name, unit }: CutTarget): string {
    return `Cut the ${unit} of ${kind === 'flag' ? `the ${name.slice(2).replace('-', ' ')}` : name}`;
  }
</script>

<Panel title="Minimise" note="Parts are cut while the loop stays red. Your files are not changed.">
  {#each entriesOf(overview.investigation, 'minimised') as entry (entry.id)}
    <p>{timelineItem(entry).text} What is left:</p>
    <pre>{excerpt(entry.text, 40) || '(nothing: the failure does not depend on this input)'}</pre>
  {/each}
  <div class="row">
    {#each overview.cutTargets as target, index (target.kind + target.name)}
      <ActionForm label={labelOf(target)} primary={index === 0} action={() => ({ type: 'minimise', target })} />
    {:else}
      <p class="muted">The loop's command names no prompt, patch or input file.</p>
    {/each}
  </div>
  <details open={overview.cutTargets.length === 0}>
    <summary>Another file that the loop reads</summary>
    <ActionForm inline label="Cut it" action={() => ({ type: 'minimise', target: { kind: 'file', ...other.value } })}>
      <PathField label="File" kind="file" required bind:value={other.value.name} />
      <Field label="By">
        <select bind:value={other.value.unit}>
          {#each CUT_UNITS as unit (unit)}<option>{unit}</option>{/each}
        </select>
      </Field>
    </ActionForm>
  </details>
</Panel>
