<script lang="ts">
  import PackageOpen from '@lucide/svelte/icons/package-open';
  import { describePhase } from '../../../core/investigation/gates.ts';
  import Badge from '../../components/Badge.svelte';
  import Button from '../../components/Button.svelte';
  import ErrorNotice from '../../components/ErrorNotice.svelte';
  import Field from '../../components/Field.svelte';
  import { formatWhen } from '../../components/text.ts';
  import JobStatus from '../../components/JobStatus.svelte';
  import Page from '../../components/Page.svelte';
  import Panel from '../../components/Panel.svelte';
  import PathField from '../../components/PathField.svelte';
  import { api, system } from '../../host/api.ts';
  import { Draft } from '../../shell/draft.svelte.ts';
  import { hrefOf } from '../../shell/navigation.svelte.ts';
  import { Live } from '../../host/live-history.svelte.ts';
  import { emptyDraft, loopFrom } from './forms/loop-draft.ts';
  import InsightList from './InsightList.svelte';
  import { importBundle, investigate, openingJob } from './work.svelte.ts';

  const SHOWN = 100;

  const draft = new Draft('investigation.new', {
    command: '',
    folder: system.workingFolder,
    symptom: '',
    irreversible: false,
  });
  let words = $state('');

  const investigations = new Live(() => api.investigations.list(words));
  const insights = new Live(() => api.investigations.insights(words));

  async function onsubmit(event: SubmitEvent): Promise<void> {
    event.preventDefault();
    const { command, folder, symptom, irreversible } = draft.value;
    const isOpened = await investigate(() => ({
      symptom,
      folder,
      irreversible: irreversible || undefined,
      loop: command.trim() ? loopFrom({ ...emptyDraft(folder), command }) : undefined,
    }));
    if (isOpened) draft.markSaved();
  }
</script>

<Page title="Investigations" subtitle="One bug each, from its symptom to its lesson.">
  {#snippet actions()}<Button icon={PackageOpen} onclick={() => importBundle()}>Import a bundle</Button>{/snippet}

  <Panel
    title="New investigation"
    note="It runs the command, and records the git state, the failure and matching insights."
  >
    <form class="stack" {onsubmit}>
      <div class="columns">
        <Field label="Failing command" hint="A test, or any shell command. It may fail only some of the time.">
          <input
            class="mono"
            placeholder="npm test"
            spellcheck="false"
            required={!draft.value.symptom}
            bind:value={draft.value.command}
          />
        </Field>
        <PathField label="Folder" kind="folder" required bind:value={draft.value.folder} />
      </div>
      <Field label="Symptom" hint="Leave it empty to take it from the command's output.">
        <input bind:value={draft.value.symptom} />
      </Field>
      <div class="row">
        <Button type="submit" variant="primary" disabled={openingJob.running}>Investigate</Button>
        <label>
          <input type="checkbox" bind:checked={draft.value.irreversible} />It has side effects that cannot be undone
        </label>
      </div>
    </form>
    <JobStatus job={openingJob} />
  </Panel>

  <input
    type="search"
    aria-label="Search investigations and insights"
    placeholder="Search investigations and insights"
    bind:value={words}
  />
  <ErrorNotice error={investigations.error} />
  <div class="columns" style:--column="380px" style:align-items="start">
    <Panel title="Investigations so far">
      {#each investigations.value?.slice(0, SHOWN) ?? [] as { id, title, phase, solved, updatedAt } (id)}
        <div class="row">
          <a class="grow truncate" href={hrefOf({ view: 'investigation', params: { id } })}>{title}</a>
          <Badge tone={solved ? 'good' : 'neutral'}>{describePhase({ phase, solved })}</Badge>
          <span class="muted small">{formatWhen(updatedAt)}</span>
        </div>
      {:else}
        <p class="muted" hidden={!investigations.value}>
          {words ? 'None holds all of these words.' : 'None yet. Start one above, or from a diagnosis.'}
        </p>
      {/each}
    </Panel>
    <Panel title="Insights">
      <InsightList
        insights={insights.value?.slice(0, SHOWN) ?? []}
        none={words ? 'None holds all of these words.' : 'Closing an investigation saves its lesson here.'}
      />
    </Panel>
  </div>
</Page>
