<script lang="ts">
  import type { RollbackPreview } from '../../../../core/investigation/actions.ts';
  import { current } from '../../../../core/investigation/investigation.ts';
  import type { Overview } from '../../../../core/investigation/overview.ts';
  import { code, headed, list } from '../../../../core/document/document.ts';
  import { excerpt } from '../../../../core/plain-text.ts';
  import Button from '../../../components/Button.svelte';
  import Field from '../../../components/Field.svelte';
  import JobStatus from '../../../components/JobStatus.svelte';
  import Panel from '../../../components/Panel.svelte';
  import { api } from '../../../host/api.ts';
  import { Job } from '../../../shell/job.svelte.ts';
  import Blocks from '../../../components/Blocks.svelte';
  import ActionForm from '../forms/ActionForm.svelte';
  import { formDraft } from '../forms/form-draft.ts';
  import { act, jobOf } from '../work.svelte.ts';
  import ConfirmDialog from '../../../components/ConfirmDialog.svelte';

  const { overview }: { overview: Overview } = $props();

  const id = $derived(overview.investigation.id);
  const last = $derived(current(overview.investigation, 'rolled-back', 'restored'));
  const job = new Job();
  const draft = formDraft('rollback', () => ({ revision: 'HEAD' }));
  let preview = $state.raw<RollbackPreview>();

  async function onsubmit(event: SubmitEvent): Promise<void> {
    event.preventDefault();
    preview = await job.run('Looking at what would be lost', () =>
      api.investigations.previewRollback(id, draft.value.revision),
    );
  }

  function rollBack({ to, fingerprint }: RollbackPreview): void {
    preview = undefined;
    void act(id, 'Rolling back', () => ({ type: 'rollback', to, confirmed: fingerprint }));
  }
</script>

<Panel title="Rollback" note="The only step that changes your checkout. It asks first.">
  <form class="stack" {onsubmit}>
    <Field label="Back to" hint="HEAD takes away the uncommitted changes; an older commit, the later commits too.">
      <input class="mono" required bind:value={draft.value.revision} />
    </Field>
    <div><Button type="submit">Show what would be lost</Button></div>
  </form>
  <JobStatus {job} />
  {#if last}
    <p>What the last rollback took away is saved as <code>{last.savedAs}</code>.</p>
    <ActionForm label="Restore it" action={() => ({ type: 'restore', savedAs: last.savedAs })} />
  {/if}
</Panel>

{#if preview}
  {const shown = $derived(preview)}
  {const isEmpty = $derived(shown.commits.length + shown.files.length === 0)}
  <ConfirmDialog
    verb="Save and roll back"
    disabled={jobOf(id).running}
    onconfirm={() => rollBack(shown)}
    title="Roll back to {shown.to.slice(0, 12)}?"
    width={760}
    onclose={() => (preview = undefined)}
  >
    <p>
      {isEmpty
        ? 'Nothing would be lost.'
        : `This takes these out of ${shown.root}. They are saved first, and untracked files stay.`}
    </p>
    <Blocks
      blocks={[
        ...headed('Commits', list(shown.commits)),
        ...headed('Files', list(shown.files)),
        ...code(excerpt(shown.diff, 400), 'diff'),
      ]}
    />
  </ConfirmDialog>
{/if}
