<script lang="ts">
  import type { Action } from '../../../../core/investigation/actions.ts';
  import { standingBisects } from '../../../../core/investigation/investigation.ts';
  import { wordsOf } from '../../../../core/investigation/loops/command-line.ts';
  import type { Overview } from '../../../../core/investigation/overview.ts';
  import { openingSource } from '../../../../core/investigation/source.ts';
  import Field from '../../../components/Field.svelte';
  import Notice from '../../../components/Notice.svelte';
  import Panel from '../../../components/Panel.svelte';
  import PathField from '../../../components/PathField.svelte';
  import ActionForm from '../forms/ActionForm.svelte';
  import { formDraft } from '../forms/form-draft.ts';

  const { overview }: { overview: Overview } = $props();
  const listId = $props.id();

  const commits = $derived(openingSource(overview.investigation)?.commits ?? []);
  const draft = formDraft('bisect', () => ({
    good: commits.at(-1)?.hash.slice(0, 12) ?? '',
    bad: 'HEAD',
    carry: '',
    slowerThanMs: null as number | null,
  }));
  const configs = formDraft('bisect-keys', () => ({ working: '', failing: '' }));

  function overCommits(): Action {
    const { good, bad, carry, slowerThanMs } = draft.value;
    return {
      type: 'bisect',
      range: { over: 'commits', good, bad, carry: wordsOf(carry), slowerThanMs: slowerThanMs ?? undefined },
    };
  }
</script>

{#each standingBisects(overview.investigation) as { id, summary } (id)}<Notice>{summary}</Notice>{/each}

<Panel
  title="Bisect commits"
  note="In a temporary worktree. Exit code 125 skips a commit, and a flaky loop is repeated."
>
  <ActionForm label="Find the first bad commit" primary action={overCommits}>
    <div class="columns">
      <Field label="Good revision"><input class="mono" required list={listId} bind:value={draft.value.good} /></Field>
      <Field label="Bad revision"><input class="mono" required list={listId} bind:value={draft.value.bad} /></Field>
      <Field label="Untracked files to carry along">
        <input class="mono" placeholder=".env data" bind:value={draft.value.carry} />
      </Field>
      <Field label="Or bad where slower than, in ms">
        <input type="number" min="1" bind:value={draft.value.slowerThanMs} />
      </Field>
    </div>
    <datalist id={listId}>
      {#each commits as { hash, subject }, index (index)}<option value={hash.slice(0, 12)} label={subject}
        ></option>{/each}
    </datalist>
  </ActionForm>
</Panel>

<Panel title="Bisect a config" note="Over the keys that differ between two JSON files. The loop reads the failing one.">
  <ActionForm
    inline
    label="Find the keys"
    action={() => ({ type: 'bisect', range: { over: 'keys', ...configs.value } })}
  >
    <PathField label="Working config" kind="file" required bind:value={configs.value.working} />
    <PathField label="Failing config" kind="file" required bind:value={configs.value.failing} />
  </ActionForm>
</Panel>
