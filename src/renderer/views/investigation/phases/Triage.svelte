<script lang="ts">
  import { CATEGORIES, SEVERITIES } from '../../../../core/investigation/entries.ts';
  import type { Overview } from '../../../../core/investigation/overview.ts';
  import { code, headed, table } from '../../../../core/document/document.ts';
  import { openingSource } from '../../../../core/investigation/source.ts';
  import { excerpt } from '../../../../core/plain-text.ts';
  import Field from '../../../components/Field.svelte';
  import Panel from '../../../components/Panel.svelte';
  import PathField from '../../../components/PathField.svelte';
  import Blocks from '../../../components/Blocks.svelte';
  import ActionForm from '../forms/ActionForm.svelte';
  import { formDraft } from '../forms/form-draft.ts';
  import InsightList from '../InsightList.svelte';
  import { parseTags } from '../../../components/text.ts';

  const { overview }: { overview: Overview } = $props();

  const draft = formDraft('triage', () => {
    const { title, symptom, folder, category, severity, irreversible, tags } = overview.investigation;
    return { title, symptom, folder, category, severity, irreversible, tags: tags.join(', ') };
  });
  const git = $derived(openingSource(overview.investigation));

  /** Only what was edited, so that a script's changes to the rest are kept. */
  function edits(): object {
    const edited = { ...draft.value, tags: parseTags(draft.value.tags) };
    const saved: Record<string, unknown> = { ...overview.investigation };
    return Object.fromEntries(Object.entries(edited).filter(([key, value]) => String(value) !== String(saved[key])));
  }
</script>

<Panel title="Triage">
  <ActionForm label="Save" action={() => ({ type: 'triage', triage: edits() })} ondone={() => draft.markSaved()}>
    <Field label="Title"><input required bind:value={draft.value.title} /></Field>
    <Field label="Symptom"><textarea rows="2" bind:value={draft.value.symptom}></textarea></Field>
    <div class="columns" style:--column="160px">
      <Field label="Category">
        <select bind:value={draft.value.category}>
          {#each CATEGORIES as name (name)}<option>{name}</option>{/each}
        </select>
      </Field>
      <Field label="Severity">
        <select disabled={draft.value.irreversible} bind:value={draft.value.severity}>
          {#each SEVERITIES as name (name)}<option>{name}</option>{/each}
        </select>
      </Field>
      <Field label="Tags"><input bind:value={draft.value.tags} /></Field>
    </div>
    <PathField label="Folder" kind="folder" required bind:value={draft.value.folder} />
    <label>
      <input type="checkbox" bind:checked={draft.value.irreversible} />Its side effects cannot be undone: it is
      critical, and never repeated unasked
    </label>
  </ActionForm>
</Panel>

<Panel title="Past insights">
  <InsightList insights={overview.insights} none="No earlier insight shares its words or tags." />
</Panel>

{#if git}
  <Panel title="Git state when it was opened" note="{git.root}, on {git.branch}">
    <Blocks
      blocks={[
        ...headed('Status', code(excerpt(git.status, 40) || 'Clean.')),
        ...headed('Uncommitted changes', code(excerpt(git.diff, 300), 'diff')),
        ...table(
          ['Commit', 'Date', 'Subject'],
          git.commits.map(({ hash, date, subject }) => [hash.slice(0, 10), date, subject]),
        ),
      ]}
    />
  </Panel>
{/if}
